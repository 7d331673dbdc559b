#pragma once

#include <cstdint>
#include <initializer_list>

#include "dnn/core/epilogue.h"
#include "dnn/core/problem.h"
#include "dnn/core/window.h"
#include "dnn/cuda/kernels/device/params.h"
#include "dnn/cuda/runtime/stream.h"

// What the algorithms of this folder share: each specialises one kernel of device/ and launches it.

namespace tiercel::cuda::kernels {

// No single size may exceed this, so that sums of a few fit an int.
inline constexpr int64_t kMaxSize = 1 << 28;

// float16, float32, or bfloat16 where the GPU converts to it.
bool IsServed(DType type, const CudaDevice& device);
// Whether all the step's operands are.
bool AreServed(const Problem& problem);

// The names in device/basics.cuh and device/activations.cuh.
const char* DeviceName(DType type);
const char* ActivationName(const StandardEpilogue& epilogue);
int ResidualPlace(const StandardEpilogue& epilogue);

// Whether the last dimension is dense and each of its rows starts at a multiple of `bytes`.
bool HasAlignedRows(const Operand& operand, int64_t bytes);

// The distance between the rows of `width` elements that the input is made of. It is copied unless
// they have that type, are evenly spaced and start at multiples of `bytes`.
int64_t RequireRows(Problem& problem, DType type, int64_t width, int64_t bytes, int input = 0);

struct PlaneWindow {
  Taps taps_y;
  Taps taps_x;
  Extent y;
  Extent x;
};
// Nothing for more than two dimensions, or for sizes that are negative or enormous.
std::optional<PlaneWindow> AsPlane(const WindowGeometry& geometry);

// The constants and types that a kernel's header needs, and then that header.
class Program {
 public:
  // `parameters` is the file of device/ that declares the constants' types.
  explicit Program(const char* parameters = "params.h");

  void Type(const char* name, const char* type);
  void Type(const char* name, DType type) { Type(name, DeviceName(type)); }
  void Constant(const char* name, int64_t value);
  // An aggregate, or an enumeration, of ints.
  void Constant(const char* type, const char* name, std::initializer_list<int> members);
  void Constant(const char* name, const Taps& taps);
  Source& source() { return source_; }

  // Starts compiling `kernel`, a literal, from that file of device/.
  Result<const Function*> Compile(CudaDevice& device, const char* file, const char* kernel);

 private:
  void Include(const char* file);

  Source source_;
};

// Where a kernel finds one input: among the step's, or at a fixed address, which may be null.
struct Binding {
  int index = -1;
  const void* address = nullptr;
};
using Bindings = InlineVector<Binding, kMaxOperands>;

// The step's first `count` inputs, in their order.
Bindings FirstInputs(int count);
Addresses Resolve(const Bindings& bindings, const RunArgs& args);

template <class Params>
class BoundKernel final : public Kernel {
 public:
  BoundKernel(const Function* function, const LaunchConfig& config, const Bindings& bindings,
              const Params& params)
      : function_(function), config_(config), bindings_(bindings), params_(params) {}
  Status Run(const RunArgs& args) override {
    return CudaStream::Of(args).Launch(*function_, config_, Resolve(bindings_, args), params_);
  }

 private:
  const Function* function_;
  LaunchConfig config_;
  Bindings bindings_;
  Params params_;
};

// Packs a constant input as `count` elements of `type`. Element i is the constant's element
// source(i), or zero where that is negative.
Result<const void*> PackElements(Problem& problem, int input, const Packing& packing, DType type,
                                 int64_t count, FunctionRef<int64_t(int64_t)> source);

}  // namespace tiercel::cuda::kernels
