#include "dnn/gpu/resampling.h"

#include "dnn/gpu/walk.h"

namespace tiercel::gpu {

Resampling::Resampling(Problem& problem, int wanted_width) {
  const int axis = problem.op<ResampleOp>().axis;
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  problem.RequireInput(1);
  taps = problem.RequireInput(2).shape[1];
  size = x.shape[axis];
  stride = x.strides[axis];
  descs[kOutput] = y;
  descs[kInput] = {x.type, y.shape, x.strides};
  descs[kInput].strides[axis] = 0;
  descs[kStarts] = {DType::kInt64, y.shape, Dims(y.rank(), 0)};
  descs[kStarts].strides[axis] = 1;
  CoalesceDims(descs);
  if (HasPacks(descs[kOutput], problem.outputs()[0].alignment, wanted_width) &&
      HasPacks(descs[kInput], problem.inputs()[0].alignment, wanted_width) &&
      descs[kStarts].strides.back() == 0 && stride % wanted_width == 0) {
    width = wanted_width;
    GroupIntoPacks(descs, width);
  }
}

}  // namespace tiercel::gpu
