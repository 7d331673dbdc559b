#pragma once

#include <cstdint>

#include "dnn/cpu/epilogue/integer_epilogue.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/gemm/panels.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/integer_gemm.h"

namespace tiercel::cpu {

// GEMMs of 8-bit rows and packed int8 weights. A thread turns a block of rows into the words
// that the microkernel reads, and keeps them for as many blocks of columns as it gets.
class IntegerGemmKernel : public CpuKernel {
 public:
  Status Run(const RunArgs& args) override;

 protected:
  struct Place {
    int64_t matrix;  // Of weights.
    // Of the GEMM's first element within the step's output, seen as a matrix.
    int64_t row;
    int64_t column;
  };
  struct Rows {
    const uint8_t* first;
    int64_t stride;
  };

  IntegerGemmKernel(const Problem& problem, const GemmShape& shape, const PackedMatrices& weights,
                    const IntegerEpilogue& epilogue);

  virtual Place PlaceOf(int64_t batch) const = 0;
  // Those rows of `a`, where they lie or gathered into `scratch`, gathered_stride() apart.
  virtual Rows FindRows(const RunArgs& args, int64_t batch, Part rows, uint8_t* scratch) const = 0;

  const GemmShape& shape() const { return shape_; }
  int64_t gathered_stride() const { return words_ * gemm_.terms; }

 private:
  // What goes with a thread's words.
  struct Summary {
    const int32_t* words;
    int32_t offset;
    int64_t spills;
  };

  void MakeWords(const RunArgs& args, const GemmGrid::Block& block, int slot) const;
  const int8_t* PanelsOf(const void* weights, const GemmGrid::Block& block) const;
  void Multiply(const RunArgs& args, const void* weights, int64_t task, int slot) const;

  const IntegerGemm& gemm_;
  GemmShape shape_;
  PackedMatrices weights_;
  IntegerEpilogue epilogue_;
  bool signed_input_;
  int64_t k_size_;
  int64_t words_;         // In a row.
  int64_t column_bytes_;  // Of packed weights.
  GemmGrid grid_;
  int64_t rows_at_once_;
  int64_t capacity_;  // Of the accumulators, and of the epilogue's registers.
  Scratch<float> packed_;
  Scratch<uint8_t> gathered_;
  Scratch<int32_t> row_words_;
  Scratch<Spill> spills_;
  Scratch<Summary> summaries_;
  Scratch<int32_t> accumulators_;
  Scratch<std::byte> registers_;
};

}  // namespace tiercel::cpu
