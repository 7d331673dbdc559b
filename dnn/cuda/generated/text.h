#pragma once

#include <span>

#include "dnn/core/ops.h"
#include "dnn/cuda/runtime/source.h"

namespace tiercel::cuda::generated {

// The type of device/elements.cuh that stores such elements, or null if there is none.
const char* StoredName(DType type);
// The unsigned integer type of the same size, for kernels that only move elements.
DType Bits(DType type);

// Defines Program(), which takes each input as the type that it is computed in. False if the
// program has a type with no StoredName.
bool WriteProgram(ScalarProgram program, int input_count, Source& source);

// The text of one of this folder's kernels: what its file in device/ needs, and then that file.
class Text : public Source {
 public:
  Text() { Include("common"); }

  void Include(const char* file) { Add("#include \"dnn/cuda/generated/device/%s.cuh\"\n", file); }
  void Type(const char* name, DType type);
  // Names both as Bits if they are the same.
  void MovedTypes(DType x, DType y);
  // Defines A, B, Y and Total.
  void ProductTypes(DType a, DType b, DType y);
  // Defines Index as a type that holds `largest`, with room for a grid's idle threads.
  void IndexType(int64_t largest);
  void Number(const char* name, int value) { Add("constexpr int %s = %d;\n", name, value); }
  void Program(ScalarProgram program, int input_count);
  // Defines Inputs, which loads a step's inputs from number `first` on. They have a rank above 0.
  void Inputs(std::span<const TensorDesc> inputs, int first);
  // Defines Total, Identity() and Combine(): how `kind` folds elements of that type.
  void Fold(ReduceKind kind, DType type);

  // Whether every type so far exists on the GPU.
  bool has_all_types() const { return has_all_types_; }

 private:
  bool has_all_types_ = true;
};

}  // namespace tiercel::cuda::generated
