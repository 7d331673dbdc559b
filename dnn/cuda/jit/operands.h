#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/problem.h"
#include "dnn/core/window.h"
#include "dnn/cuda/device/dense_window.cuh"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/runtime/device.h"

// Checking a step's operands, and asking for them in the form that a kernel reads.

namespace tiercel::cuda {

// No single size may exceed this, so that sums of a few fit an int.
inline constexpr int64_t kMaxSize = 1 << 28;

// float16, float32, or bfloat16 where the GPU converts to it.
bool IsServed(DType type, const CudaDevice& device);
// Whether all the step's operands are.
bool AreServed(const Problem& problem);

// Whether the last dimension is dense and each of its rows starts at a multiple of `bytes`.
bool HasAlignedRows(const Operand& operand, int64_t bytes);

// The distance between the rows of `width` elements that the input is made of. It is copied unless
// they have that type, are evenly spaced and start at multiples of `bytes`.
int64_t RequireRows(Problem& problem, DType type, int64_t width, int64_t bytes, int input = 0);

struct PlaneWindow {
  Taps taps_y;
  Taps taps_x;
  PlaneAxis y;
  PlaneAxis x;
};
// Nothing for more than two dimensions, or for sizes that are negative or enormous.
std::optional<PlaneWindow> AsPlane(const WindowGeometry& geometry);
std::optional<Planes> PlanesOf(const WindowGeometry& geometry, int64_t channels);
// Describes a window of any rank over dense operands.
DenseWindowParams DescribeWindow(const WindowGeometry& window, const Problem& problem);

// Packs a constant input as `count` elements of `type`. Element i is the constant's element
// source(i), or zero where that is negative.
Result<const void*> PackElements(Problem& problem, int input, const Packing& packing, DType type,
                                 int64_t count, FunctionRef<int64_t(int64_t)> source);

// Has the constant vectors among the inputs from `first` on read as float32. A lowered precision
// offers them in 16 bits, which would flush a small scale or bias to zero.
void WidenConstantVectors(Problem& problem, int first);

}  // namespace tiercel::cuda
