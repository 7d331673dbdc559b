// Running sums and products down the middle dimension of [outer, length, inner].

#include <algorithm>

#include "dnn/core/elements.h"
#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/number_types.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {
namespace {

// From this many columns on, a vector loop over a row repays its call.
constexpr int64_t kFewestColumns = 32;
constexpr int64_t kColumnsPerTask = 512;
constexpr int64_t kPiece = 1 << 16;

// `count` lines, each `step` after the one before.
struct Lines {
  int64_t count;
  int64_t step;
  int64_t length;
  int64_t stride;
};
using LineLoop = void (*)(const void* x, void* y, Lines lines, bool exclusive);

// A float's total is a double, or a long line would lose digits.
template <class T, class Fold>
void ScanLines(const void* x, void* y, Lines lines, bool exclusive) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  for (int64_t line = 0; line < lines.count; ++line) {
    const T* from = static_cast<const T*>(x) + line * lines.step;
    T* to = static_cast<T*>(y) + line * lines.step;
    Total total = std::is_same_v<Fold, Product> ? 1 : 0;
    if (exclusive) *to = static_cast<T>(total);
    const int64_t shift = exclusive ? lines.stride : 0;
    const int64_t end = lines.length * lines.stride - shift;
    for (int64_t i = 0; i < end;) {
      if (i != 0 && Interrupted()) return;
      for (const int64_t stop = std::min(end, i + kPiece * lines.stride); i < stop;
           i += lines.stride) {
        total = Fold()(total, static_cast<Total>(from[i]));
        to[i + shift] = static_cast<T>(total);
      }
    }
  }
}

struct ScanLoops {
  LineLoop lines;
  ElementLoop pairs;  // On totals. Null if this build has none.
  // To and from totals; null where they have the elements' type.
  ElementLoop widen;
  ElementLoop narrow;
};

class ScanKernel final : public CpuKernel {
 public:
  ScanKernel(const CpuDevice& device, const ScanOp& op, const TensorDesc& x, int axis,
             const ScanLoops& loops)
      : op_(op),
        type_(x.type),
        loops_(loops),
        outer_(CountOf(x.shape, 0, axis)),
        length_(x.shape[axis]),
        inner_(CountOf(x.shape, axis + 1, x.rank())),
        threads_(device.ThreadsFor(static_cast<double>(x.elements()))) {}

  Status Run(const RunArgs& args) override {
    const Source x = {args.inputs[0], type_, inner_};
    const Target y = {args.outputs[0], type_, inner_};
    const bool wide = inner_ >= kFewestColumns && loops_.pairs != nullptr;
    const int64_t blocks = wide ? CeilDiv(inner_, kColumnsPerTask) : 1;
    ParallelRanges(threads_, outer_ * blocks, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t column = 0; !wide && column < inner_; ++column) {
        loops_.lines(x.At(begin * length_, column).data, y.At(begin * length_, column).data,
                     {end - begin, length_ * inner_, length_, inner_}, op_.exclusive);
      }
      for (int64_t task = begin; wide && task < end; ++task) {
        const int64_t row = task / blocks * length_;
        const Part columns = Part::Of(inner_, blocks, task % blocks, kTypedLoopUnit);
        ScanColumns(x.At(row, columns.begin), y.At(row, columns.begin), columns.size);
      }
    });
    return {};
  }

 private:
  void ScanColumns(const Source& x, const Target& y, int64_t count) const {
    const DType total_type = loops_.widen != nullptr ? DType::kFloat64 : type_;
    alignas(kAlignment) std::byte totals[kColumnsPerTask * sizeof(double)];
    alignas(kAlignment) std::byte widened[kColumnsPerTask * sizeof(double)];
    int64_t identity = 0;
    StoreScalar(&identity, total_type, 0, op_.product ? Scalar{1, 1} : Scalar{});
    CopyBlock({&identity, total_type, 0, 0}, {totals, total_type, 0}, 1, count);
    for (int64_t row = 0; row < length_ && !Interrupted(count); ++row) {
      if (row > 0 || !op_.exclusive) {
        const void* terms = x.At(op_.exclusive ? row - 1 : row, 0).data;
        if (loops_.widen != nullptr) {
          loops_.widen(std::exchange(terms, widened), nullptr, nullptr, widened, count);
        }
        loops_.pairs(totals, terms, nullptr, totals, count);
      }
      if (loops_.narrow != nullptr) {
        loops_.narrow(totals, nullptr, nullptr, y.At(row, 0).data, count);
      } else {
        CopyBlock({totals, type_, 0}, y.At(row, 0), 1, count);
      }
    }
  }

  ScanOp op_;
  DType type_;
  ScanLoops loops_;
  int64_t outer_;
  int64_t length_;
  int64_t inner_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareScan(Problem& problem) {
  const ScanOp& op = problem.op<ScanOp>();
  if (problem.input(0).type == DType::kBool) return Decline("bool");
  const TensorDesc& x = RequireDense(problem, 0, RequireNumberOutput(problem));
  const CpuDevice& device = CpuDevice::Of(problem);
  const TypedKernels& typed = *device.simd().typed;
  const DType total = IsFloat(x.type) ? DType::kFloat64 : x.type;
  const LineLoop lines = WithNumberType(x.type, [&]<class T>(T) -> LineLoop {
    return op.product ? ScanLines<Signless<T>, Product> : ScanLines<Signless<T>, Sum>;
  });
  const ScanLoops loops = {
      lines, typed.fold(op.product ? ReduceKind::kProduct : ReduceKind::kSum, total).pairs,
      typed.cast(x.type, total), typed.cast(total, x.type)};
  const auto axis = static_cast<int>((problem.inputs()[1].host_values[0] + x.rank()) % x.rank());
  return NewKernel<ScanKernel>(problem, device, op, x, axis, loops);
}

}  // namespace tiercel::cpu
