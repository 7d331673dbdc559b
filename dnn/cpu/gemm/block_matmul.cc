// BlockMatMul. All three algorithms read one packing, so a decoder holds its weights once.

#include <algorithm>

#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/block_panels.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/simd/integer_gemm.h"

namespace tiercel::cpu {
namespace {

// Decoding a weight for each row costs as much as decoding it once for three.
constexpr int64_t kMaxFewRows = 2;
// As in a float32 GEMM. A multiple of the codes in a word.
constexpr int64_t kDecodedK = 768;

class BlockGemm : public CpuKernel {
 public:
  BlockGemm(Problem& problem, const BlockPanels& weights, const FusedEpilogue& epilogue)
      : device_(CpuDevice::Of(problem)),
        weights_(weights),
        k_size_(problem.input(0).shape.back()),
        rows_(problem.input(0).elements() / k_size_),
        row_stride_(RequireMatrix(problem, 0)),
        epilogue_(epilogue),
        grid_({1, rows_, weights.columns, 1, k_size_},
              device_.ThreadsFor(device_.GemmCycles(
                  static_cast<double>(std::max<int64_t>(rows_, 4) * weights.columns) *
                  static_cast<double>(k_size_))),
              {kMaxBlockRows, PanelsAtOnce(), device_.simd().panel_width}) {}

  Status Run(const RunArgs& args) final {
    PrepareRows(args);
    ParallelFor(grid_.threads(), grid_.tasks(), [&](int64_t task, int slot) {
      const GemmGrid::Block block = grid_.BlockAt(task);
      float* c = FloatOutput(args) + block.rows.begin * weights_.columns + block.columns.begin;
      Multiply(args, block.rows, ColumnsOf(weights_, block.columns), c, slot);
      epilogue_.ApplyWhole(args, block.rows, block.columns, c, weights_.columns);
    });
    return {};
  }

 protected:
  virtual void PrepareRows(const RunArgs& /*args*/) const {}
  virtual void Multiply(const RunArgs& args, Part rows, const BlockPanels& b, float* c,
                        int slot) const = 0;

  const float* Row(const RunArgs& args, int64_t row) const {
    return FloatInput(args, 0) + row * row_stride_;
  }
  int64_t codes_per_word() const { return 32 / weights_.bits; }
  int64_t block_k() const { return weights_.words * codes_per_word(); }
  int64_t padded_k() const { return weights_.blocks * block_k(); }

  const CpuDevice& device_;
  BlockPanels weights_;
  int64_t k_size_;
  int64_t rows_;
  int64_t row_stride_;
  FusedEpilogue epilogue_;
  GemmGrid grid_;

 private:
  // Decoded, they take a quarter of the second-level cache. A few rows only stream past them.
  int64_t PanelsAtOnce() const {
    const int64_t floats = device_.cache_floats() * (rows_ <= kMaxFewRows ? 8 : 1) / 4;
    return floats / (std::min(k_size_, kDecodedK) * device_.simd().panel_width);
  }
};

class RoundedBlockGemm final : public BlockGemm {
 public:
  RoundedBlockGemm(Problem& problem, const BlockPanels& weights, const FusedEpilogue& epilogue)
      : BlockGemm(problem, weights, epilogue),
        runs_(padded_k() / kRoundedRun),
        rounded_(Reserve<RoundedRun>(rows_ * runs_)) {}

 private:
  void PrepareRows(const RunArgs& args) const override {
    const Parallelism threads = device_.ThreadsFor(static_cast<double>(rows_ * k_size_));
    ParallelRanges(threads, rows_, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t row = begin; row < end; ++row) {
        device_.integer_gemm().round_row(Row(args, row), k_size_, rounded_.In(args) + row * runs_,
                                         runs_);
      }
    });
  }

  void Multiply(const RunArgs& args, Part rows, const BlockPanels& b, float* c,
                int /*slot*/) const override {
    device_.integer_gemm().multiply_rounded(
        {rounded_.In(args) + rows.begin * runs_, rows.size, b, c, weights_.columns});
  }

  int64_t runs_;  // In a row.
  Scratch<RoundedRun> rounded_;
};

class FewRowsBlockGemm final : public BlockGemm {
 public:
  FewRowsBlockGemm(Problem& problem, const BlockPanels& weights, const FusedEpilogue& epilogue)
      : BlockGemm(problem, weights, epilogue),
        padded_(Reserve<float>(padded_k(), static_cast<int>(rows_))),
        block_sums_(Reserve<float>(weights.blocks, static_cast<int>(rows_))) {}

 private:
  void PrepareRows(const RunArgs& args) const override {
    for (int row = 0; row < rows_; ++row) {
      float* x = padded_.In(args, row);
      std::fill(std::copy_n(Row(args, row), k_size_, x), x + padded_k(), 0.0f);
      for (int64_t block = 0; block < weights_.blocks; ++block, x += block_k()) {
        block_sums_.In(args, row)[block] = device_.simd().fold_row(ReduceKind::kSum, x, block_k());
      }
    }
  }

  void Multiply(const RunArgs& args, Part rows, const BlockPanels& b, float* c,
                int /*slot*/) const override {
    for (auto row = static_cast<int>(rows.begin); row < rows.end(); ++row, c += weights_.columns) {
      device_.simd().multiply_row_by_blocks(padded_.In(args, row), block_sums_.In(args, row), b, c);
    }
  }

  Scratch<float> padded_;
  Scratch<float> block_sums_;
};

class DecodedBlockGemm final : public BlockGemm {
 public:
  DecodedBlockGemm(Problem& problem, const BlockPanels& weights, const FusedEpilogue& epilogue)
      : BlockGemm(problem, weights, epilogue),
        decoded_(Reserve<float>(std::min(padded_k(), kDecodedK) * grid_.max_columns(),
                                grid_.threads())) {}

 private:
  void Multiply(const RunArgs& args, Part rows, const BlockPanels& b, float* c,
                int slot) const override {
    for (int64_t k = 0; k < k_size_; k += kDecodedK) {
      const int64_t k_size = std::min(kDecodedK, k_size_ - k);
      const int64_t words = CeilDiv(k_size, codes_per_word());
      device_.simd().decode_blocks(b, k / codes_per_word(), words, decoded_.In(args, slot));
      device_.simd().gemm({.rows = rows.size,
                           .columns = b.columns,
                           .taps = 1,
                           .k_size = k_size,
                           .a = Row(args, rows.begin) + k,
                           .a_stride = row_stride_,
                           .b = decoded_.In(args, slot),
                           .packed_k = words * codes_per_word(),
                           .c = c,
                           .c_stride = weights_.columns,
                           .accumulate = k > 0,
                           .epilogue = kNoEpilogue});
    }
  }

  Scratch<float> decoded_;
};

template <class Gemm>
Prepared PrepareAs(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  TIERCEL_ASSIGN(const BlockPanels weights, PackBlocks(problem, 1, problem.op<BlockMatMulOp>()));
  return NewKernel<Gemm>(problem, problem, weights, *epilogue);
}

}  // namespace

Prepared PrepareRoundedBlockMatMul(Problem& problem) {
  const auto& op = problem.op<BlockMatMulOp>();
  if (!op.may_round_input) return Decline("an input that may not be rounded");
  if (op.block % kRoundedRun != 0) return Decline("a block size that is not a multiple of 32");
  return PrepareAs<RoundedBlockGemm>(problem);
}

Prepared PrepareFewRowsBlockMatMul(Problem& problem) {
  const TensorDesc& y = problem.output();
  if (y.elements() / y.shape.back() > kMaxFewRows) return Decline("more than 2 rows");
  return PrepareAs<FewRowsBlockGemm>(problem);
}

Prepared PrepareDecodedBlockMatMul(Problem& problem) {
  return PrepareAs<DecodedBlockGemm>(problem);
}

}  // namespace tiercel::cpu
