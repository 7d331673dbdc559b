#include <algorithm>
#include <cstring>

#include "dnn/cpu/indexing/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// A constant size becomes one move instead of a call.
void CopySlice(const std::byte* from, std::byte* to, size_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// A Gather, or the Scatter that replaces what that Gather would read.
//
// Every mode copies slices of x, one after another. A slice's place in the output fixes where its
// tuple of indices is, and a base within x from which they count. Indices of elements may lack the
// last dimensions of x, and then stand for all of them.
class GatherKernel final : public CpuKernel {
 public:
  GatherKernel(const CpuDevice& device, const GatherOp& op, const TensorDesc& x,
               const TensorDesc& indices, bool scatters)
      : scatters_(scatters),
        x_bytes_(x.dense_bytes()),
        wide_(indices.type == DType::kInt64),
        width_(SizeOf(x.type)) {
    const int64_t tuple = op.mode == GatherMode::kTuples ? indices.shape.back() : 1;
    for (int axis = op.axis; axis < op.axis + tuple; ++axis) {
      sizes_.push_back(x.shape[axis]);
      strides_.push_back(x.strides[axis]);
    }
    tuples_ = indices.elements() / tuple;
    int64_t slice = 1;
    if (op.mode == GatherMode::kElements) {
      slice = CountOf(x.shape, indices.rank(), x.rank());
      bases_ = {x.type, indices.shape, Dims(std::span(x.strides).first(indices.rank()))};
      bases_.strides[op.axis] = 0;
    } else {
      const int64_t outer = CountOf(x.shape, 0, op.axis);
      slice = CountOf(x.shape, op.axis + static_cast<int>(tuple), x.rank());
      bases_ = {x.type,
                {outer, op.mode == GatherMode::kSlices ? tuples_ : tuples_ / outer},
                {x.elements() / outer, 0}};
    }
    slice_bytes_ = slice * width_;
    // Of several updates to one place, the last must stay.
    threads_ = device.ThreadsFor(bases_.elements() * (4 + slice_bytes_ / 8.0));
    if (scatters) threads_.threads = 1;
  }

  Status Run(const RunArgs& args) override {
    return wide_ ? Gather(args, static_cast<const int64_t*>(args.inputs[1]))
                 : Gather(args, static_cast<const int32_t*>(args.inputs[1]));
  }

 private:
  template <class Index>
  Status Gather(const RunArgs& args, const Index* indices) const {
    const int tuple = sizes_.size();
    for (int64_t i = 0; i < tuples_; ++i) {
      for (int k = 0; k < tuple; ++k) {
        const int64_t index = indices[i * tuple + k];
        if (index < -sizes_[k] || index >= sizes_[k]) return IndexOutOfRange(index, sizes_[k]);
      }
    }
    const auto* x = static_cast<const std::byte*>(args.inputs[0]);
    auto* y = static_cast<std::byte*>(args.outputs[0]);
    const auto* updates = static_cast<const std::byte*>(scatters_ ? args.inputs[2] : nullptr);
    if (scatters_) std::memcpy(y, x, x_bytes_);
    const int64_t length = bases_.shape.back();
    ParallelRanges(threads_, bases_.elements(), [&](int64_t slice, int64_t end, int /*slot*/) {
      while (slice < end) {
        const int64_t row_end = std::min(end, (slice / length + 1) * length);
        const Index* next = indices + slice % tuples_ * tuple;
        int64_t base = OffsetOf(bases_, bases_.rank(), slice);
        for (; slice < row_end; ++slice, base += bases_.strides.back()) {
          int64_t offset = base;
          for (int k = 0; k < tuple; ++k, ++next) {
            offset += (*next < 0 ? *next + sizes_[k] : *next) * strides_[k];
          }
          if (updates == nullptr) {
            CopySlice(x + offset * width_, y + slice * slice_bytes_, slice_bytes_);
          } else {
            CopySlice(updates + slice * slice_bytes_, y + offset * width_, slice_bytes_);
          }
        }
      }
    });
    return {};
  }

  bool scatters_;
  size_t x_bytes_;
  bool wide_;
  int64_t width_;
  Dims sizes_;  // Of the dimensions that a tuple indexes.
  Dims strides_;
  int64_t tuples_;
  TensorDesc bases_;  // Has an element for each slice.
  int64_t slice_bytes_;
  Parallelism threads_;
};

// Exporters broadcast a list of rows to make indices of elements. This finds the list again.
TensorDesc RequireIndices(Problem& problem, const GatherOp& op) {
  TensorDesc list = problem.input(1);
  while (op.mode == GatherMode::kElements && list.rank() - 1 > op.axis &&
         list.shape.back() == problem.input(0).shape[list.rank() - 1] &&
         (list.shape.back() == 1 || list.strides.back() == 0)) {
    list.shape.pop_back();
    list.strides.pop_back();
  }
  return list.IsDense() ? list : RequireDense(problem, 1, list.type);
}

class IotaKernel final : public CpuKernel {
 public:
  explicit IotaKernel(int64_t count) : count_(count) {}

  Status Run(const RunArgs& args) override {
    auto* y = static_cast<int64_t*>(args.outputs[0]);
    for (int64_t i = 0, count = count_; i < count; ++i) y[i] = i;
    return {};
  }

 private:
  int64_t count_;
};

}  // namespace

Prepared PrepareGather(Problem& problem) {
  if (problem.input(0).elements() == 0 || problem.input(1).elements() == 0) {
    return Decline(kEmptyInput);
  }
  return NewKernel<GatherKernel>(problem, CpuDevice::Of(problem), problem.op<GatherOp>(),
                                 RequireDense(problem, 0, problem.output().type),
                                 RequireIndices(problem, problem.op<GatherOp>()), false);
}

Prepared PrepareScatter(Problem& problem) {
  const ScatterOp& op = problem.op<ScatterOp>();
  if (op.combine != Combine::kReplace) return Decline("a scatter with a reduction");
  if (op.tuples && problem.input(1).shape.back() == 0) return Decline(kEmptyInput);
  const DType type = problem.output().type;
  RequireDense(problem, 2, type);
  const GatherOp inverse = {op.tuples ? GatherMode::kTuples : GatherMode::kElements, op.axis};
  return NewKernel<GatherKernel>(problem, CpuDevice::Of(problem), inverse,
                                 RequireDense(problem, 0, type), RequireIndices(problem, inverse),
                                 true);
}

Prepared PrepareIota(Problem& problem) {
  return NewKernel<IotaKernel>(problem, problem.output().elements());
}

}  // namespace tiercel::cpu
