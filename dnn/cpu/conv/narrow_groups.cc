// Convolution in groups of a few filters. One group reads only a piece of each pixel's cache line,
// so a few pixels go through many groups before the next pixels start.

#include <algorithm>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/conv_weights.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kMaxFilters = 32;
// Three strips share the cost of a call, and their windows still fit the first-level cache.
constexpr int64_t kPixelsAtOnce = 18;

class NarrowGroups final : public CpuKernel {
 public:
  NarrowGroups(const CpuDevice& device, const WindowShape& shape, int64_t pixel_stride,
               const PackedMatrices& weights, const FusedEpilogue& epilogue)
      : simd_(device.simd()),
        shape_(shape),
        gemms_(GemmShapeOf(shape)),
        pixel_stride_(pixel_stride),
        weights_(weights),
        epilogue_(epilogue),
        threads_(device.ThreadsFor(
            device.GemmCycles(static_cast<double>(gemms_.rows) *
                              static_cast<double>(shape.groups * weights.floats_per_matrix())))),
        pixel_parts_(CeilDiv(gemms_.rows, kPixelsAtOnce)),
        group_parts_(std::min(
            shape.groups,
            std::max(CeilDiv(shape.groups * weights.floats_per_matrix(), device.cache_floats() / 4),
                     CeilDiv<int64_t>(4 * (threads_ - 1), pixel_parts_)))),
        accumulator_stride_(Part::MaxSize(shape.groups, group_parts_) * gemms_.columns +
                            simd_.lanes),
        packed_(Reserve<float>(weights.scratch_floats())),
        zeros_(Reserve<float>(shape.channels)),
        table_(Reserve<const float*>(kPixelsAtOnce * gemms_.taps, threads_)),
        accumulators_(Reserve<float>(kPixelsAtOnce * accumulator_stride_, threads_)) {}

  Status Run(const RunArgs& args) override {
    const float* panels = weights_.Get(args, packed_.In(args));
    std::fill_n(zeros_.In(args), shape_.channels, 0.0f);
    ParallelFor(threads_, group_parts_ * pixel_parts_, [&](int64_t task, int slot) {
      Convolve(args, panels, Part::Of(shape_.groups, group_parts_, task / pixel_parts_),
               Part::Of(gemms_.rows, pixel_parts_, task % pixel_parts_), slot);
    });
    return {};
  }

 private:
  void Convolve(const RunArgs& args, const float* panels, Part groups, Part pixels,
                int slot) const {
    FillPixelTable(shape_, FloatInput(args, 0), pixel_stride_, zeros_.In(args), pixels,
                   table_.In(args, slot));
    float* accumulators = accumulators_.In(args, slot);
    // Each group writes whole vectors, and the next overwrites what was too much.
    GemmArgs gemm = {.rows = pixels.size,
                     .columns = RoundUp<int64_t>(gemms_.columns, simd_.lanes),
                     .taps = gemms_.taps,
                     .k_size = gemms_.k_size,
                     .a_table = table_.In(args, slot),
                     .a_stride = gemms_.taps,
                     .packed_k = gemms_.taps * gemms_.k_size,
                     .c = accumulators,
                     .c_stride = accumulator_stride_,
                     .epilogue = kNoEpilogue};
    for (int64_t group = groups.begin; group < groups.end(); ++group, gemm.c += gemms_.columns) {
      gemm.a_offset = group * gemms_.k_size;
      gemm.b = panels + group * weights_.floats_per_matrix();
      simd_.gemm(gemm);
    }
    const Part filters = {groups.begin * gemms_.columns, groups.size * gemms_.columns};
    epilogue_.ApplyWhole(args, pixels, filters, accumulators, accumulator_stride_);
    const Target output = {args.outputs[0], DType::kFloat32, epilogue_.output_stride()};
    CopyBlock({accumulators, DType::kFloat32, accumulator_stride_},
              output.At(pixels.begin, filters.begin), pixels.size, filters.size);
  }

  const Microkernels& simd_;
  WindowShape shape_;
  GemmShape gemms_;
  int64_t pixel_stride_;
  PackedMatrices weights_;
  FusedEpilogue epilogue_;
  int threads_;
  int64_t pixel_parts_;
  int64_t group_parts_;
  int64_t accumulator_stride_;
  Scratch<float> packed_;
  Scratch<float> zeros_;
  Scratch<const float*> table_;
  Scratch<float> accumulators_;
};

}  // namespace

Prepared PrepareNarrowGroupsConv(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (shape.groups == 1 || shape.filters / shape.groups > kMaxFilters) {
    return Decline("a single group, or groups of more than 32 filters");
  }
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  TIERCEL_ASSIGN(const PackedMatrices weights, PackFilters(problem, shape));
  return NewKernel<NarrowGroups>(problem, CpuDevice::Of(problem), shape, RequireMatrix(problem, 0),
                                 weights, *epilogue);
}

}  // namespace tiercel::cpu
