#pragma once

#include "dnn/cpu/simd/block_weights.h"
#include "dnn/cpu/simd/gemm.h"

// Block-quantised weights in float32 arithmetic.

namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kWordBytes = kPanelWidth * sizeof(uint32_t);

TIERCEL_SIMD_INLINE Vec LoadBits(const uint8_t* from, int vector) {
  return Load(reinterpret_cast<const float*>(from) + vector * kLanes);
}

TIERCEL_SIMD_INLINE Vec LoadZeroPoints(const uint8_t* block, int vector) {
  return IntegersToFloats(LoadBytes(block + kWordBytes + vector * kLanes));
}

// The zero points leave the inner loop: a block adds scale * (x . codes - zero point * sum of x).
template <int kBits>
void MultiplyRowBy(const float* x, const float* block_sums, const BlockPanels& panels, float* y) {
  constexpr int kCodes = 32 / kBits;
  constexpr int kChains = 2;  // Of sums for each vector, to cover the FMA's latency.
  const uint8_t* b = panels.first;
  for (int64_t column = 0; column < panels.columns; column += kPanelWidth) {
    Vec totals[kPanelVectors];
    TIERCEL_UNROLL for (Vec& total : totals) total = Splat(0);
    const float* a = x;
    for (int64_t block = 0; block < panels.blocks; ++block) {
      const uint8_t* header = b;
      b += kBlockHeaderBytes * kPanelWidth;
      __builtin_prefetch(header + kBlockPrefetchBytes);
      Vec sums[kPanelVectors][kChains];
      TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        sums[v][0] = LoadZeroPoints(header, v) * Splat(-block_sums[block]);
        sums[v][1] = Splat(0);
      }
      for (int64_t word = 0; word < panels.words; ++word, b += kWordBytes, a += kCodes) {
        __builtin_prefetch(b + kBlockPrefetchBytes);
        TIERCEL_UNROLL for (int i = 0; i < kCodes; ++i) {
          TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
            const Vec codes = IntegersToFloats(BitField(LoadBits(b, v), i * kBits, kBits));
            sums[v][i % kChains] = MulAdd(Splat(a[i]), codes, sums[v][i % kChains]);
          }
        }
      }
      TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        totals[v] = MulAdd(sums[v][0] + sums[v][1], LoadBits(header, v), totals[v]);
      }
    }
    float row[kPanelWidth];
    TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) Store(totals[v], row + v * kLanes);
    const int64_t left = panels.columns - column;
    CopyRows(row, 0, y + column, 0, 1, left < kPanelWidth ? left : kPanelWidth);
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
      __builtin_prefetch(b + kBlockPrefetchBytes);
      for (int v = 0; v < vectors; ++v) {
        const Vec codes = LoadBits(b, v);
        const Vec zero = LoadZeroPoints(block, v);
        const Vec scale = LoadBits(block, v);
        TIERCEL_UNROLL for (int i = 0; i < kCodes; ++i) {
          Store((IntegersToFloats(BitField(codes, i * kBits, kBits)) - zero) * scale,
                to + (i * vectors + v) * kLanes);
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
