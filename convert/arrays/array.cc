#include "convert/arrays/array.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

#include "convert/arrays/errors.h"

namespace tiercel::io {
namespace {

static_assert(std::endian::native == std::endian::little);

struct BrainFloat {
  BrainFloat() = default;
  explicit BrainFloat(double value) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits = static_cast<uint16_t>((wide + 0x7fff + ((wide >> 16) & 1)) >> 16);  // To nearest even.
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

// Calls `visit` with a value of the C++ type that holds `type`.
template <typename Visitor>
void VisitRealType(ElementType type, const Visitor& visit) {
  const auto by_width = [&](auto... candidates) {
    return ((std::cmp_equal(sizeof(candidates), type.bytes) && (visit(candidates), true)) || ...);
  };
  using enum ElementType::Kind;
  const bool is_unsigned = type.kind == kUnsigned || type.kind == kBool;
  if (is_unsigned && by_width(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{})) return;
  if (type.kind == kSigned && by_width(int8_t{}, int16_t{}, int32_t{}, int64_t{})) return;
  if (type.kind == kFloat && by_width(_Float16{}, float{}, double{})) return;
  if (type.kind == kBrainFloat && by_width(BrainFloat{})) return;
  throw Failure("expected real numbers, found " + type.Name());
}

}  // namespace

std::string ElementType::Name() const {
  const std::string bits = std::to_string(8 * bytes);
  switch (kind) {
    case kBool:
      return "bool";
    case kSigned:
      return "int" + bits;
    case kUnsigned:
      return "uint" + bits;
    case kComplex:
      return "complex" + bits;
    case kBrainFloat:
      return "bfloat" + bits;
    default:
      return "float" + bits;
  }
}

std::string ShapeText(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return shape.empty() ? "scalar" : text;
}

Shape ParseShape(const std::string& text) {
  Shape shape;
  if (text == "scalar") return shape;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data();;) {
    int64_t size = 0;
    const auto [stop, error] = std::from_chars(next, end, size);
    if (error != std::errc() || size < 0 || (stop != end && *stop != 'x' && *stop != ',')) {
      throw Misuse("expected sizes such as 224 or 1x3x224x224, found '" + text + "'");
    }
    shape.push_back(size);
    if (stop == end) return shape;
    next = stop + 1;
  }
}

size_t ByteSize(ElementType type, const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = type.bytes;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) {
      throw Failure("the shape " + ShapeText(shape) + " is too large");
    }
  }
  return bytes;
}

Array FromDoubles(ElementType type, Shape shape, const std::vector<double>& values) {
  Array array{type, std::move(shape), std::string(values.size() * type.bytes, 0)};
  VisitRealType(type, [&]<typename T>(T element) {
    for (size_t i = 0; i < values.size(); ++i) {
      if constexpr (std::is_integral_v<T>) {
        element = static_cast<T>(std::llround(values[i]));
      } else {
        element = static_cast<T>(values[i]);
      }
      std::memcpy(&array.bytes[i * sizeof(T)], &element, sizeof(T));
    }
  });
  return array;
}

std::vector<double> ToDoubles(const Array& array) {
  std::vector<double> values(array.size());
  VisitRealType(array.type, [&]<typename T>(T element) {
    for (size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&element, &array.bytes[i * sizeof(T)], sizeof(T));
      values[i] = static_cast<double>(element);
    }
  });
  return values;
}

}  // namespace tiercel::io
