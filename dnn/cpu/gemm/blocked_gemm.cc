#include "dnn/cpu/gemm/blocked_gemm.h"

#include <algorithm>
#include <utility>

#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

// A strip of six rows with this K takes about half of a 32 KB first-level cache.
constexpr int64_t kMaxBlockK = 768;
// With fewer rounded rows than this, a block's weights arrive more slowly than they are used.
constexpr int64_t kMinRoundedRows = 54;

GemmShape InWords(GemmShape shape, const FloatGemm& float_gemm) {
  if (!float_gemm.rounds()) return shape;
  shape.k_size = float_gemm.Words(std::exchange(shape.taps, 1) * shape.k_size);
  return shape;
}

// Those rows of the weights. The first start from the bias, and the last get the rest of the
// epilogue.
GemmArgs WithDepths(GemmArgs gemm, Part depths) {
  gemm.b_row = depths.begin;
  gemm.accumulate = depths.begin > 0;
  if (depths.end() != gemm.packed_k) {
    const float* bias = gemm.epilogue.bias;
    gemm.epilogue = kNoEpilogue;
    gemm.epilogue.bias = bias;
  }
  return gemm;
}

}  // namespace

BlockedGemm::BlockedGemm(const CpuDevice& device, const FloatGemm& float_gemm,
                         const GemmShape& shape, const FusedEpilogue& epilogue)
    : float_gemm_(float_gemm),
      shape_(shape),
      words_(InWords(shape, float_gemm)),
      epilogue_(epilogue),
      taps_at_once_(Part::MaxSize(
          words_.taps, CeilDiv(words_.taps, std::max<int64_t>(kMaxBlockK / words_.k_size, 1)))),
      parts_per_tap_(CeilDiv(words_.k_size, kMaxBlockK)),
      grid_(CutIntoBlocks(device)) {}

int64_t BlockedGemm::copy_floats() const {
  return float_gemm_.slices() ? SlicedMatrix::RowFloats(max_rows())
                              : float_gemm_.RoundedWords(max_rows(), shape_.taps * shape_.k_size);
}

SlicedMatrix BlockedGemm::Sliced() const {
  return float_gemm_.Sliced(shape_.taps * shape_.k_size, shape_.columns);
}

GemmGrid BlockedGemm::CutIntoBlocks(const CpuDevice& device) const {
  // A few rows take as long as a whole strip, since their weights must still be read.
  const double rows = static_cast<double>(shape_.count * std::max<int64_t>(shape_.rows, 6));
  const int threads = device.ThreadsFor(device.GemmCycles(
      rows *
      static_cast<double>(float_gemm_.PackedWords(shape_.taps * shape_.k_size, shape_.columns))));
  if (float_gemm_.slices()) return {shape_, threads, Sliced().BlockLimits(device, shape_.rows)};
  // A block of weights takes a quarter of the second-level cache, and so does the next. One row
  // uses no weight twice.
  const int64_t k_size = taps_at_once_ * Part::MaxSize(words_.k_size, parts_per_tap_);
  const int panel_width = float_gemm_.panel_width();
  const int64_t panels =
      device.cache_floats() * (shape_.rows == 1 ? 32 : 1) / 4 / (k_size * panel_width);
  // Rounded rows are kept for all blocks of columns, in another third of it.
  const int64_t rounded_rows =
      std::clamp(device.cache_floats() / 3 / words_.k_size, kMinRoundedRows, kMaxBlockRows);
  return {
      shape_, threads, {float_gemm_.rounds() ? rounded_rows : kMaxBlockRows, panels, panel_width}};
}

void BlockedGemm::Run(const RunArgs& args, const Scratch<float>& copies, FindPlace place,
                      FindRows find_rows) const {
  const int64_t slices = float_gemm_.slices() ? Sliced().slices() : 1;
  for (int64_t slice = 0; slice < slices; ++slice) RunSlice(slice, args, copies, place, find_rows);
}

void BlockedGemm::RunSlice(int64_t slice, const RunArgs& args, const Scratch<float>& copies,
                           FindPlace place, FindRows find_rows) const {
  const int64_t tasks = grid_.tasks();
  const int64_t k_size = words_.taps * words_.k_size;
  ScratchContents held_rows(grid_.threads());
  ParallelFor(grid_.threads(), tasks, [&](int64_t task, int slot) {
    const GemmGrid::Block block = grid_.BlockAt(task);
    const GemmPlace at = place(block.batch);
    const Part rows = {at.row + block.rows.begin, block.rows.size};
    const Part columns = {at.column + block.columns.begin, block.columns.size};
    GemmArgs gemm = {
        .rows = rows.size,
        .columns = columns.size,
        .taps = shape_.taps,
        .k_size = shape_.k_size,
        .b = at.panels + block.columns.begin * k_size,
        .packed_k = k_size,
        .c = FloatOutput(args) + rows.begin * epilogue_.output_stride() + columns.begin,
        .c_stride = epilogue_.output_stride(),
        .epilogue = epilogue_.InRegisters(args, rows.begin, columns.begin)};
    const GemmGrid::Block next = grid_.BlockAt((task + 1) % tasks);
    const float* next_weights = place(next.batch).panels + next.columns.begin * k_size;
    if (next_weights != gemm.b) gemm.prefetch = next_weights;

    const int64_t key = block.batch * shape_.rows + block.rows.begin;
    const bool held =
        (float_gemm_.rounds() || float_gemm_.slices()) && held_rows.Replace(slot, key) == key;
    float* copy = copies.In(args, slot);
    if (!held) find_rows(block.batch, block.rows, slot, gemm);
    if (float_gemm_.slices()) {
      const SlicedMatrix sliced = Sliced();
      if (!held) sliced.ScaleRows(gemm, slice, at.panels, copy);
      const Part depths = sliced.Depths(slice);
      GemmArgs part = WithDepths(gemm, depths);
      part.k_size = depths.size;
      if (part.prefetch != nullptr) part.prefetch += depths.begin * kSlicePanelWidth;
      sliced.Multiply(part, slice, at.panels, block.columns.begin, copy);
      if (depths.end() != k_size) return;
    } else {
      held ? float_gemm_.UseRounded(gemm, copy) : float_gemm_.Round(gemm, copy);
      Multiply(gemm);
    }
    epilogue_.Complete(args, rows, columns, gemm.c, epilogue_.output_stride());
  });
}

void BlockedGemm::Multiply(const GemmArgs& whole) const {
  int64_t done = 0;
  for (int64_t tap = 0; tap < whole.taps; tap += taps_at_once_) {
    const int64_t taps = std::min(taps_at_once_, whole.taps - tap);
    for (int64_t index = 0; index < parts_per_tap_; ++index) {
      if (done > 0 && Interrupted(whole.rows * whole.columns)) return;
      const Part k_size = Part::Of(whole.k_size, parts_per_tap_, index);
      GemmArgs part = WithDepths(whole, {done, taps * k_size.size});
      done += taps * k_size.size;
      part.taps = taps;
      part.k_size = k_size.size;
      part.a_offset += k_size.begin;
      if (part.a_table != nullptr) part.a_table += tap;
      if (done != whole.packed_k) part.prefetch = whole.b + done * float_gemm_.panel_width();
      float_gemm_.Multiply(part);
    }
  }
}

}  // namespace tiercel::cpu
