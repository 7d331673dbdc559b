// NonZero and Lookup. Neither branches on the data, which the processor could not predict.

#include <algorithm>

#include "dnn/cpu/indexing/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/float_order.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/number_types.h"

namespace tiercel::cpu {
namespace {

// Appends the positions in [begin, end) that are not zero, and gives the new count. It may write
// one more than it appends.
template <class T>
int64_t ListNonZero(const void* x, int64_t begin, int64_t end, int64_t* positions, int64_t count) {
  for (int64_t i = begin; i < end; ++i) {
    positions[count] = i;
    count += static_cast<const T*>(x)[i] != 0;
  }
  return count;
}

class NonZeroKernel final : public CpuKernel {
 public:
  explicit NonZeroKernel(const TensorDesc& x)
      : shape_(x.shape),
        width_(static_cast<int64_t>(SizeOf(x.type))),
        list_(WithNumberType(x.type, []<class T>(T) { return &ListNonZero<Signless<T>>; })) {}

  Status Run(const RunArgs& args) override {
    constexpr int64_t kPiece = 1 << 16;
    const int last = shape_.size() - 1;
    const int64_t elements = ElementCount(shape_);
    const int64_t length = shape_[last];
    auto* const coordinates = static_cast<int64_t*>(args.outputs[0]);
    Dims index(last, 0);
    int64_t count = 0;
    for (int64_t first = 0; first < elements; first += length) {
      const int64_t before = count;
      for (int64_t i = 0; i < length; i += kPiece) {
        if (Interrupted(length)) return {};
        count = list_(static_cast<const std::byte*>(args.inputs[0]) + first * width_, i,
                      std::min(length, i + kPiece), coordinates + last * elements, count);
      }
      for (int axis = 0; axis < last; ++axis) {
        std::fill_n(coordinates + axis * elements + before, count - before, index[axis]);
      }
      for (int axis = last - 1; axis >= 0 && ++index[axis] == shape_[axis]; --axis) index[axis] = 0;
    }
    for (int axis = 0; axis <= last; ++axis) {
      std::fill_n(coordinates + axis * elements + count, elements - count, 0);
    }
    *static_cast<int64_t*>(args.outputs[1]) = count;
    return {};
  }

 private:
  Dims shape_;
  int64_t width_;
  decltype(&ListNonZero<float>) list_;
};

// Several binary searches advance together, since each step of one waits for the last.
template <class T>
void LookUp(const void* x, const void* keys, int64_t key_count, int64_t* y, int64_t begin,
            int64_t end) {
  constexpr int kTogether = 8;
  const auto key = [=](int64_t i) { return OrderOf(static_cast<const T*>(keys)[i]); };
  for (; begin < end; begin += kTogether) {
    uint64_t wanted[kTogether];
    int64_t low[kTogether] = {};
    for (int j = 0; j < kTogether; ++j) {
      wanted[j] = OrderOf(static_cast<const T*>(x)[std::min(begin + j, end - 1)]);
    }
    for (int64_t left = key_count; left > 1; left -= left / 2) {
      const int64_t half = left / 2;
#pragma GCC unroll 8
      for (int j = 0; j < kTogether; ++j)
        low[j] += half & -int64_t{key(low[j] + half - 1) < wanted[j]};
    }
    for (int j = 0; j < kTogether && begin + j < end; ++j) {
      y[begin + j] = key_count + ((low[j] - key_count) & -int64_t{key(low[j]) == wanted[j]});
    }
  }
}

class LookupKernel final : public CpuKernel {
 public:
  LookupKernel(const CpuDevice& device, const TensorDesc& x, const TensorDesc& keys)
      : loop_(x.type == DType::kFloat32 ? LookUp<float> : LookUp<int64_t>),
        count_(x.elements()),
        key_count_(keys.elements()),
        threads_(device.ThreadsFor(20 * static_cast<double>(count_))) {}

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, count_, [&](int64_t begin, int64_t end, int /*slot*/) {
      loop_(args.inputs[0], args.inputs[1], key_count_, static_cast<int64_t*>(args.outputs[0]),
            begin, end);
    });
    return {};
  }

 private:
  decltype(&LookUp<float>) loop_;
  int64_t count_;
  int64_t key_count_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareNonZero(Problem& problem) {
  const TensorDesc& x = problem.input(0);
  if (x.rank() == 0 || x.elements() == 0) return Decline("a scalar, or no elements");
  return NewKernel<NonZeroKernel>(problem, RequireDense(problem, 0, NumberType(x.type)));
}

Prepared PrepareLookup(Problem& problem) {
  const DType type = problem.input(0).type;
  if ((type != DType::kFloat32 && type != DType::kInt64) || problem.input(1).type != type) {
    return Decline("types other than float32 and int64");
  }
  if (problem.input(1).elements() == 0) return Decline(kEmptyInput);
  return NewKernel<LookupKernel>(problem, CpuDevice::Of(problem), RequireDense(problem, 0, type),
                                 RequireDense(problem, 1, type));
}

}  // namespace tiercel::cpu
