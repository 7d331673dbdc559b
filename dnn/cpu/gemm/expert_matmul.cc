// ExpertMatMul. The rows are sorted by expert, so each chosen expert's weights are read once for a
// block of rows, and the others' are not read at all.

#include <algorithm>

#include "dnn/core/elements.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/block_panels.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/gemm/panels.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/simd/integer_gemm.h"

namespace tiercel::cpu {
namespace {

// A multiple of every panel width. One row of a small expert then still gives each thread a task.
constexpr int64_t kBlockColumns = 128;

// A "pair" is a row and one of its choices, numbered as in the output.
class ExpertGemm : public CpuKernel {
 public:
  explicit ExpertGemm(const Problem& problem)
      : device_(CpuDevice::Of(problem)),
        choice_type_(problem.input(2).type),
        experts_(problem.input(1).shape[0]),
        pairs_(problem.input(2).elements()),
        pairs_per_row_(problem.input(2).shape[1] / problem.input(0).shape[1]),
        k_size_(problem.input(0).shape[2]),
        columns_(problem.output().shape[2]),
        threads_(device_.ThreadsFor(device_.GemmCycles(
            static_cast<double>(std::max<int64_t>(pairs_, 6) * k_size_ * columns_)))),
        ends_(Reserve<int64_t>(experts_ + 1)),
        order_(Reserve<int64_t>(pairs_)),
        blocks_(Reserve<Block>(experts_ + pairs_ / kMaxBlockRows)),
        products_(Reserve<float>(kMaxBlockRows * kBlockColumns, threads_)) {}

  Status Run(const RunArgs& args) final {
    TIERCEL_ASSIGN(const int64_t blocks, Sort(args));
    const int64_t* order = order_.In(args);
    ParallelRanges(threads_, pairs_, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t place = begin; place < end; ++place) {
        TakeRow(args, FloatInput(args, 0) + order[place] / pairs_per_row_ * k_size_, place);
      }
    });
    const int64_t parts = CeilDiv(columns_, kBlockColumns);
    ParallelFor(threads_, blocks * parts, [&](int64_t task, int slot) {
      const Block& block = blocks_.In(args)[task / parts];
      const int64_t first = task % parts * kBlockColumns;
      const Part columns = {first, std::min(kBlockColumns, columns_ - first)};
      float* products = products_.In(args, slot);
      Multiply(args, block, columns, products);
      for (int64_t r = 0; r < block.places.size; ++r) {
        std::copy_n(products + r * kBlockColumns, columns.size,
                    FloatOutput(args) + order[block.places.begin + r] * columns_ + first);
      }
    });
    return {};
  }

 protected:
  struct Block {
    int64_t expert;
    Part places;  // In the sorted order.
  };

  virtual void TakeRow(const RunArgs& args, const float* row, int64_t place) const = 0;
  // The rows of `c` are kBlockColumns apart.
  virtual void Multiply(const RunArgs& args, const Block& block, Part columns, float* c) const = 0;

  const CpuDevice& device_;
  DType choice_type_;
  int64_t experts_;
  int64_t pairs_;
  int64_t pairs_per_row_;
  int64_t k_size_;
  int64_t columns_;

 private:
  // Gives the number of blocks.
  Result<int64_t> Sort(const RunArgs& args) const {
    const auto choice = [&](int64_t i) {
      return LoadScalar(args.inputs[2], choice_type_, i).integer;
    };
    int64_t* next = ends_.In(args);
    std::fill_n(next, experts_ + 1, 0);
    for (int64_t pair = 0; pair < pairs_; ++pair) {
      const int64_t expert = choice(pair);
      if (expert < 0 || expert >= experts_) return IndexOutOfRange(expert, experts_);
      ++next[expert + 1];
    }
    int64_t blocks = 0;
    for (int64_t expert = 0; expert < experts_; ++expert) {
      const int64_t end = next[expert + 1] += next[expert];
      for (int64_t place = next[expert]; place < end; place += kMaxBlockRows) {
        blocks_.In(args)[blocks++] = {expert, {place, std::min(kMaxBlockRows, end - place)}};
      }
    }
    for (int64_t pair = 0; pair < pairs_; ++pair) order_.In(args)[next[choice(pair)]++] = pair;
    return blocks;
  }

  Parallelism threads_;
  Scratch<int64_t> ends_;
  Scratch<int64_t> order_;
  Scratch<Block> blocks_;
  Scratch<float> products_;
};

class FloatExpertGemm final : public ExpertGemm {
 public:
  FloatExpertGemm(const Problem& problem, const PackedMatrices& weights)
      : ExpertGemm(problem),
        panels_(weights.Get({}, nullptr)),
        floats_per_expert_(weights.floats_per_matrix()),
        rows_(Reserve<const float*>(pairs_)) {}

 private:
  void TakeRow(const RunArgs& args, const float* row, int64_t place) const override {
    rows_.In(args)[place] = row;
  }

  void Multiply(const RunArgs& args, const Block& block, Part columns, float* c) const override {
    device_.simd().gemm({.rows = block.places.size,
                         .columns = columns.size,
                         .taps = 1,
                         .k_size = k_size_,
                         .a_table = rows_.In(args) + block.places.begin,
                         .a_stride = 1,
                         .b = panels_ + block.expert * floats_per_expert_ + columns.begin * k_size_,
                         .packed_k = k_size_,
                         .c = c,
                         .c_stride = kBlockColumns,
                         .epilogue = kNoEpilogue});
  }

  const float* panels_;
  int64_t floats_per_expert_;
  Scratch<const float*> rows_;
};

class RoundedExpertGemm final : public ExpertGemm {
 public:
  RoundedExpertGemm(const Problem& problem, const BlockPanels& weights)
      : ExpertGemm(problem),
        weights_(weights),
        runs_(weights.blocks * problem.op<ExpertMatMulOp>().block / kRoundedRun),
        rounded_(Reserve<RoundedRun>(pairs_ * runs_)) {}

 private:
  void TakeRow(const RunArgs& args, const float* row, int64_t place) const override {
    device_.integer_gemm().round_row(row, k_size_, rounded_.In(args) + place * runs_, runs_);
  }

  void Multiply(const RunArgs& args, const Block& block, Part columns, float* c) const override {
    columns.begin += block.expert * RoundUp<int64_t>(columns_, device_.simd().panel_width);
    device_.integer_gemm().multiply_rounded({rounded_.In(args) + block.places.begin * runs_,
                                             block.places.size, ColumnsOf(weights_, columns), c,
                                             kBlockColumns});
  }

  BlockPanels weights_;
  int64_t runs_;  // In a row.
  Scratch<RoundedRun> rounded_;
};

}  // namespace

Prepared PrepareExpertMatMul(Problem& problem) {
  const auto& op = problem.op<ExpertMatMulOp>();
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  if (op.has_blocks() && (!op.may_round_input || op.block % kRoundedRun != 0))
    return Decline("an input that may not be rounded, or blocks that are not a multiple of 32");
  RequireDense(problem, 0);
  RequireDense(problem, 2, problem.input(2).type);
  RequireFloatOutput(problem);
  if (op.has_blocks()) {
    TIERCEL_ASSIGN(const BlockPanels weights, PackBlocks(problem, 1, op.Blocks()));
    return NewKernel<RoundedExpertGemm>(problem, problem, weights);
  }
  TIERCEL_ASSIGN(const PackedMatrices weights,
                 PackedMatrices::Prepare(problem, 1, problem.input(1)));
  return NewKernel<FloatExpertGemm>(problem, problem, weights);
}

}  // namespace tiercel::cpu
