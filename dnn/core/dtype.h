#pragma once

#include <cstddef>
#include <cstdint>

namespace tiercel {

// Element types. The numbers are ONNX's; files and the C API store them.
enum class DType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,  // One byte. Written as 0 or 1; any other value reads as true.
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
};

// Zero for a number that names no type.
size_t SizeOf(DType type);
const char* NameOf(DType type);  // NumPy's spelling: "float32".
inline bool IsValid(DType type) { return SizeOf(type) != 0; }
bool IsFloat(DType type);
bool IsSignedInteger(DType type);
bool IsUnsignedInteger(DType type);  // Not bool.
inline bool IsInteger(DType type) { return IsSignedInteger(type) || IsUnsignedInteger(type); }

// The type in which MatMul and Conv sum products of `type`: float32 for the narrower floats and
// int32 for the narrower integers.
DType AccumulatorType(DType type);

// How a model's float32 arithmetic is carried out. Files and the C API store the numbers.
enum class Precision : uint8_t { kFp32 = 1, kTf32 = 2, kFp16 = 3, kBf16 = 4 };

inline bool IsValid(Precision p) { return p >= Precision::kFp32 && p <= Precision::kBf16; }
const char* NameOf(Precision precision);  // "fp16"

// The type that holds a value of the `stated` type: only float32 is ever lowered.
DType StorageType(DType stated, Precision precision);

}  // namespace tiercel
