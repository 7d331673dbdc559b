#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "dnn/core/epilogue.h"
#include "dnn/core/ops.h"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/runtime/device.h"
#include "dnn/gpu/source.h"

namespace tiercel::cuda {

// The type of device/elements.cuh that stores such elements, or null if there is none.
const char* StoredName(DType type);
// The unsigned integer type of the same size, for kernels that only move elements.
DType Bits(DType type);
// The template arguments of ActivateWithResidual in device/activations.cuh.
const char* ActivationName(const StandardEpilogue& epilogue);
int ResidualPlace(const StandardEpilogue& epilogue);

// Writes the source that NVRTC compiles: device/prelude.cuh, then definitions in the namespace
// tiercel::cuda that specialize a kernel, and then the kernel's own file. Paths start at dnn/cuda.
class KernelBuilder : public gpu::Source {
 public:
  KernelBuilder();

  // Includes a file that later definitions need.
  void Include(const char* file);

  void Type(const char* name, const char* type);
  void Type(const char* name, DType type);
  // Defines X and Y, both as Bits if they are the same.
  void MovedTypes(DType x, DType y);
  // Defines the operands A and B, the output Y and the accumulator Total.
  void GemmTypes(DType a, DType b, DType y);
  // Defines Index as a type that holds `largest`, with a margin for a grid's idle threads.
  void IndexType(int64_t largest);

  void Constant(const char* name, int64_t value);
  // Defines an aggregate, or an enumeration, of ints.
  void Constant(const char* type, const char* name, std::initializer_list<int> members);
  void Constant(const char* name, const Taps& taps);

  // Defines Program(), which takes each input as the type that it is computed in.
  void Program(ScalarProgram program, int input_count);
  // Defines Inputs, which loads a step's inputs from number `first` on. They have a rank above 0.
  void Inputs(std::span<const TensorDesc> inputs, int first);
  // Defines Total, FoldIdentity() and Combine(): how `kind` folds elements of that type.
  void Fold(ReduceKind kind, DType type);

  // Whether every type so far exists on the GPU.
  bool has_all_types() const { return has_all_types_; }

  // Ends the source with `file`, and starts compiling its `kernel`, whose name is a literal.
  Result<const Function*> Compile(CudaDevice& device, const char* file, const char* kernel);

 private:
  bool has_all_types_ = true;
};

}  // namespace tiercel::cuda
