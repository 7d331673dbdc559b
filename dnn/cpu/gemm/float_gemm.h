#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cpu/gemm/sliced_matrix.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/pair_gemm.h"

namespace tiercel::cpu {

// Packs and multiplies the operands of a step's float GEMMs. Tensors and totals are float32
// under every precision, but bf16 and fp16 round the operands to 16 bits and pack them in pairs.
// Sizes count 32-bit words, each of which holds one float or one such pair.
class FloatGemm {
 public:
  FloatGemm() = default;
  static FloatGemm InFloat32(const Problem& problem);
  static FloatGemm InPrecisionOf(const Problem& problem);
  // Likewise, but in float32 if sums would be rounded too, which Softmax would magnify.
  static FloatGemm ForAttention(const Problem& problem);
  // As InPrecisionOf, but for Winograd's inner product if that is the faster on input 1, as
  // matrices of that size. Only BlockedGemm can run the result.
  static FloatGemm Fastest(const Problem& problem, int64_t k_size, int64_t columns);

  const Microkernels& simd() const { return *simd_; }
  bool slices() const { return kCanSlice && inner_product_ != nullptr; }
  // Only if this slices.
  SlicedMatrix Sliced(int64_t k_size, int64_t columns) const {
    return {*inner_product_, k_size, columns};
  }
  int panel_width() const { return slices() ? kSlicePanelWidth : simd_->panel_width; }
  bool rounds() const { return pairs_ != nullptr; }
  int speedup() const { return rounds() ? pairs_->speedup : 1; }
  int64_t Words(int64_t k_size) const { return rounds() ? CeilDiv<int64_t>(k_size, 2) : k_size; }
  int64_t PackedWords(int64_t k_size, int64_t columns) const {
    if (slices()) return Sliced(k_size, columns).floats();
    return Words(k_size) * RoundUp<int64_t>(columns, simd_->lanes);
  }
  // The scratch that Round needs.
  int64_t RoundedWords(int64_t rows, int64_t k_size) const {
    return rounds() ? rows * Words(k_size) : 0;
  }

  // Packs those columns of a [K, any] matrix, of any float type but float64, into the panels
  // that GemmArgs describes. They begin on a panel, and end on one or with the matrix. `packed`
  // addresses the whole matrix's panels.
  void Pack(const Source& matrix, int64_t k_size, Part columns, float* packed) const;
  // Likewise for some of their rows, from an even one on. `block` begins with the first of each.
  void PackBlock(const Source& block, int64_t k_size, Part rows, Part columns, float* packed) const;
  // If this rounds: puts the float32 rows of `gemm` into `words`, and makes it describe those.
  void Round(GemmArgs& gemm, float* words) const;
  // Only makes `gemm` describe `words`, which must still hold the same rows from Round.
  void UseRounded(GemmArgs& gemm, const float* words) const;
  void Multiply(const GemmArgs& gemm) const { (rounds() ? pairs_->multiply : simd_->gemm)(gemm); }

 private:
  // Other processors' builds are smaller without the code.
#ifdef __x86_64__
  static constexpr bool kCanSlice = true;
#else
  static constexpr bool kCanSlice = false;
#endif

  void PackPairs(const Source& block, int64_t rows, int64_t columns, float* words) const;

  const Microkernels* simd_ = nullptr;
  const PairGemm* pairs_ = nullptr;
  const InnerProductKernels* inner_product_ = nullptr;
};

}  // namespace tiercel::cpu
