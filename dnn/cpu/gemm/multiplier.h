#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/pair_gemm.h"

namespace tiercel::cpu {

// The arithmetic of a step's float products. Tensors and sums are float32 under every precision; a
// lowered one rounds the factors to pairs of 16 bits. Sizes count words: floats, or such pairs.
class Multiplier {
 public:
  Multiplier() = default;
  static Multiplier InFloat32(const Problem& problem);
  static Multiplier InPrecisionOf(const Problem& problem);

  const Microkernels& simd() const { return *simd_; }
  bool rounds() const { return pairs_ != nullptr; }
  int speedup() const { return rounds() ? pairs_->speedup : 1; }
  int64_t Words(int64_t depth) const { return rounds() ? CeilDiv<int64_t>(depth, 2) : depth; }
  int64_t PackedWords(int64_t depth, int64_t columns) const {
    return Words(depth) * RoundUp<int64_t>(columns, simd_->lanes);
  }
  // The scratch that Round needs.
  int64_t RoundedWords(int64_t rows, int64_t depth) const {
    return rounds() ? rows * Words(depth) : 0;
  }

  // Packs those columns of a [depth, any] matrix, of any float type but float64, into the panels
  // that GemmArgs describes. They begin on a panel, and end on one or with the matrix. `packed`
  // addresses the whole matrix's panels.
  void Pack(const Source& matrix, int64_t depth, Part columns, float* packed) const;
  // Likewise for some of their rows, from an even one on. `block` begins with the first of each.
  void PackBlock(const Source& block, int64_t depth, Part rows, Part columns, float* packed) const;
  // If this rounds: puts the float32 rows of `gemm` into `words`, and makes it describe those.
  void Round(GemmArgs& gemm, float* words) const;
  // The latter alone, when `words` still holds the same rows.
  void UseRounded(GemmArgs& gemm, const float* words) const;
  void Multiply(const GemmArgs& gemm) const { (rounds() ? pairs_->multiply : simd_->gemm)(gemm); }

 private:
  void PackPairs(const Source& block, int64_t rows, int64_t columns, float* words) const;

  const Microkernels* simd_ = nullptr;
  const PairGemm* pairs_ = nullptr;
};

}  // namespace tiercel::cpu
