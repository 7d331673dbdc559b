#include <algorithm>
#include <cstring>

#include "dnn/cpu/indexing/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/number_types.h"
#include "dnn/cpu/simd/typed_kernels.h"
#include "dnn/cpu/simd/unroll.h"

namespace tiercel::cpu {
namespace {

// Consecutive slices of a Gather's result, or of a Scatter's updates. In x, slice i is at
// base + i * step + indices[i] * stride bytes, where a negative index counts from `size`.
struct SliceRun {
  template <class Index>
  int64_t Offset(int64_t i) const {
    const int64_t index = static_cast<const Index*>(indices)[i];
    return base + i * step + (index + (size & index >> 63)) * stride;
  }

  const void* indices;
  int64_t count;
  int64_t base;
  int64_t step;
  int64_t stride;
  int64_t size;
  int64_t bytes;  // Of a slice.
  // A Gather repeats the run this often, with bases that many bytes apart.
  int64_t lines = 1;
  int64_t line_step = 0;
};
using SliceLoop = void (*)(SliceRun run, const std::byte* from, std::byte* to);

// A constant size becomes one move instead of a call. 0 stands for any.
template <class Index, int kBytes>
void GatherSlices(SliceRun run, const std::byte* x, std::byte* y) {
  const int64_t bytes = kBytes != 0 ? kBytes : run.bytes;
  const auto copy = [&](int64_t line, int64_t i, int64_t offset) {
    std::memcpy(y + (line * run.count + i) * bytes, x + line * run.line_step + offset, bytes);
  };
  // Finding a short slice takes longer than moving it, so several lines share that.
  constexpr int kLines = kBytes != 0 ? 4 : 1;
  int64_t line = 0;
  for (; kLines > 1 && line + kLines <= run.lines; line += kLines) {
    for (int64_t i = 0; i < run.count; ++i) {
      const int64_t offset = run.Offset<Index>(i);
      TIERCEL_UNROLL for (int k = 0; k < kLines; ++k) copy(line + k, i, offset);
    }
  }
  for (; line < run.lines; ++line) {
    for (int64_t i = 0; i < run.count; ++i) copy(line, i, run.Offset<Index>(i));
  }
}

template <class Index>
SliceLoop GatherLoop(int64_t bytes) {
  if (bytes == 1) return GatherSlices<Index, 1>;
  if (bytes == 2) return GatherSlices<Index, 2>;
  if (bytes == 4) return GatherSlices<Index, 4>;
  return bytes == 8 ? GatherSlices<Index, 8> : GatherSlices<Index, 0>;
}

void ReplaceSlices(SliceRun run, const std::byte* updates, std::byte* y) {
  for (int64_t i = 0; i < run.count; ++i) {
    CopyElement(updates + i * run.bytes, y + run.Offset<int64_t>(i), run.bytes);
  }
}

template <class T, class Fold>
void CombineSlices(SliceRun run, const std::byte* updates, std::byte* y) {
  const T* update = reinterpret_cast<const T*>(updates);
  for (int64_t i = 0; i < run.count; ++i) {
    T* held = reinterpret_cast<T*>(y + run.Offset<int64_t>(i));
    for (const T* end = held + run.bytes / sizeof(T); held != end; ++held) {
      *held = Fold()(*held, *update++);
    }
  }
}

// How a Scatter's updates reach their places.
struct ScatterLoops {
  SliceLoop slices = nullptr;
  ElementLoop pairs = nullptr;  // Null, or combines one long slice more quickly.
};

// A Gather, or the Scatter into what that Gather would read.
//
// Every mode copies slices of x, one after another. A slice's place in the output fixes where its
// tuple of indices is, and a base within x from which they count. Indices of elements may lack the
// last dimensions of x, and then stand for all of them.
class GatherKernel final : public CpuKernel {
 public:
  GatherKernel(const CpuDevice& device, const GatherOp& op, const TensorDesc& x,
               const TensorDesc& indices, ScatterLoops scatter = {})
      : typed_(*device.simd().typed),
        scatter_(scatter),
        repeats_indices_(op.mode == GatherMode::kSlices),
        x_bytes_(x.dense_bytes()),
        index_type_(indices.type),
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
    // The loops take one index for a slice: its own, or else its offset as an int64.
    takes_offsets_ = tuple != 1 || (scatters() && index_type_ != DType::kInt64);
    loop_ = scatters()                                       ? scatter.slices
            : takes_offsets_ || index_type_ == DType::kInt64 ? GatherLoop<int64_t>(slice_bytes_)
                                                             : GatherLoop<int32_t>(slice_bytes_);
    if (slice < 2 * kTypedLoopUnit && slice_bytes_ % kTypedLoopUnit != 0) scatter_.pairs = nullptr;
    // Of several updates to one place, the last must stay.
    threads_ = device.ThreadsFor(bases_.elements() * (4 + slice_bytes_ / 8.0));
    if (scatters()) threads_.threads = 1;
  }

  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(CheckIndices(args.inputs[1]));
    if (scatters()) std::memcpy(args.outputs[0], args.inputs[0], x_bytes_);
    ParallelRanges(threads_, bases_.elements(), [&](int64_t slice, int64_t end, int /*slot*/) {
      while (slice < end) slice += MoveSlices(args, slice, end - slice);
    });
    return {};
  }

 private:
  bool scatters() const { return scatter_.slices != nullptr; }

  int64_t IndexAt(const void* indices, int64_t i) const {
    return index_type_ == DType::kInt64 ? static_cast<const int64_t*>(indices)[i]
                                        : static_cast<const int32_t*>(indices)[i];
  }

  Status CheckIndices(const void* indices) const {
    const int tuple = sizes_.size();
    if (tuples_ == 0 || tuple == 0) return {};
    const int64_t least_size = std::ranges::min(sizes_);
    const auto fits_every_axis = [&](ReduceKind extreme) {
      alignas(int64_t) std::byte found[sizeof(int64_t)];
      typed_.fold(extreme, index_type_).lines(indices, 1, tuples_ * tuple, found);
      return IndexAt(found, 0) >= -least_size && IndexAt(found, 0) < least_size;
    };
    if (fits_every_axis(ReduceKind::kMax) && fits_every_axis(ReduceKind::kMin)) return {};
    for (int64_t i = 0; i < tuples_; ++i) {
      for (int k = 0; k < tuple; ++k) {
        const int64_t index = IndexAt(indices, i * tuple + k);
        if (index < -sizes_[k] || index >= sizes_[k]) return IndexOutOfRange(index, sizes_[k]);
      }
    }
    return {};
  }

  // Moves some of the `left` slices from that one on, and gives their number.
  int64_t MoveSlices(const RunArgs& args, int64_t slice, int64_t left) const {
    const int64_t length = bases_.shape.back();
    const int64_t count = std::min(left, length - slice % length);
    const int tuple = sizes_.size();
    const int64_t first = slice % tuples_ * tuple;
    SliceRun run = {.count = count,
                    .base = OffsetOf(bases_, bases_.rank(), slice) * width_,
                    .step = bases_.strides.back() * width_,
                    .stride = width_,
                    .bytes = slice_bytes_};
    int64_t offsets[256];
    if (takes_offsets_) {
      run.indices = offsets;
      run.count = std::min<int64_t>(count, std::ssize(offsets));
      std::fill_n(offsets, run.count, 0);
      for (int k = 0; k < tuple; ++k) {
        for (int64_t i = 0, size = sizes_[k], stride = strides_[k]; i < run.count; ++i) {
          const int64_t index = IndexAt(args.inputs[1], first + i * tuple + k);
          offsets[i] += (index + (size & index >> 63)) * stride;
        }
      }
    } else {
      const int64_t index_width = index_type_ == DType::kInt64 ? 8 : 4;
      run.indices = static_cast<const std::byte*>(args.inputs[1]) + first * index_width;
      run.stride *= strides_[0];
      run.size = sizes_[0];
      if (repeats_indices_ && count == length) {
        run.lines = left / length;
        run.line_step = bases_.strides[0] * width_;
      }
    }
    auto* y = static_cast<std::byte*>(args.outputs[0]);
    if (!scatters()) {
      loop_(run, static_cast<const std::byte*>(args.inputs[0]), y + slice * slice_bytes_);
      return run.lines * run.count;
    }
    const auto* updates = static_cast<const std::byte*>(args.inputs[2]) + slice * slice_bytes_;
    if (scatter_.pairs == nullptr) loop_(run, updates, y);
    for (int64_t i = 0, elements = slice_bytes_ / width_;
         scatter_.pairs != nullptr && i < run.count; ++i) {
      std::byte* held = y + run.Offset<int64_t>(i);
      scatter_.pairs(held, updates + i * slice_bytes_, nullptr, held, elements);
    }
    return run.count;
  }

  const TypedKernels& typed_;
  ScatterLoops scatter_;
  bool repeats_indices_;  // For each line of `bases_`.
  SliceLoop loop_;
  bool takes_offsets_;
  size_t x_bytes_;
  DType index_type_;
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
    // A trip count that -O2 vectorises.
    constexpr int64_t kRun = 8;
    const int64_t count = count_;
    int64_t i = 0;
    for (; i + kRun <= count; i += kRun) {
      TIERCEL_UNROLL for (int64_t k = 0; k < kRun; ++k) y[i + k] = i + k;
    }
    for (; i < count; ++i) y[i] = i;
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
  // Of the two tensors, the smaller is converted.
  const TensorDesc& x = problem.input(0);
  if (IsHalfWidth(x.type) && x.type != problem.output().type &&
      problem.output().elements() < x.elements()) {
    problem.RequireOutput(0, x.type);
  }
  return NewKernel<GatherKernel>(problem, CpuDevice::Of(problem), problem.op<GatherOp>(),
                                 RequireDense(problem, 0, problem.output().type),
                                 RequireIndices(problem, problem.op<GatherOp>()));
}

Prepared PrepareScatter(Problem& problem) {
  const ScatterOp& op = problem.op<ScatterOp>();
  if (op.tuples && problem.input(1).shape.back() == 0) return Decline(kEmptyInput);
  const DType type = problem.output().type;
  ScatterLoops loops = {ReplaceSlices};
  if (op.combine != Combine::kReplace) {
    constexpr ReduceKind kKinds[] = {ReduceKind::kSum, ReduceKind::kProduct, ReduceKind::kMax,
                                     ReduceKind::kMin};
    const ReduceKind kind = kKinds[static_cast<int>(op.combine) - 1];
    loops = {WithTypedFold(kind, type,
                           []<class T, class Fold>(T, Fold) { return &CombineSlices<T, Fold>; }),
             CpuDevice::Of(problem).simd().typed->fold(kind, type).pairs};
    if (loops.slices == nullptr || type == DType::kBool) return Decline("combining this type");
  }
  RequireDense(problem, 2, type);
  const GatherOp inverse = {op.tuples ? GatherMode::kTuples : GatherMode::kElements, op.axis};
  return NewKernel<GatherKernel>(problem, CpuDevice::Of(problem), inverse,
                                 RequireDense(problem, 0, type), RequireIndices(problem, inverse),
                                 loops);
}

Prepared PrepareIota(Problem& problem) {
  return NewKernel<IotaKernel>(problem, problem.output().elements());
}

}  // namespace tiercel::cpu
