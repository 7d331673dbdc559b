#include "serialization/mge/source.h"

#include <cinttypes>
#include <cmath>
#include <new>

#include "serialization/mge/bytes.h"
#include "serialization/mge/operators.h"

namespace tiercel::mge {
namespace {

// clang-format off
ElementType UnscaledType(fb::TypeCode code) {
  using enum fb::TypeCode;
  switch (code) {
    case Float32: return {DType::kFloat32};
    case Float16: return {DType::kFloat16};
    case BFloat16: return {DType::kBFloat16};
    case Uint8: return {DType::kUint8};
    case Int8: return {DType::kInt8};
    case Uint16: return {DType::kUint16};
    case Int16: return {DType::kInt16};
    case Int32: return {DType::kInt32};
    case Bool: return {DType::kBool};
    case QuantizedUint8: return {DType::kUint8, true};
    case QuantizedInt8: return {DType::kInt8, true};
    case QuantizedInt16: return {DType::kInt16, true};
    case QuantizedInt32: return {DType::kInt32, true};
    case QuantizedUint4: case QuantizedInt4: break;
  }
  Unsupported("expected a real type of 8 bits or more, found type %d: dump the model with int8 or "
              "float weights", static_cast<int>(code));
}
// clang-format on

}  // namespace

ElementType ReadType(const fb::Type* type) {
  if (type == nullptr) Invalid("expected an element type, found none");
  ElementType result = UnscaledType(type->code());
  if (!result.quantized) return result;
  const fb::LinearQuantization* linear = type->quantization_as_LinearQuantization();
  if (linear == nullptr || !std::isfinite(linear->scale()) || linear->scale() <= 0) {
    Invalid("expected a quantized type to have a positive scale");
  }
  result.scale = linear->scale();
  result.zero_point = result.storage == DType::kUint8 ? linear->zero_point() : 0;
  return result;
}

const void* SourceOperator::RequireParameters(fb::Parameters expected) const {
  if (tag == expected && parameters != nullptr) return parameters;
  Invalid("expected parameters with tag %d, found tag %d", static_cast<int>(expected),
          parameters != nullptr ? static_cast<int>(tag) : 0);
}

bool SourceOperator::Is(std::string_view kind_name) const { return kind->name == kind_name; }

std::string SourceOperator::Describe() const {
  return "operator " + std::to_string(index) + (name.empty() ? "" : " '" + name + "'") + " (" +
         kind->name + ")";
}

FileBytes Take(FileBytes& bytes, uint64_t count, const char* what) {
  if (count > bytes.size()) {
    Invalid("the model is cut short or damaged: expected %" PRIu64 " bytes of %s, found %zu", count,
            what, bytes.size());
  }
  return std::exchange(bytes, bytes.subspan(count)).first(count);
}

graph::Bytes CopyOf(FileBytes bytes) {
  const std::shared_ptr<std::byte> copy = graph::AllocateBytes(bytes.size());
  if (copy == nullptr) throw std::bad_alloc();
  if (!bytes.empty()) std::memcpy(copy.get(), bytes.data(), bytes.size());
  return copy;
}

}  // namespace tiercel::mge
