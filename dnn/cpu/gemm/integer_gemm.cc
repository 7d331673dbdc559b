#include "dnn/cpu/gemm/integer_gemm.h"

#include <algorithm>

#include "dnn/cpu/gemm/integer_panels.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kGatheredBytes = 4 << 10;
constexpr int64_t kMinBlockRows = 24;

int64_t RowsToGather(int64_t k_size) { return CeilDiv(kGatheredBytes, k_size); }

// From a sample of a block, a base that leaves few spills: 64 below the mean, so that pairs have
// room to grow, or else just low enough for nearly all terms.
uint8_t ChooseBase(const uint8_t* bytes, int64_t stride, int64_t rows, int64_t count, bool flip) {
  constexpr int kSamples = 32;
  int sum = 0;
  int least = UINT8_MAX;
  int second_least = UINT8_MAX;
  for (int i = 0; i < kSamples; ++i) {
    const int64_t column = count * (i * 13 % kSamples) / kSamples;
    const int term = bytes[rows * i / kSamples * stride + column] ^ (flip ? 0x80 : 0);
    sum += term;
    second_least = std::min(second_least, std::max(least, term));
    least = std::min(least, term);
  }
  return std::clamp(std::min(sum / kSamples - 64, second_least - 16), 0, 128);
}

GemmGrid CutIntoBlocks(const CpuDevice& device, const GemmShape& shape, int64_t words,
                       int64_t column_bytes, int64_t accumulators_at_once) {
  const IntegerGemm& gemm = device.integer_gemm();
  const auto accumulators = static_cast<double>(shape.count * std::max<int64_t>(shape.rows, 6) *
                                                RoundUp<int64_t>(shape.columns, gemm.lanes));
  // An output's epilogue takes about a cycle.
  const int threads = device.ThreadsFor(
      device.GemmCycles(accumulators * static_cast<double>(words)) + accumulators);
  // A block's words take a third of the second-level cache, and its weights an eighth.
  const int64_t cache_bytes = device.cache_floats() * static_cast<int64_t>(sizeof(float));
  const int64_t columns =
      std::min(cache_bytes / 8 / column_bytes, accumulators_at_once / (2 * kIntegerRowUnit));
  return {shape,
          threads,
          {.rows = std::clamp(device.cache_floats() / 3 / words, kMinBlockRows, kMaxBlockRows),
           .panels = columns / gemm.panel_width,
           .panel_width = gemm.panel_width}};
}

}  // namespace

IntegerGemmKernel::IntegerGemmKernel(const Problem& problem, const GemmShape& shape,
                                     const PackedMatrices& weights, const IntegerEpilogue& epilogue)
    : gemm_(CpuDevice::Of(problem).integer_gemm()),
      shape_(shape),
      weights_(weights),
      epilogue_(epilogue),
      signed_input_(problem.input(0).type == DType::kInt8),
      k_size_(shape.taps * shape.k_size),
      words_(CeilDiv<int64_t>(k_size_, gemm_.terms)),
      column_bytes_(IntegerColumnBytes(gemm_, k_size_)),
      grid_(CutIntoBlocks(CpuDevice::Of(problem), shape, words_, column_bytes_,
                          epilogue.accumulators_at_once())),
      rows_at_once_(epilogue.accumulators_at_once() / grid_.max_columns() / kIntegerRowUnit *
                    kIntegerRowUnit),
      capacity_(RoundUp<int64_t>(std::min(rows_at_once_, grid_.max_rows()) * grid_.max_columns(),
                                 kAlignment)),
      packed_(Reserve<float>(weights.scratch_floats())),
      gathered_(Reserve<uint8_t>(RowsToGather(k_size_) * gathered_stride(), grid_.threads())),
      row_words_(Reserve<int32_t>(grid_.max_rows() * words_, grid_.threads())),
      spills_(
          Reserve<Spill>(gemm_.has_spills ? 2 * grid_.max_rows() * words_ : 0, grid_.threads())),
      summaries_(Reserve<Summary>(1, grid_.threads())),
      accumulators_(Reserve<int32_t>(capacity_, grid_.threads())),
      registers_(
          Reserve<std::byte>(capacity_ * epilogue.rest().bytes_per_element(), grid_.threads())) {}

Status IntegerGemmKernel::Run(const RunArgs& args) {
  const void* weights = weights_.Get(args, packed_.In(args));
  ScratchContents held_rows(grid_.threads());
  ParallelFor(grid_.threads(), grid_.tasks(), [&](int64_t task, int slot) {
    const GemmGrid::Block block = grid_.BlockAt(task);
    const int64_t rows = block.batch * shape_.rows + block.rows.begin;
    const int64_t held = held_rows.Replace(slot, rows);
    if (held == ScratchContents::kNothing) {
      epilogue_.rest().FillConstants({registers_.In(args, slot), capacity_});
    }
    if (held != rows) MakeWords(args, block, slot);
    Multiply(args, weights, task, slot);
  });
  return {};
}

void IntegerGemmKernel::MakeWords(const RunArgs& args, const GemmGrid::Block& block,
                                  int slot) const {
  const int64_t at_once = RowsToGather(k_size_);
  MakeWordsArgs making = {.count = k_size_,
                          .flip = signed_input_ != gemm_.signed_terms,
                          .spills = spills_.In(args, slot)};
  // Bytes that need no change are gathered straight into place, or read where they lie.
  const bool unchanged = gemm_.terms == sizeof(int32_t) && !gemm_.has_spills && !making.flip;
  const int32_t* first_word = row_words_.In(args, slot);
  for (int64_t row = 0; row < block.rows.size; row += at_once) {
    making.rows = std::min(at_once, block.rows.size - row);
    making.first_place = row * words_;
    making.words = row_words_.In(args, slot) + making.first_place;
    auto* gathered =
        unchanged ? reinterpret_cast<uint8_t*>(making.words) : gathered_.In(args, slot);
    const Rows bytes = FindRows(args, block.batch, {block.rows.begin + row, making.rows}, gathered);
    if (unchanged && bytes.first == gathered) continue;
    if (unchanged && row == 0 && bytes.stride == k_size_ && k_size_ == gathered_stride() &&
        reinterpret_cast<uintptr_t>(bytes.first) % sizeof(int32_t) == 0) {
      first_word = reinterpret_cast<const int32_t*>(bytes.first);
      break;
    }
    if (row == 0 && gemm_.has_spills) {
      making.base = ChooseBase(bytes.first, bytes.stride, making.rows, k_size_, making.flip);
    }
    making.bytes = bytes.first;
    making.stride = bytes.stride;
    making.spills += gemm_.make_words(making);
  }
  const int flipped = !making.flip ? 0 : signed_input_ ? -128 : 128;
  *summaries_.In(args, slot) = {first_word, flipped + making.base,
                                making.spills - spills_.In(args, slot)};
}

const int8_t* IntegerGemmKernel::PanelsOf(const void* weights, const GemmGrid::Block& block) const {
  const int64_t columns = RoundUp<int64_t>(shape_.columns, gemm_.lanes);
  return static_cast<const int8_t*>(weights) +
         (PlaceOf(block.batch).matrix * columns + block.columns.begin) * column_bytes_;
}

void IntegerGemmKernel::Multiply(const RunArgs& args, const void* weights, int64_t task,
                                 int slot) const {
  const GemmGrid::Block block = grid_.BlockAt(task);
  const GemmGrid::Block next = grid_.BlockAt((task + 1) % grid_.tasks());
  const Place place = PlaceOf(block.batch);
  const Summary summary = *summaries_.In(args, slot);
  const Spill* const spills_end = spills_.In(args, slot) + summary.spills;
  IntegerGemmArgs gemm = {.columns = RoundUp<int64_t>(block.columns.size, gemm_.lanes),
                          .words = words_,
                          .a_offset = summary.offset,
                          .spills = spills_.In(args, slot),
                          .b = PanelsOf(weights, block),
                          .c = accumulators_.In(args, slot),
                          .prefetch = PanelsOf(weights, next),
                          .prefetch_bytes = next.columns.size * column_bytes_ /
                                            CeilDiv(block.rows.size, rows_at_once_)};
  for (int64_t row = 0; row < block.rows.size; row += rows_at_once_) {
    if (Interrupted(words_)) return;
    gemm.rows = std::min(rows_at_once_, block.rows.size - row);
    gemm.first_place = row * words_;
    gemm.a = summary.words + gemm.first_place;
    const auto in_rows = [&](const Spill& spill) {
      return spill.place < (row + gemm.rows) * words_;
    };
    gemm.spill_count = std::partition_point(gemm.spills, spills_end, in_rows) - gemm.spills;
    gemm_.multiply(gemm);
    gemm.spills += gemm.spill_count;
    gemm.prefetch += gemm.prefetch_bytes;
    epilogue_.Run(args, {gemm.c, DType::kInt32, gemm.columns}, place.row + block.rows.begin + row,
                  gemm.rows, place.column + block.columns.begin, block.columns.size,
                  {registers_.In(args, slot), capacity_});
  }
}

}  // namespace tiercel::cpu
