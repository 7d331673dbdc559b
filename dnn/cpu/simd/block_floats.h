#pragma once

#include "dnn/cpu/simd/block_weights.h"
#include "dnn/cpu/simd/gemm.h"

// Block-quantized weights in float32 arithmetic.

namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kWordBytes = kPanelWidth * sizeof(uint32_t);

TIERCEL_SIMD_INLINE Vec LoadBits(const uint8_t* from, int vector) {
  return Load(reinterpret_cast<const float*>(from) + vector * kLanes);
}

TIERCEL_SIMD_INLINE Vec LoadZeroPoints(const uint8_t* block, int vector) {
  return IntegersToFloats(LoadBytes(block + kWordBytes + vector * kLanes));
}

// Code `i` of each lane's word.
template <int kBits>
TIERCEL_SIMD_INLINE Vec CodeOf(Vec words, int i) {
  return IntegersToFloats(BitField(words, i % 4 * 8 + i / 4 * 4, kBits));
}

// The zero points leave the inner loop: a block adds scale * (x . codes - zero point * sum of x).
template <int kBits>
TIERCEL_SIMD_INLINE void AddBlock(const float* x, float x_sum, const uint8_t* block, int64_t words,
                                  float* totals) {
  constexpr int kCodes = 32 / kBits;
  constexpr int kChains = 2;  // Of accumulators for each vector, to cover the FMA's latency.
  Vec acc[kPanelVectors][kChains];
  TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    acc[v][0] = LoadZeroPoints(block, v) * Splat(-x_sum);
    acc[v][1] = Splat(0);
  }
  const uint8_t* b = block + kBlockHeaderBytes * kPanelWidth;
  for (; words > 0; --words, b += kWordBytes, x += kCodes) {
    TIERCEL_UNROLL for (int i = 0; i < kCodes; ++i) {
      TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        AddProduct(acc[v][i % kChains], Splat(x[i]), CodeOf<kBits>(LoadBits(b, v), i));
      }
    }
  }
  TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    float* total = totals + v * kLanes;
    Store(MulAdd(acc[v][0] + acc[v][1], LoadBits(block, v), Load(total)), total);
  }
}

template <int kBits>
void MultiplyRowBy(const float* x, const float* block_sums, const BlockPanels& panels, float* y) {
  const int64_t block_bytes = kBlockHeaderBytes * kPanelWidth + panels.words * kWordBytes;
  const int64_t panel_bytes = panels.blocks * block_bytes;
  const int64_t count = (panels.columns + kPanelWidth - 1) / kPanelWidth;
  const int64_t apart = (count + kBlockStreams - 1) / kBlockStreams;
  for (int64_t first = 0; first < apart; ++first) {
    const int64_t streams = (count - first + apart - 1) / apart;
    alignas(64) float totals[kBlockStreams][kPanelWidth] = {};
    for (int64_t block = 0; block < panels.blocks; ++block) {
      const uint8_t* b = panels.first + first * panel_bytes + block * block_bytes;
      for (int64_t s = 0; s < streams; ++s) {
        AddBlock<kBits>(x + block * panels.words * (32 / kBits), block_sums[block],
                        b + s * apart * panel_bytes, panels.words, totals[s]);
      }
    }
    for (int64_t s = 0; s < streams; ++s) {
      const int64_t column = (first + s * apart) * kPanelWidth;
      const int64_t left = panels.columns - column;
      CopyRows(totals[s], 0, y + column, 0, 1, left < kPanelWidth ? left : kPanelWidth);
    }
  }
}

inline void MultiplyRowByBlocks(const float* x, const float* block_sums, const BlockPanels& panels,
                                float* y) {
  (panels.bits == 4 ? MultiplyRowBy<4> : MultiplyRowBy<8>)(x, block_sums, panels, y);
}

template <int kBits>
void DecodeBlocksOf(const BlockPanels& shared, int64_t first_word, int64_t words, float* to) {
  constexpr int kCodes = 32 / kBits;
  const BlockPanels panels = shared;  // A copy, which the stores cannot alias.
  const int64_t block_bytes = kBlockHeaderBytes * kPanelWidth + panels.words * kWordBytes;
  const uint8_t* panel = panels.first + first_word / panels.words * block_bytes;
  for (int64_t left = panels.columns; left > 0; left -= kPanelWidth) {
    const int vectors = left < kPanelWidth ? (left + kLanes - 1) / kLanes : kPanelVectors;
    const uint8_t* block = panel;
    int64_t word = first_word % panels.words;
    for (int64_t done = 0; done < words; ++done, to += kCodes * vectors * kLanes) {
      const uint8_t* b = block + kBlockHeaderBytes * kPanelWidth + word * kWordBytes;
      for (int v = 0; v < vectors; ++v) {
        const Vec codes = LoadBits(b, v);
        const Vec zero = LoadZeroPoints(block, v);
        const Vec scale = LoadBits(block, v);
        TIERCEL_UNROLL for (int i = 0; i < kCodes; ++i) {
          Store((CodeOf<kBits>(codes, i) - zero) * scale, to + (i * vectors + v) * kLanes);
        }
      }
      if (++word < panels.words) continue;
      word = 0;
      block += block_bytes;
    }
    panel += panels.blocks * block_bytes;
  }
}

inline void DecodeBlocks(const BlockPanels& panels, int64_t first_word, int64_t words, float* to) {
  (panels.bits == 4 ? DecodeBlocksOf<4> : DecodeBlocksOf<8>)(panels, first_word, words, to);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
