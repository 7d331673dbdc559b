// Recurrent. A task takes all the gates of some units, so it finishes their states alone. It gets
// the same units at each step, and so finds their weights in its core's cache. Where they overflow
// it, the directions run one after the other, and each step begins with what the last one ended on.

#include <algorithm>

#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/gemm/panels.h"
#include "dnn/cpu/recurrent/algorithms.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

using enum RecurrentOp::Input;

constexpr int64_t kTileUnits = 64;  // A multiple of every panel width.
constexpr int64_t kTileRows = 48;

class RecurrentKernel final : public CpuKernel {
 public:
  RecurrentKernel(const Problem& problem, const PackedMatrices& weights)
      : op_(problem.op<RecurrentOp>()),
        simd_(CpuDevice::Of(problem).simd()),
        weights_(weights),
        has_lengths_(problem.input_count() > kLengths),
        steps_(problem.output().shape[0]),
        rows_(problem.output().shape[1]),
        directions_(problem.output().shape[2]),
        units_(problem.output().shape[3]),
        state_size_(directions_ * rows_ * units_),
        threads_(CpuDevice::Of(problem).ThreadsFor(CpuDevice::Of(problem).GemmCycles(
            static_cast<double>(problem.input(kWeights).elements()) *
            static_cast<double>(std::max<int64_t>(rows_, 6))))),
        overflows_(problem.input(kWeights).elements() >
                   threads_ * CpuDevice::Of(problem).cache_floats() * 3 / 4),
        panels_(Reserve<float>(weights.scratch_floats())),
        spare_(Reserve<float>(state_size_)),
        sums_(Reserve<float>(std::min(rows_, kTileRows) * op_.gates() * kTileUnits, threads_)) {}

  Status Run(const RunArgs& args) override {
    auto* const last = static_cast<float*>(args.outputs[1]);
    std::copy_n(FloatInput(args, kInitial), op_.states() * state_size_, last);
    const float* panels = weights_.Get(args, panels_.In(args));
    const int64_t across = CeilDiv(units_, kTileUnits);
    const int64_t down = CeilDiv(rows_, kTileRows);
    const int64_t at_once = overflows_ && across * down >= threads_ ? 1 : directions_;
    const int64_t tasks = at_once * across * down;
    const int64_t share = CeilDiv<int64_t>(tasks, threads_);
    for (int64_t first = 0; first < directions_; first += at_once) {
      Step step = {0, panels, last, spare_.In(args), last + state_size_};
      for (; step.index < steps_; ++step.index) {
        if (Interrupted(state_size_ * units_)) return CheckInterrupt();
        ParallelFor(threads_, tasks, [&](int64_t task, int slot) {
          if (overflows_ && step.index % 2 != 0) {
            task = std::min(task - task % share + share, tasks) - 1 - task % share;
          }
          const int64_t unit = task / down % across * kTileUnits;
          Advance(args, step, first + task / down / across, Part::Of(rows_, down, task % down, 1),
                  {unit, std::min(kTileUnits, units_ - unit)}, sums_.In(args, slot));
        });
        std::swap(step.before, step.after);
      }
    }
    if (steps_ % 2 != 0) std::copy_n(spare_.In(args), state_size_, last);
    return {};
  }

 private:
  struct Step {
    int64_t index;
    const float* panels;
    float* before;  // h
    float* after;
    float* memory;  // An LSTM's c.
  };

  void Advance(const RunArgs& args, const Step& step, int64_t direction, Part rows, Part units,
               float* sums) const {
    const int gates = op_.gates();
    const int64_t time = op_.TimeOf(step.index, steps_, direction);
    const auto place = [&](int64_t row) { return (time * rows_ + row) * directions_ + direction; };
    const auto input = [&](int64_t row, int gate) {
      return FloatInput(args, kX) + (place(row) * gates + gate) * units_ + units.begin;
    };
    for (int i = 0; i < gates; ++i) {
      const int gate = step.index % 2 == 0 ? i : gates - 1 - i;
      const int64_t matrix = direction * gates + gate;
      RegisterEpilogue epilogue = kNoEpilogue;
      epilogue.bias = FloatInput(args, kBias) + matrix * units_ + units.begin;
      // A GRU resets its last sum before it adds the input.
      if (op_.cell != RecurrentCell::kGru || gate < 2) epilogue.residual = input(rows.begin, gate);
      epilogue.residual_stride = directions_ * gates * units_;
      if (op_.cell == RecurrentCell::kRelu) epilogue.low = 0;
      simd_.gemm({.rows = rows.size,
                  .columns = units.size,
                  .taps = 1,
                  .k_size = units_,
                  .a = step.before + (direction * rows_ + rows.begin) * units_,
                  .a_stride = units_,
                  .b = step.panels + matrix * weights_.floats_per_matrix() + units.begin * units_,
                  .packed_k = units_,
                  .c = sums + gate * units.size,
                  .c_stride = gates * units.size,
                  .epilogue = epilogue});
    }
    for (int64_t row = rows.begin; row < rows.begin + rows.size; ++row) {
      const int64_t state = (direction * rows_ + row) * units_ + units.begin;
      float* y = FloatOutput(args) + place(row) * units_ + units.begin;
      const bool rests =
          has_lengths_ && time >= static_cast<const int32_t*>(args.inputs[kLengths])[row];
      if (rests) {
        std::fill_n(y, units.size, 0.0f);
      } else {
        ApplyCell(sums + (row - rows.begin) * gates * units.size, input(row, gates - 1), step,
                  state, units.size, y);
      }
      std::copy_n(rests ? step.before + state : y, units.size, step.after + state);
    }
  }

  // `sums` has `count` for each gate, and is overwritten. `x` is the last gate's input.
  void ApplyCell(float* sums, const float* x, const Step& step, int64_t state, int64_t count,
                 float* y) const {
    using enum Opcode;
    const auto apply = [&](Opcode opcode, const float* a, const float* b, float* to,
                           int gates = 1) {
      simd_.float_loop(opcode)(a, b, nullptr, to, gates * count);
    };
    float* const candidate = sums + (op_.gates() - 1) * count;
    if (op_.cell == RecurrentCell::kRelu) {
      std::copy_n(sums, count, y);
    } else if (op_.cell == RecurrentCell::kTanh) {
      apply(kTanh, sums, nullptr, y);
    } else if (op_.cell == RecurrentCell::kGru) {
      apply(kSigmoid, sums, nullptr, sums, 2);
      apply(kMul, candidate, sums + count, candidate);
      apply(kAdd, candidate, x, candidate);
      apply(kTanh, candidate, nullptr, candidate);
      const float* before = step.before + state;
      for (int64_t i = 0; i < count; ++i) sums[count + i] = 1 - sums[i];
      apply(kMul, sums, before, y);
      apply(kMul, candidate, sums + count, candidate);
      apply(kAdd, y, candidate, y);
    } else {
      float* const memory = step.memory + state;
      apply(kSigmoid, sums, nullptr, sums, 3);
      apply(kTanh, candidate, nullptr, candidate);
      apply(kMul, candidate, sums, candidate);
      apply(kMul, memory, sums + 2 * count, memory);
      apply(kAdd, memory, candidate, memory);
      apply(kTanh, memory, nullptr, y);
      apply(kMul, y, sums + count, y);
    }
  }

  RecurrentOp op_;
  const Microkernels& simd_;
  PackedMatrices weights_;
  bool has_lengths_;
  int64_t steps_;
  int64_t rows_;
  int64_t directions_;
  int64_t units_;
  int64_t state_size_;
  Parallelism threads_;
  bool overflows_;
  Scratch<float> panels_;
  Scratch<float> spare_;
  Scratch<float> sums_;
};

}  // namespace

Prepared PrepareRecurrent(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  for (const int input : {kX, kBias, kInitial}) RequireDense(problem, input);
  if (problem.input_count() > kLengths) RequireDense(problem, kLengths, DType::kInt32);
  const TensorDesc& w =
      problem.IsConstant(kWeights) ? problem.input(kWeights) : RequireDense(problem, kWeights);
  RequireFloatOutput(problem);
  problem.RequireOutput(1, DType::kFloat32);
  const int64_t units = w.shape[2];
  TensorDesc matrices = TensorDesc::Dense(w.type, {w.elements() / (units * units), units, units});
  std::swap(matrices.strides[1], matrices.strides[2]);
  TIERCEL_ASSIGN(const PackedMatrices weights,
                 PackedMatrices::Prepare(problem, kWeights, matrices));
  return NewKernel<RecurrentKernel>(problem, problem, weights);
}

}  // namespace tiercel::cpu
