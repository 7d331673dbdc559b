#include "dnn/core/elements.h"

#include <cmath>
#include <cstring>

#include "dnn/core/narrow_types.h"

namespace tiercel {
namespace {

template <class T>
T Read(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + index * int64_t{sizeof(T)}, sizeof(T));
  return value;
}

template <class T>
void Write(void* data, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(data) + index * int64_t{sizeof(T)}, &value, sizeof(T));
}

int64_t TruncateSaturating(double value, DType to) {
  if (std::isnan(value)) return 0;
  if (to == DType::kUint64 && value >= 0x1p63) {
    return value >= 0x1p64 ? -1 : static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  if (value >= 0x1p63) return INT64_MAX;
  return value <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(value);
}

// Whole blocks have a trip count that lets -O2 vectorise them; weights pass through here at load.
template <class From, class To, To (*kConvert)(From)>
void ConvertAll(const void* __restrict source, void* __restrict target, int64_t count) {
  constexpr int64_t kBlock = 16;
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    for (int64_t j = 0; j < kBlock; ++j) Write(target, i + j, kConvert(Read<From>(source, i + j)));
  }
  for (; i < count; ++i) Write(target, i, kConvert(Read<From>(source, i)));
}

}  // namespace

Scalar LoadScalar(const void* data, DType type, int64_t index) {
  switch (type) {
    case DType::kFloat32:
      return {.real = Read<float>(data, index)};
    case DType::kFloat64:
      return {.real = Read<double>(data, index)};
    case DType::kFloat16:
      return {.real = HalfToFloat(Read<uint16_t>(data, index))};
    case DType::kBFloat16:
      return {.real = BFloatToFloat(Read<uint16_t>(data, index))};
    case DType::kBool:
      return {.integer = Read<uint8_t>(data, index) != 0};
    case DType::kUint8:
      return {.integer = Read<uint8_t>(data, index)};
    case DType::kInt8:
      return {.integer = Read<int8_t>(data, index)};
    case DType::kUint16:
      return {.integer = Read<uint16_t>(data, index)};
    case DType::kInt16:
      return {.integer = Read<int16_t>(data, index)};
    case DType::kUint32:
      return {.integer = Read<uint32_t>(data, index)};
    case DType::kInt32:
      return {.integer = Read<int32_t>(data, index)};
    case DType::kUint64:
    case DType::kInt64:
      return {.integer = Read<int64_t>(data, index)};
    default:
      break;
  }
  if (IsNarrow(type)) return DecodeNarrow(Read<uint8_t>(data, index), type);
  return {.integer = IsOpaque(type) ? Read<int64_t>(data, index) : 0};
}

void StoreScalar(void* data, DType type, int64_t index, Scalar value) {
  if (type == DType::kFloat32) return Write(data, index, static_cast<float>(value.real));
  if (type == DType::kFloat64) return Write(data, index, value.real);
  if (type == DType::kFloat16) {
    return Write(data, index, FloatToHalf(static_cast<float>(value.real)));
  }
  if (type == DType::kBFloat16) {
    return Write(data, index, FloatToBFloat(static_cast<float>(value.real)));
  }
  if (type == DType::kBool) return Write<uint8_t>(data, index, value.integer != 0);
  if (IsNarrow(type)) return Write(data, index, EncodeNarrow(value, type));
  switch (SizeOf(type)) {
    case 1:
      return Write(data, index, static_cast<uint8_t>(value.integer));
    case 2:
      return Write(data, index, static_cast<uint16_t>(value.integer));
    case 4:
      return Write(data, index, static_cast<uint32_t>(value.integer));
    default:
      return Write(data, index, value.integer);
  }
}

Scalar CastScalar(Scalar value, DType from, DType to) {
  if (to == DType::kBool) return {.integer = IsFloat(from) ? value.real != 0 : value.integer != 0};
  if (IsFloat(from) && !IsFloat(to)) {
    value = {.integer = TruncateSaturating(value.real, to)};
  } else if (!IsFloat(from) && IsFloat(to)) {
    value = {.real = from == DType::kUint64
                         ? static_cast<double>(static_cast<uint64_t>(value.integer))
                         : static_cast<double>(value.integer)};
  }
  int64_t narrowed = 0;
  StoreScalar(&narrowed, to, 0, value);
  return LoadScalar(&narrowed, to, 0);
}

void ConvertElements(const void* source, DType from, void* target, DType to, int64_t count) {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(target, source, count * SizeOf(to));
  } else if (from == DType::kFloat32 && to == DType::kFloat16) {
    ConvertAll<float, uint16_t, FloatToHalf>(source, target, count);
  } else if (from == DType::kFloat16 && to == DType::kFloat32) {
    ConvertAll<uint16_t, float, HalfToFloat>(source, target, count);
  } else if (from == DType::kFloat32 && to == DType::kBFloat16) {
    ConvertAll<float, uint16_t, FloatToBFloat>(source, target, count);
  } else {
    for (int64_t i = 0; i < count; ++i) {
      StoreScalar(target, to, i, CastScalar(LoadScalar(source, from, i), from, to));
    }
  }
}

}  // namespace tiercel
