// An optional expanding Conv, a depthwise Conv and a projecting Conv, run together over bands of
// rows. The wide tensors between them then exist only as a few rows in the cache.

#include <algorithm>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/depthwise.h"
#include "dnn/cpu/conv/row_ring.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

// Enough for a projection to spread its overhead over several strips.
constexpr int64_t kMinBandPixels = 24;
// A thread's first band expands rows that its neighbour expands too.
constexpr int64_t kMinRowsPerThread = 7;

struct Pointwise {
  int64_t RoundedWords(int64_t pixels) const {
    return float_gemm.RoundedWords(pixels, shape.channels);
  }

  // `a` and `c` address the first of `pixels`.
  void Compute(const RunArgs& args, Part pixels, const float* a, float* c, float* rounded) const {
    GemmArgs gemm = {.rows = pixels.size,
                     .columns = shape.filters,
                     .taps = 1,
                     .k_size = shape.channels,
                     .a = a,
                     .a_stride = shape.channels,
                     .b = panels,
                     .packed_k = float_gemm.Words(shape.channels),
                     .c = c,
                     .c_stride = epilogue.output_stride(),
                     .epilogue = epilogue.InRegisters(args, pixels.begin, 0)};
    float_gemm.Round(gemm, rounded);
    float_gemm.Multiply(gemm);
    epilogue.Complete(args, pixels, {0, shape.filters}, c, gemm.c_stride);
  }

  WindowShape shape;
  FusedEpilogue epilogue;
  FloatGemm float_gemm;
  const float* panels = nullptr;
};

// The arguments as the member whose inputs start at `first` would receive them.
RunArgs MemberArgs(RunArgs args, int first) {
  args.inputs = args.inputs.subspan(first);
  return args;
}

struct Members {
  std::optional<Pointwise> expand;
  DepthwiseRows depthwise;
  Pointwise project;
  int first_depthwise_input;
  int first_project_input;
};

int64_t BandRows(const WindowShape& depthwise) {
  return std::min(CeilDiv(kMinBandPixels, depthwise.x.output), depthwise.y.output);
}

// In each image. Where images are few, each thread gets as many of their rows.
int64_t CountBands(const WindowShape& depthwise, int threads) {
  const int64_t bands = CeilDiv(depthwise.y.output, BandRows(depthwise));
  return std::min(RoundUp(bands, CeilDiv<int64_t>(threads, depthwise.batch)), depthwise.y.output);
}

class SeparableConvs final : public CpuKernel {
 public:
  SeparableConvs(const Members& members, int threads)
      : members_(members),
        shape_(members_.depthwise.shape),
        threads_(threads),
        bands_(CountBands(shape_, threads)),
        ring_(Reserve<std::byte>(members.expand ? RowRing::Bytes(shape_) : 0, threads)),
        band_(Reserve<float>(BandRows(shape_) * shape_.x.output * shape_.channels, threads)),
        rounded_(Reserve<float>(RoundedWords(), threads)) {}

  Status Run(const RunArgs& args) override {
    for (int slot = 0; members_.expand && slot < threads_; ++slot) {
      RowRing(shape_, ring_.In(args, slot)).Clear();
    }
    const RunArgs depthwise_args = MemberArgs(args, members_.first_depthwise_input);
    const RunArgs project_args = MemberArgs(args, members_.first_project_input);
    const float* weights = members_.depthwise.weights.Get(depthwise_args, nullptr);
    const int64_t width = shape_.x.output;
    ParallelFor(threads_, shape_.batch * bands_, [&](int64_t task, int slot) {
      const int64_t image = task / bands_;
      const Part rows = Part::Of(shape_.y.output, bands_, task % bands_);
      const int64_t first_line = image * shape_.y.output + rows.begin;
      float* band = band_.In(args, slot);
      for (int64_t i = 0; i < rows.size; ++i) {
        members_.depthwise.Compute(
            depthwise_args, weights, first_line + i,
            [&](int64_t row) { return InputLine(args, slot, image * shape_.y.input + row); },
            band + i * width * shape_.channels);
      }
      const Part pixels = {first_line * width, rows.size * width};
      members_.project.Compute(
          project_args, pixels, band,
          FloatOutput(args) + pixels.begin * members_.project.epilogue.output_stride(),
          rounded_.In(args, slot));
    });
    return {};
  }

 private:
  int64_t RoundedWords() const {
    const std::optional<Pointwise>& expand = members_.expand;
    return std::max(expand ? expand->RoundedWords(shape_.x.input) : 0,
                    members_.project.RoundedWords(BandRows(shape_) * shape_.x.output));
  }

  // A row of the depthwise Conv's input, expanded now unless the thread's ring still has it.
  const float* InputLine(const RunArgs& args, int slot, int64_t line) const {
    const Part pixels = {line * shape_.x.input, shape_.x.input};
    if (!members_.expand) return FloatInput(args, 0) + pixels.begin * shape_.channels;
    const Pointwise& expand = *members_.expand;
    return RowRing(shape_, ring_.In(args, slot)).Get(line, [&](float* expanded) {
      const float* narrow = FloatInput(args, 0) + pixels.begin * expand.shape.channels;
      expand.Compute(args, pixels, narrow, expanded, rounded_.In(args, slot));
    });
  }

  Members members_;
  const WindowShape& shape_;  // The depthwise Conv's.
  int threads_;
  int64_t bands_;  // In each image.
  Scratch<std::byte> ring_;
  Scratch<float> band_;
  Scratch<float> rounded_;
};

const char* WhyNotMember(const Problem& member) {
  if (IdOf(member.op()) != ConvOp::kId) return "a member that is not a Conv";
  if (member.input(0).type != DType::kFloat32 || member.output().type != DType::kFloat32) {
    return "types other than float32";
  }
  if (!member.IsConstant(1)) return "weights that are not constant";
  return WindowShape::WhyNot(member);
}

std::optional<Pointwise> MatchPointwise(Problem& member) {
  const WindowShape shape = WindowShape::Of(member);
  if (!shape.IsPointwise() || shape.groups != 1) return std::nullopt;
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(member);
  if (!epilogue) return std::nullopt;
  return Pointwise{shape, *epilogue, FloatGemm::InPrecisionOf(member)};
}

Status PackPointwise(Problem& member, Pointwise& pointwise) {
  TIERCEL_ASSIGN(const PackedMatrices weights,
                 PackFilters(member, pointwise.shape, pointwise.float_gemm));
  pointwise.panels = weights.Get({}, nullptr);
  return {};
}

}  // namespace

Prepared PrepareSeparableConvs(std::span<Problem> members) {
  if (members.size() != 2 && members.size() != 3)
    return Decline("a group of other than 2 or 3 steps");
  for (const Problem& member : members) {
    if (const char* reason = WhyNotMember(member)) return Decline(reason);
  }
  const bool expands = members.size() == 3;
  Problem& middle = members[members.size() - 2];
  const WindowShape shape = WindowShape::Of(middle);
  if (const char* reason = DepthwiseRows::WhyNot(shape)) return Decline(reason);
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(middle);
  std::optional<Pointwise> expand = expands ? MatchPointwise(members[0]) : std::nullopt;
  std::optional<Pointwise> project = MatchPointwise(members.back());
  if (!epilogue || !project || expands != expand.has_value())
    return Decline("an unfusable epilogue, or an outer Conv that is not pointwise");

  // Every row uses all the weights, so they must stay in the cache along with the rows.
  const CpuDevice& device = CpuDevice::Of(middle);
  const int64_t narrow = project->shape.filters + (expands ? expand->shape.channels : 0);
  const int64_t pixels = RowRing::Rows(shape.y) * shape.x.input + BandRows(shape) * shape.x.output;
  if ((narrow + pixels) * shape.channels > device.cache_floats() * 3 / 4) {
    return Decline("weights and rows that overflow the cache");
  }
  const int threads = device.ThreadsFor(device.GemmCycles(
      static_cast<double>(shape.output_pixels()) * static_cast<double>(narrow * shape.channels)));
  if (threads > 1 && shape.batch * shape.y.output < threads * kMinRowsPerThread) {
    return Decline("too few rows for the threads");
  }

  RequireDense(members[0], 0);
  if (expands) TIERCEL_TRY(PackPointwise(members[0], *expand));
  TIERCEL_TRY(PackPointwise(members.back(), *project));
  TIERCEL_ASSIGN(const DepthwiseWeights weights, DepthwiseWeights::Prepare(middle, shape));
  const int first = expands ? members[0].input_count() : 0;
  return NewKernel<SeparableConvs>(middle,
                                   Members{expand,
                                           {device.simd(), shape, weights, *epilogue},
                                           *project,
                                           first,
                                           first + middle.input_count()},
                                   threads);
}

}  // namespace tiercel::cpu
