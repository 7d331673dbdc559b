// PagedAttention. The query heads that share a key head are rows of one tile, so they read each
// page once. A row attends to one span of pages at a time, and the spans' results are merged in
// order. Spans begin at fixed positions, so the bits are the same however the work is divided:
// among threads, among the chunks of a prompt, or beside other sequences.

#include <algorithm>
#include <cmath>

#include "dnn/core/sequences.h"
#include "dnn/cpu/attention/algorithms.h"
#include "dnn/cpu/attention/sequence_tasks.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// So many rows use a span while it is in the cache.
constexpr int64_t kBlockRows = 16 * kSpanRows;
// With more tokens there are enough blocks for the threads, and keeping each span's result would
// take about as much memory as the pages.
constexpr int64_t kMaxSplitTokens = 16;
// A multiply-add for one row, when its keys come from memory, as a multiple of one in a GEMM.
constexpr int64_t kLeastRows = 16;

class PagedAttentionKernel final : public CpuKernel {
 public:
  explicit PagedAttentionKernel(const Problem& problem)
      : device_(CpuDevice::Of(problem)),
        scoring_(problem.op<PagedAttentionOp>().scoring),
        sequences_(problem.input(0).shape[0], problem.input(2), problem.input(3), problem.input(4),
                   problem.input(1)),
        tokens_(problem.input(0).shape[0]),
        heads_(problem.input(0).shape[1]),
        size_(problem.input(0).shape[2]),
        token_stride_(problem.input(0).strides[0]),
        head_stride_(problem.input(0).strides[1]),
        key_heads_(problem.input(1).shape[1]),
        group_(heads_ / key_heads_),
        partial_size_(size_ + kPartialExtra),
        max_spans_(CeilDiv<int64_t>(problem.input(4).shape[1], kSpanPages)),
        splits_(device_.threads() > 1 && tokens_ <= kMaxSplitTokens),
        firsts_(Reserve<int64_t>(sequences_.count() + 1)),
        queries_(Reserve<float>(kBlockRows * size_, device_.threads())),
        wholes_(Reserve<float>(kBlockRows * partial_size_, device_.threads())),
        partials_(splits_ ? Reserve<float>(max_spans_ * tokens_ * heads_ * partial_size_)
                          : Reserve<float>(kSpanRows * partial_size_, device_.threads())) {}

  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(sequences_.Bind(args.inputs[2], args.inputs[3], args.inputs[4]));
    float* y = FloatOutput(args);
    std::fill(y + sequences_.FirstRow(sequences_.count()) * heads_ * size_,
              y + tokens_ * heads_ * size_, 0.0f);
    const int threads = device_.ThreadsFor(device_.GemmCycles(MultiplyAdds()));
    if (splits_) AttendToEachSpan(args, threads);
    const SequenceTasks tasks(firsts_.In(args), sequences_.count(),
                              [&](int64_t s) { return key_heads_ * Blocks(s); });
    ParallelFor(splits_ ? 1 : threads, tasks.count(), [&](int64_t task, int slot) {
      Finish(args, BlockAt(tasks[task].sequence, tasks[task].index), slot);
    });
    return {};
  }

 private:
  // Row r of a sequence and a key head is its token r / group and the group's head r % group.
  struct Block {
    int64_t sequence;
    int64_t key_head;
    Part rows;
  };

  int64_t Blocks(int64_t s) const { return CeilDiv(sequences_.Rows(s) * group_, kBlockRows); }

  Block BlockAt(int64_t s, int64_t index) const {
    return {s, index / Blocks(s),
            Part::Of(sequences_.Rows(s) * group_, Blocks(s), index % Blocks(s), kSpanRows)};
  }

  TokenRange KeysOf(int64_t s, int64_t row) const {
    return VisibleKeys(scoring_, true, sequences_.FirstPosition(s) + row / group_,
                       sequences_.Length(s));
  }

  // Those that some of these rows see.
  Part SpansOf(int64_t s, Part rows) const {
    if (rows.size == 0) return {0, 0};
    const int64_t first = KeysOf(s, rows.begin).first / kSpanTokens;
    return {first, CeilDiv<int64_t>(KeysOf(s, rows.end() - 1).end, kSpanTokens) - first};
  }

  double MultiplyAdds() const {
    double pairs = 0;
    for (int64_t s = 0; s < sequences_.count(); ++s) {
      const int64_t rows = sequences_.Rows(s) * group_;
      if (rows == 0) continue;
      const TokenRange keys = KeysOf(s, rows - 1);
      pairs += static_cast<double>(std::max(rows, kLeastRows) * (keys.end - keys.first));
    }
    return pairs * static_cast<double>(2 * key_heads_ * size_);
  }

  int64_t TokenOf(const Block& block, int64_t row) const {
    return sequences_.FirstRow(block.sequence) + row / group_;
  }
  int64_t HeadOf(const Block& block, int64_t row) const {
    return block.key_head * group_ + row % group_;
  }

  // Where split work keeps the results of a span, from that row on.
  float* KeptPartials(const RunArgs& args, const Block& block, int64_t span, int64_t row) const {
    const int64_t first = (block.key_head * tokens_ + sequences_.FirstRow(block.sequence)) * group_;
    return partials_.In(args) + (span * tokens_ * heads_ + first + row) * partial_size_;
  }

  const float* GatherQueries(const RunArgs& args, const Block& block, int slot) const {
    float* to = queries_.In(args, slot);
    for (int64_t row = block.rows.begin; row < block.rows.end(); ++row) {
      to = std::copy_n(FloatInput(args, 0) + TokenOf(block, row) * token_stride_ +
                           HeadOf(block, row) * head_stride_,
                       size_, to);
    }
    const float factor = scoring_.scale / (scoring_.soft_cap != 0 ? scoring_.soft_cap : 1);
    device_.simd().scale_and_clamp(queries_.In(args, slot), block.rows.size * size_, factor,
                                   -INFINITY, INFINITY);
    return queries_.In(args, slot);
  }

  // Calls visit(rows) for each tile of the block that sees some of the span.
  void ForEachTile(const Block& block, int64_t span, FunctionRef<void(Part)> visit) const {
    const int64_t tiles = CeilDiv<int64_t>(block.rows.size, kSpanRows);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      Part rows = Part::Of(block.rows.size, tiles, tile);
      rows.begin += block.rows.begin;
      const Part seen = SpansOf(block.sequence, rows);
      if (span >= seen.begin && span < seen.end()) visit(rows);
    }
  }

  void Attend(const RunArgs& args, const Block& block, const float* queries, int64_t span,
              Part rows, float* partials) const {
    SpanArgs tile = {.queries = queries + (rows.begin - block.rows.begin) * size_,
                     .rows = rows.size,
                     .size = size_,
                     .soft_cap = scoring_.soft_cap,
                     .partials = partials};
    const int64_t last_entry = (sequences_.Length(block.sequence) - 1) / kPageTokens;
    for (int i = 0; i <= kSpanPages; ++i) {
      const int64_t page =
          sequences_.Page(block.sequence, std::min(span * kSpanPages + i, last_entry));
      tile.pages[i] = static_cast<const uint16_t*>(args.inputs[1]) +
                      (page * key_heads_ + block.key_head) * 2 * kPageTokens * size_;
    }
    for (int64_t r = 0; r < rows.size; ++r) {
      const TokenRange keys = KeysOf(block.sequence, rows.begin + r);
      tile.first[r] = std::clamp<int64_t>(keys.first - span * kSpanTokens, 0, kSpanTokens);
      tile.end[r] = std::clamp<int64_t>(keys.end - span * kSpanTokens, 0, kSpanTokens);
    }
    device_.simd().attend_to_span(tile);
  }

  void AttendToEachSpan(const RunArgs& args, int threads) const {
    const auto spans_of = [&](int64_t s) { return SpansOf(s, {0, sequences_.Rows(s) * group_}); };
    const SequenceTasks tasks(firsts_.In(args), sequences_.count(),
                              [&](int64_t s) { return key_heads_ * Blocks(s) * spans_of(s).size; });
    ParallelFor(threads, tasks.count(), [&](int64_t task, int slot) {
      const auto [s, index] = tasks[task];
      const Part spans = spans_of(s);
      const Block block = BlockAt(s, index / spans.size);
      const int64_t span = spans.begin + index % spans.size;
      const float* queries = GatherQueries(args, block, slot);
      ForEachTile(block, span, [&](Part rows) {
        Attend(args, block, queries, span, rows, KeptPartials(args, block, span, rows.begin));
      });
    });
  }

  // Merges the spans' results, which it first computes unless the work was split.
  void Finish(const RunArgs& args, const Block& block, int slot) const {
    const auto whole = [&](int64_t row) {
      return wholes_.In(args, slot) + (row - block.rows.begin) * partial_size_;
    };
    for (int64_t row = block.rows.begin; row < block.rows.end(); ++row) {
      std::fill_n(whole(row), partial_size_, 0.0f);
      whole(row)[size_] = -INFINITY;
    }
    const float* queries = splits_ ? nullptr : GatherQueries(args, block, slot);
    const Part spans = SpansOf(block.sequence, block.rows);
    for (int64_t span = spans.begin; span < spans.end(); ++span) {
      if (Interrupted(block.rows.size * kSpanTokens)) return;
      ForEachTile(block, span, [&](Part rows) {
        float* partials =
            splits_ ? KeptPartials(args, block, span, rows.begin) : partials_.In(args, slot);
        if (!splits_) Attend(args, block, queries, span, rows, partials);
        for (int64_t r = 0; r < rows.size; ++r) {
          device_.simd().merge_partial(partials + r * partial_size_, whole(rows.begin + r), size_);
        }
      });
    }
    for (int64_t row = block.rows.begin; row < block.rows.end(); ++row) {
      float* sums = whole(row);
      device_.simd().scale_and_clamp(sums, size_, 1 / sums[size_ + 1], -INFINITY, INFINITY);
      std::copy_n(sums, size_,
                  FloatOutput(args) + (TokenOf(block, row) * heads_ + HeadOf(block, row)) * size_);
    }
  }

  const CpuDevice& device_;
  Scoring scoring_;
  Sequences sequences_;
  int64_t tokens_;
  int64_t heads_;
  int64_t size_;
  int64_t token_stride_;  // Of the queries.
  int64_t head_stride_;
  int64_t key_heads_;
  int64_t group_;
  int64_t partial_size_;
  int64_t max_spans_;
  bool splits_;  // Threads share the spans of one block.
  Scratch<int64_t> firsts_;
  Scratch<float> queries_;
  Scratch<float> wholes_;
  Scratch<float> partials_;
};

}  // namespace

Prepared PreparePagedAttention(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  const Dims& pages = problem.input(1).shape;
  if (pages[3] != kPageTokens || pages[4] % kHeadMultiple != 0)
    return Decline("pages of other than 64 tokens, or heads that are not a multiple of 16");
  RequireContiguousRows(problem, 0);
  RequireDense(problem, 1, DType::kFloat16);
  RequireFloatOutput(problem);
  return NewKernel<PagedAttentionKernel>(problem, problem);
}

}  // namespace tiercel::cpu
