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
  // An int64 that numbers a string in a table with no duplicates. 0 is the empty string.
  kString = 8,
  kBool = 9,  // One byte. Written as 0 or 1; any other value reads as true.
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBFloat16 = 16,
  // The narrow types. Each element takes a byte, and one of fewer bits is in its low ones.
  kFloat8E4M3Fn = 17,
  kFloat8E4M3Fnuz = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2Fnuz = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
};

// A handle is an int64 that numbers a tensor which a run has put aside; 0 stands for none. Its type
// is that of the tensor plus this, so handles nest three deep. A sequence is a list of handles, an
// optional is a single one, and a map is a list of two: its keys and its values.
inline constexpr int kHandleTypeStep = 64;
inline constexpr int kMaxHandleDepth = 3;

inline int HandleDepth(DType type) { return static_cast<int>(type) / kHandleTypeStep; }
inline bool IsHandle(DType type) { return HandleDepth(type) != 0; }
// For a depth below kMaxHandleDepth; for a handle.
inline DType Boxed(DType type) {
  return static_cast<DType>(static_cast<int>(type) + kHandleTypeStep);
}
inline DType Unboxed(DType type) {
  return static_cast<DType>(static_cast<int>(type) - kHandleTypeStep);
}
inline DType InnermostType(DType type) {
  return static_cast<DType>(static_cast<int>(type) % kHandleTypeStep);
}

// What a model's input or output, or a part of one, is to the caller. Files and the C API store the
// numbers.
enum class ValueKind : uint8_t { kTensor = 0, kSequence = 1, kOptional = 2, kMap = 3 };

// Zero for a number that names no type.
size_t SizeOf(DType type);
const char* NameOf(DType type);  // NumPy's spelling: "float32".
inline bool IsValid(DType type) { return SizeOf(type) != 0; }
bool IsFloat(DType type);
inline bool IsHalfWidth(DType type) { return type == DType::kFloat16 || type == DType::kBFloat16; }
// The float types that compute in float32, which the parameters of fused operators suit.
inline bool AccumulatesInFloat32(DType type) {
  return type == DType::kFloat32 || IsHalfWidth(type);
}
bool IsSignedInteger(DType type);
bool IsUnsignedInteger(DType type);  // Not bool.
inline bool IsInteger(DType type) { return IsSignedInteger(type) || IsUnsignedInteger(type); }
inline bool IsByte(DType type) { return type == DType::kUint8 || type == DType::kInt8; }
inline bool IsFloat8(DType type) { return type == DType::kFloat8E4M3Fn; }
// The types that the Quantize instruction makes, and that GEMM kernels multiply as they are.
inline bool IsQuantized(DType type) { return IsByte(type) || IsFloat8(type); }
// The finite range of such a type.
inline float LowestQuantized(DType type) {
  return IsFloat8(type) ? -448 : type == DType::kInt8 ? INT8_MIN : 0;
}
inline float HighestQuantized(DType type) {
  return IsFloat8(type) ? 448 : type == DType::kInt8 ? INT8_MAX : UINT8_MAX;
}
inline bool IsNarrow(DType type) { return type >= DType::kFloat8E4M3Fn && type <= DType::kInt2; }
// Strings and handles, which can only be moved, selected and tested for equality.
inline bool IsOpaque(DType type) { return type == DType::kString || IsHandle(type); }
// Fewer than a byte's for the types of 2 and 4 bits.
int BitsOf(DType type);

// The type in which MatMul and Conv sum products of `type`: float32 for the narrower floats and
// int32 for the narrower integers.
DType AccumulatorType(DType type);

// How a model's float32 arithmetic is carried out. Files and the C API store the numbers.
enum class Precision : uint8_t { kFp32 = 1, kTf32 = 2, kFp16 = 3, kBf16 = 4 };

inline bool IsValid(Precision p) { return p >= Precision::kFp32 && p <= Precision::kBf16; }
const char* NameOf(Precision precision);  // "fp16"

// The type that holds a value of the `declared` type: only float32 is ever lowered.
DType StorageType(DType declared, Precision precision);

}  // namespace tiercel
