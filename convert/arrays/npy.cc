#include <algorithm>
#include <charconv>
#include <cstring>

#include "convert/arrays/errors.h"
#include "convert/arrays/numpy.h"

namespace tiercel::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kVersionBytes = 2;

std::string_view Take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) throw Failure("the file is cut short inside its .npy header");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

// The header is a Python dictionary. Returns its text from the start of `key`'s value.
std::string_view ValueOf(std::string_view header, const std::string& key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t value = header.find_first_not_of(": ", colon);
  if (value == std::string_view::npos) throw Failure("the .npy header has no '" + key + "'");
  return header.substr(value);
}

struct StoredType {
  ElementType element;
  bool big_endian;
};

StoredType ParseType(std::string_view value) {
  if (value.starts_with('[')) throw Failure("expected an array of numbers, found one of records");
  const std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  const bool has_order = code.find_first_of("<>|=") == 0;
  const std::string_view type = code.substr(has_order ? 1 : 0);
  for (const std::string_view known :
       {"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"}) {
    if (type != known) continue;
    const int bytes = std::stoi(std::string(type.substr(1)));
    return {{static_cast<ElementType::Kind>(type[0]), bytes}, code[0] == '>'};
  }
  throw Failure("expected an array of numbers, found " +
                (type == "O" ? "pickled Python objects" : "type '" + std::string(code) + "'"));
}

Shape ParseTuple(std::string_view value) {
  Shape shape;
  // Python 2 wrote an L after each size.
  for (size_t at = 0; (at = value.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    if (value[at] == ')') return shape;
    int64_t size = 0;
    const auto [stop, error] = std::from_chars(&value[at], value.data() + value.size(), size);
    if (error != std::errc() || size < 0) break;
    shape.push_back(size);
    at = stop - value.data();
  }
  throw Failure("the .npy header's shape is not a tuple of sizes");
}

void SwapByteOrder(Array& array) {
  const int width = array.type.bytes / (array.type.kind == ElementType::kComplex ? 2 : 1);
  for (auto it = array.bytes.begin(); it != array.bytes.end(); it += width) {
    std::reverse(it, it + width);
  }
}

void ReorderFromFortran(Array& array) {
  const std::string source = array.bytes;
  const size_t width = array.type.bytes;
  for (size_t from = 0; from < array.size(); ++from) {
    size_t to = 0;
    size_t rest = from;
    for (const int64_t size : array.shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(&array.bytes[to * width], &source[from * width], width);
  }
}

}  // namespace

bool IsNpy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Array ParseNpy(std::string_view bytes) {
  if (!IsNpy(bytes)) throw Failure("expected a .npy array, found other data");
  const int version = static_cast<uint8_t>(Take(bytes, kMagic.size() + kVersionBytes)[6]);
  if (version < 1 || version > 3) {
    throw Failure("expected .npy version 1, 2 or 3, found " + std::to_string(version));
  }
  uint32_t header_size = 0;
  const std::string_view size_field = Take(bytes, version == 1 ? 2 : 4);
  std::memcpy(&header_size, size_field.data(), size_field.size());
  const std::string_view header = Take(bytes, header_size);

  const StoredType type = ParseType(ValueOf(header, "descr"));
  Array array{type.element, ParseTuple(ValueOf(header, "shape")), std::string(bytes)};
  const size_t expected = ByteSize(array.type, array.shape);
  if (bytes.size() != expected) {
    throw Failure("expected " + std::to_string(expected) + " bytes of data for " +
                  array.type.Name() + " " + ShapeText(array.shape) + ", found " +
                  std::to_string(bytes.size()));
  }
  if (type.big_endian) SwapByteOrder(array);
  if (ValueOf(header, "fortran_order").starts_with("True")) ReorderFromFortran(array);
  return array;
}

std::string EncodeNpy(const Array& array) {
  if (array.type.kind == ElementType::kBrainFloat) {
    return EncodeNpy(FromDoubles(kFloat32, array.shape, ToDoubles(array)));
  }
  std::string header = array.type.bytes == 1 ? "{'descr': '|" : "{'descr': '<";
  header += static_cast<char>(array.type.kind) + std::to_string(array.type.bytes);
  header += "', 'fortran_order': False, 'shape': (";
  for (const int64_t size : array.shape) header += std::to_string(size) + ",";
  header += ")}";
  // The format pads the header with spaces and a newline until the data is aligned.
  constexpr size_t kAlignment = 64;
  const size_t used = kMagic.size() + kVersionBytes + sizeof(uint16_t) + header.size() + 1;
  header += std::string((kAlignment - used % kAlignment) % kAlignment, ' ') + '\n';
  const std::string version_and_size = {1, 0, static_cast<char>(header.size() & 0xff),
                                        static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_size + header + array.bytes;
}

}  // namespace tiercel::io
