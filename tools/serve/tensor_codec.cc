#include "tools/serve/tensor_codec.h"

#include <algorithm>
#include <bit>
#include <boost/json/serializer.hpp>
#include <cmath>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "convert/arrays/array.h"
#include "tools/serve/json_text.h"
#include "tools/serve/response.h"

namespace tiercel::serve {
namespace {

static_assert(std::endian::native == std::endian::little, "as binary tensors are");

using Kind = Elements::Kind;
using StringLength = uint32_t;

constexpr std::pair<tiercel_dtype, const char*> kDatatypes[] = {
    {TIERCEL_BOOL, "BOOL"},     {TIERCEL_UINT8, "UINT8"},   {TIERCEL_UINT16, "UINT16"},
    {TIERCEL_UINT32, "UINT32"}, {TIERCEL_UINT64, "UINT64"}, {TIERCEL_INT8, "INT8"},
    {TIERCEL_INT16, "INT16"},   {TIERCEL_INT32, "INT32"},   {TIERCEL_INT64, "INT64"},
    {TIERCEL_FLOAT16, "FP16"},  {TIERCEL_FLOAT32, "FP32"},  {TIERCEL_FLOAT64, "FP64"},
    {TIERCEL_BFLOAT16, "BF16"}, {TIERCEL_STRING, "BYTES"},
};

// Calls `visit` with a value of the C++ type. False if `type` is not an integer's.
bool VisitInteger(tiercel_dtype type, const auto& visit) {
  const auto any = [&](auto... values) {
    return ((type == ElementType<decltype(values)>() && (visit(values), true)) || ...);
  };
  return any(uint8_t{}, uint16_t{}, uint32_t{}, uint64_t{}, int8_t{}, int16_t{}, int32_t{},
             int64_t{});
}

io::ElementType FloatTypeOf(tiercel_dtype type) {
  return {type == TIERCEL_BFLOAT16 ? io::ElementType::kBrainFloat : io::ElementType::kFloat,
          static_cast<int>(tiercel_dtype_size(type))};
}

std::string_view BytesOf(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.raw_data()), tensor.byte_count()};
}

template <typename T>
std::span<T> ElementsOf(const Tensor& tensor) {
  return {tensor.data<T>(), tensor.element_count()};
}

// `factor` times the number of elements, or SIZE_MAX if that is more.
size_t SizeOf(const Tensor::Dims& shape, size_t factor = 1) {
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(factor, size, &factor)) factor = SIZE_MAX;
  }
  return factor;
}

void RequireSize(size_t expected, size_t found, const char* unit, const Tensor::Dims& shape) {
  if (expected == found) return;
  throw Refusal("expected " + (expected == SIZE_MAX ? "too many" : std::to_string(expected)) + " " +
                unit + " for the shape " + io::ShapeText(shape) + ", found " +
                std::to_string(found));
}

// `texts` has the elements one after another, each with its zero byte.
Tensor StringTensor(std::string texts, const Tensor::Dims& shape) {
  const auto kept = std::make_shared<std::pair<Tensor, std::string>>(
      Tensor::Create(TIERCEL_STRING, shape), std::move(texts));
  const char* next = kept->second.c_str();
  for (const char*& element : ElementsOf<const char*>(kept->first))
    element = std::exchange(next, next + std::strlen(next) + 1);
  return Tensor::Borrow(kept->first.get(), kept);
}

Tensor SplitStrings(std::string_view data, const Tensor::Dims& shape) {
  std::string texts;
  size_t count = 0;
  for (; !data.empty(); ++count) {
    StringLength length = 0;
    data.copy(reinterpret_cast<char*>(&length), sizeof(length));
    if (data.size() < sizeof(length) + length)
      throw Refusal("string " + std::to_string(count) + " runs past the end of the data");
    const std::string_view text = data.substr(sizeof(length), length);
    if (!IsUtf8(text) || text.find('\0') != std::string_view::npos)
      throw Refusal("string " + std::to_string(count) + " is not UTF-8 with no zero byte");
    texts.append(text).push_back('\0');
    data.remove_prefix(sizeof(length) + length);
  }
  RequireSize(SizeOf(shape), count, "elements", shape);
  return StringTensor(std::move(texts), shape);
}

[[noreturn]] void RefuseElement(const Elements& elements, size_t index, tiercel_dtype type,
                                const char* reason = "") {
  throw Refusal(std::string("expected ") + DatatypeOf(type) + " elements, found " +
                Excerpt(elements.At(index)) + reason);
}

void RequireKind(const Elements& elements, Kind kind, tiercel_dtype type) {
  for (size_t i = 0; i < elements.kinds.size(); ++i) {
    if (elements.kinds[i] != kind) RefuseElement(elements, i, type);
  }
}

template <typename T>
void ReadIntegers(const Elements& elements, std::span<T> target) {
  for (size_t i = 0; i < target.size(); ++i) {
    const uint64_t bits = elements.bits[i];
    const Kind kind = elements.kinds[i];
    const bool fits = kind == Kind::kSigned ? std::in_range<T>(static_cast<int64_t>(bits))
                                            : kind == Kind::kUnsigned && std::in_range<T>(bits);
    if (!fits) RefuseElement(elements, i, ElementType<T>());
    target[i] = static_cast<T>(bits);
  }
}

double RealAt(const Elements& elements, size_t index, tiercel_dtype type) {
  const uint64_t bits = elements.bits[index];
  switch (elements.kinds[index]) {
    case Kind::kReal:
      return std::bit_cast<double>(bits);
    case Kind::kSigned:
      return static_cast<double>(static_cast<int64_t>(bits));
    case Kind::kUnsigned:
      return static_cast<double>(bits);
    default:
      RefuseElement(elements, index, type);
  }
}

// Floats pass through doubles in blocks, so that the copy is small.
constexpr size_t kBlock = 4096;

void ReadFloats(const Elements& elements, const Tensor& target) {
  const tiercel_dtype type = target.type();
  char* next = static_cast<char*>(target.raw_data());
  for (size_t first = 0; first < elements.kinds.size(); first += kBlock) {
    std::vector<double> given(std::min(kBlock, elements.kinds.size() - first));
    for (size_t i = 0; i < given.size(); ++i) given[i] = RealAt(elements, first + i, type);
    const io::Array array = io::FromDoubles(FloatTypeOf(type), {std::ssize(given)}, given);
    const std::vector<double> rounded = io::ToDoubles(array);
    for (size_t i = 0; i < given.size(); ++i) {
      if (std::isinf(rounded[i]) && !std::isinf(given[i]))
        RefuseElement(elements, first + i, type, ", which would overflow");
    }
    next = std::ranges::copy(array.bytes, next).out;
  }
}

void RequireRoom(size_t bytes, size_t limit) {
  if (bytes <= limit) return;
  throw Refusal("the response would be over " + std::to_string(limit) + " bytes (--max-buffered)",
                kContentTooLarge);
}

}  // namespace

const char* DatatypeOf(tiercel_dtype type) {
  for (const auto& [known, name] : kDatatypes) {
    if (known == type) return name;
  }
  return nullptr;
}

tiercel_dtype ParseDatatype(std::string_view datatype) {
  for (const auto& [type, name] : kDatatypes) {
    if (name == datatype) return type;
  }
  std::string names;
  for (const auto& [type, name] : kDatatypes) names.append(name).append(", ");
  throw Refusal("expected one of " + names + "found " +
                Excerpt(boost::json::string_view(datatype)));
}

Tensor FromJson(Elements elements, tiercel_dtype type, const Tensor::Dims& shape) {
  RequireSize(SizeOf(shape), elements.kinds.size(), "elements", shape);
  if (type == TIERCEL_STRING) {
    RequireKind(elements, Kind::kString, type);
    return StringTensor(std::move(elements.strings), shape);
  }
  Tensor tensor = Tensor::Create(type, shape);
  if (type == TIERCEL_BOOL) {
    RequireKind(elements, Kind::kBool, type);
    std::ranges::copy(elements.bits, tensor.data<bool>());
  } else if (!VisitInteger(type,
                           [&]<typename T>(T) { ReadIntegers(elements, ElementsOf<T>(tensor)); })) {
    ReadFloats(elements, tensor);
  }
  return tensor;
}

Tensor FromBinary(std::string_view data, tiercel_dtype type, const Tensor::Dims& shape) {
  if (type == TIERCEL_STRING) return SplitStrings(data, shape);
  RequireSize(SizeOf(shape, tiercel_dtype_size(type)), data.size(), "bytes", shape);
  Tensor tensor = Tensor::Create(type, shape);
  if (type == TIERCEL_BOOL) {
    std::ranges::transform(data, tensor.data<bool>(), [](char byte) { return byte != 0; });
  } else {
    std::ranges::copy(data, static_cast<char*>(tensor.raw_data()));
  }
  return tensor;
}

void AppendJson(const Tensor& tensor, size_t limit, std::string& body) {
  const auto append_each = [&](const auto& values, const auto& append) {
    for (const auto value : values) {
      append(value);
      body += ',';
      RequireRoom(body.size(), limit);
    }
  };
  const auto append_integers = [&]<typename T>(T) {
    append_each(ElementsOf<T>(tensor), [&](T value) { body += std::to_string(value); });
  };
  const tiercel_dtype type = tensor.type();
  body += '[';
  if (type == TIERCEL_STRING) {
    append_each(ElementsOf<const char*>(tensor), [&](const char* text) { body += Quoted(text); });
  } else if (type == TIERCEL_BOOL) {
    append_each(BytesOf(tensor), [&](char value) { body += value != 0 ? "true" : "false"; });
  } else if (!VisitInteger(type, append_integers)) {
    const io::ElementType stored = FloatTypeOf(type);
    const std::string_view bytes = BytesOf(tensor);
    for (size_t first = 0; first < bytes.size(); first += kBlock * stored.bytes) {
      const std::string_view block = bytes.substr(first, kBlock * stored.bytes);
      append_each(io::ToDoubles({stored, {std::ssize(block) / stored.bytes}, std::string(block)}),
                  [&](double value) { AppendReal(value, body); });
    }
  }
  if (body.back() == ',') body.pop_back();
  body += ']';
}

void AppendBinary(const Tensor& tensor, size_t limit, std::string& body) {
  const auto append = [&](std::string_view bytes) {
    RequireRoom(body.size() + bytes.size(), limit);
    body += bytes;
  };
  if (tensor.type() != TIERCEL_STRING) return append(BytesOf(tensor));
  for (const std::string_view text : ElementsOf<const char*>(tensor)) {
    const auto length = static_cast<StringLength>(text.size());
    append({reinterpret_cast<const char*>(&length), sizeof(length)});
    append(text);
  }
}

std::string Excerpt(const boost::json::value& value) {
  std::string text;
  if (value.is_double()) {
    AppendReal(value.get_double(), text);
    return text;
  }
  boost::json::serializer serializer;
  serializer.reset(&value);
  char start[40];
  return text.append(serializer.read(start));
}

}  // namespace tiercel::serve
