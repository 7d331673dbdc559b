#include "dnn/cpu/gemm/block_panels.h"

#include <algorithm>
#include <cstring>

#include "dnn/cpu/runtime/cpu_device.h"

namespace tiercel::cpu {
namespace {

// Eight codes of 2 bits, each in a nibble.
uint32_t Widened(const uint8_t* codes) {
  uint32_t word = codes[0] | codes[1] << 16;
  word = (word | word << 4) & 0x0f0f0f0f;
  return (word | word << 2) & 0x33333333;
}

// Moves the first four nibbles to the low halves of the bytes, and the rest to the high halves.
uint32_t Dealt(uint32_t word) {
  const uint32_t bytes = (word ^ word >> 8) & 0x0000ff00;
  word ^= bytes | bytes << 8;
  const uint32_t nibbles = (word ^ word >> 4) & 0x00f000f0;
  return word ^ (nibbles | nibbles << 4);
}

void PackBlock(const uint8_t* from, int bits, int64_t words, int64_t column, int64_t width,
               uint8_t* block) {
  std::memcpy(block + 4 * column, from, 4);
  block[4 * width + column] = from[BlockMatMulOp::kZeroPointOffset];
  const uint8_t* codes = from + BlockMatMulOp::kCodesOffset;
  uint8_t* to = block + kBlockHeaderBytes * width + 4 * column;
  for (int64_t i = 0; i < words; ++i, to += 4 * width) {
    uint32_t word = 0;
    if (bits == 2) {
      word = Widened(codes + 2 * i);
    } else {
      std::memcpy(&word, codes + 4 * i, 4);
    }
    if (bits != 8) word = Dealt(word);
    std::memcpy(to, &word, 4);
  }
}

}  // namespace

Result<BlockPanels> PackBlocks(Problem& problem, int input, const BlockMatMulOp& op) {
  const CpuDevice& device = CpuDevice::Of(problem);
  const Dims& stack = problem.input(input).shape;
  const std::span shape = std::span(stack).last(3);
  const int bits = std::max(op.bits, 4);
  BlockPanels panels = {nullptr, shape[0], shape[1], int64_t{op.block} * bits / 32, bits};
  const int64_t width = device.simd().panel_width;
  const int64_t block_bytes = (kBlockHeaderBytes + 4 * panels.words) * width;
  const int64_t panel_bytes = panels.blocks * block_bytes;
  const int64_t each = CeilDiv(panels.columns, width);
  const int64_t count = (stack.size() > 3 ? stack[0] : 1) * each;
  const auto pack = [&](const Constant& weights, void* packed) {
    const auto* source = static_cast<const uint8_t*>(weights.data);
    const int threads = device.ThreadsFor(static_cast<double>(count * panel_bytes));
    ParallelFor(threads, count, [&](int64_t index, int /*slot*/) {
      uint8_t* panel = static_cast<uint8_t*>(packed) + index * panel_bytes;
      const int64_t used = std::min(width, panels.columns - index % each * width);
      if (used < width) std::memset(panel, 0, panel_bytes);
      const int64_t first = index / each * panels.columns + index % each * width;
      const uint8_t* from = source + first * panels.blocks * op.BlockBytes();
      for (int64_t column = 0; column < used; ++column) {
        for (int64_t block = 0; block < panels.blocks; ++block, from += op.BlockBytes()) {
          PackBlock(from, op.bits, panels.words, column, width, panel + block * block_bytes);
        }
      }
    });
    return Status();
  };
  TIERCEL_ASSIGN(
      const void* packed,
      problem.Pack(input, {"cpu.block_panels", {op.bits, op.block, panels.blocks, panels.columns}},
                   SaturatedSize(count * panel_bytes), pack));
  panels.first = static_cast<const uint8_t*>(packed);
  return panels;
}

}  // namespace tiercel::cpu
