// BlockGather. It reads the panels that BlockMatMul does, so a tied table is held once.

#include <algorithm>
#include <cstring>

#include "dnn/core/elements.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/block_panels.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

constexpr double kCyclesPerElement = 8;

class BlockGatherKernel final : public Kernel {
 public:
  BlockGatherKernel(const Problem& problem, const BlockPanels& weights)
      : weights_(weights),
        width_(CpuDevice::Of(problem).simd().panel_width),
        index_type_(problem.input(1).type),
        count_(problem.input(1).elements()),
        k_size_(problem.output().shape.back()),
        threads_(CpuDevice::Of(problem).ThreadsFor(kCyclesPerElement *
                                                   static_cast<double>(count_ * k_size_))) {}

  Status Run(const RunArgs& args) override {
    const int64_t columns = weights_.columns;
    return ParallelTry(threads_, count_, [&](int64_t i, int /*slot*/) -> Status {
      const int64_t index = LoadScalar(args.inputs[1], index_type_, i).integer;
      if (index < -columns || index >= columns) return IndexOutOfRange(index, columns);
      Decode(index < 0 ? index + columns : index, FloatOutput(args) + i * k_size_);
      return {};
    });
  }

 private:
  void Decode(int64_t column, float* y) const {
    const int64_t lane = column % width_;
    const uint8_t* block = ColumnsOf(weights_, {column - lane, 1}).first;
    for (int64_t b = 0; b < weights_.blocks; ++b) {
      float scale = 0;
      std::memcpy(&scale, block + 4 * lane, sizeof(scale));
      const int zero = block[4 * width_ + lane];
      block += kBlockHeaderBytes * width_;
      for (int64_t word = 0; word < weights_.words; ++word, block += 4 * width_) {
        for (int i = 0; i < 32 / weights_.bits; ++i) {
          const int byte = block[4 * lane + i % 4];
          const int code = weights_.bits == 8 ? byte : byte >> i / 4 * 4 & 0xf;
          *y++ = static_cast<float>(code - zero) * scale;
        }
      }
    }
  }

  BlockPanels weights_;
  int64_t width_;
  DType index_type_;
  int64_t count_;
  int64_t k_size_;
  int threads_;
};

}  // namespace

Prepared PrepareBlockGather(Problem& problem) {
  if (!problem.IsConstant(0)) return Decline("weights that are not constant");
  if (problem.input(0).elements() == 0) return Decline(kEmptyInput);
  RequireDense(problem, 1, problem.input(1).type);
  RequireFloatOutput(problem);
  TIERCEL_ASSIGN(const BlockPanels weights,
                 PackBlocks(problem, 0, problem.op<BlockGatherOp>().Blocks()));
  return problem.NewKernel<BlockGatherKernel>(problem, weights);
}

}  // namespace tiercel::cpu
