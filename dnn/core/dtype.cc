#include "dnn/core/dtype.h"

#include <iterator>

namespace tiercel {
namespace {

enum class Family : uint8_t { kNone, kFloat, kSigned, kUnsigned };

struct TypeFacts {
  const char* name = "undefined";
  uint8_t size = 0;
  Family family = Family::kNone;
  uint8_t spare_bits = 0;
};

// Indexed by DType.
constexpr TypeFacts kTypes[] = {
    {},
    {"float32", 4, Family::kFloat},
    {"uint8", 1, Family::kUnsigned},
    {"int8", 1, Family::kSigned},
    {"uint16", 2, Family::kUnsigned},
    {"int16", 2, Family::kSigned},
    {"int32", 4, Family::kSigned},
    {"int64", 8, Family::kSigned},
    {"string", 8, Family::kNone},
    {"bool", 1, Family::kNone},
    {"float16", 2, Family::kFloat},
    {"float64", 8, Family::kFloat},
    {"uint32", 4, Family::kUnsigned},
    {"uint64", 8, Family::kUnsigned},
    {},
    {},
    {"bfloat16", 2, Family::kFloat},
    {"float8_e4m3fn", 1, Family::kFloat},
    {"float8_e4m3fnuz", 1, Family::kFloat},
    {"float8_e5m2", 1, Family::kFloat},
    {"float8_e5m2fnuz", 1, Family::kFloat},
    {"uint4", 1, Family::kUnsigned, 4},
    {"int4", 1, Family::kSigned, 4},
    {"float4_e2m1fn", 1, Family::kFloat, 4},
    {"float8_e8m0fnu", 1, Family::kFloat},
    {"uint2", 1, Family::kUnsigned, 6},
    {"int2", 1, Family::kSigned, 6},
};

constexpr TypeFacts kHandle = {"sequence, optional or map", 8};

const TypeFacts& FactsOf(DType type) {
  const auto index = static_cast<size_t>(InnermostType(type));
  const TypeFacts& innermost = kTypes[index < std::size(kTypes) ? index : 0];
  return IsHandle(type) && innermost.size != 0 ? kHandle : innermost;
}

}  // namespace

size_t SizeOf(DType type) { return FactsOf(type).size; }
int BitsOf(DType type) { return 8 * FactsOf(type).size - FactsOf(type).spare_bits; }
const char* NameOf(DType type) { return FactsOf(type).name; }
bool IsFloat(DType type) { return FactsOf(type).family == Family::kFloat; }
bool IsSignedInteger(DType type) { return FactsOf(type).family == Family::kSigned; }
bool IsUnsignedInteger(DType type) { return FactsOf(type).family == Family::kUnsigned; }

DType AccumulatorType(DType type) {
  if (SizeOf(type) >= 4) return type;
  return IsFloat(type) ? DType::kFloat32 : DType::kInt32;
}

const char* NameOf(Precision precision) {
  constexpr const char* kNames[] = {"undefined", "fp32", "tf32", "fp16", "bf16"};
  return kNames[IsValid(precision) ? static_cast<int>(precision) : 0];
}

DType StorageType(DType declared, Precision precision) {
  if (declared != DType::kFloat32) return declared;
  if (precision == Precision::kFp16) return DType::kFloat16;
  return precision == Precision::kBf16 ? DType::kBFloat16 : declared;
}

}  // namespace tiercel
