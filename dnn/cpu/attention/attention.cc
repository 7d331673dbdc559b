// Attention and PackedAttention, for a block of one head's queries at a time, so that scores never
// leave the cache.
// A thread packs a head's keys and values once, and keeps them for its following blocks. A
// decoder's few queries would not repay that, and read them where they lie.

#include <algorithm>
#include <cmath>

#include "dnn/core/sequences.h"
#include "dnn/cpu/attention/algorithms.h"
#include "dnn/cpu/attention/sequence_tasks.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/float_gemm.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kMaxQueries = 36;
// Packing a head takes about as long as using it for this many queries without.
constexpr int64_t kFewQueries = 8;
// With long sequences, this many keys or values are used by all of a block's queries in turn.
constexpr int64_t kKeysAtOnce = 512;

// Packed rows are seen as a batch in which entry i is the rows from i on.
TensorDesc AsBatch(TensorDesc desc) {
  if (desc.rank() == 4) return desc;
  return {desc.type,
          {1, desc.shape[0], desc.shape[1], desc.shape[2]},
          {desc.strides[0], desc.strides[0], desc.strides[1], desc.strides[2]}};
}

// One head of a [batch, sequence, heads, size] tensor, as a [sequence, size] matrix.
struct Heads {
  explicit Heads(const TensorDesc& desc)
      : type(desc.type),
        strides{desc.strides[0], desc.strides[1], desc.strides[2], desc.strides[3]} {}

  Source Of(const void* data, int64_t batch, int64_t head) const {
    return Source{data, type, strides[1], strides[3]}.Moved(batch * strides[0] + head * strides[2]);
  }

  bool HasFloatRows() const { return type == DType::kFloat32 && strides[3] == 1; }

  DType type;
  int64_t strides[4];
};

class AttentionKernel final : public CpuKernel {
 public:
  AttentionKernel(const Problem& problem, const TensorDesc& q, const TensorDesc& v)
      : simd_(CpuDevice::Of(problem).simd()),
        float_gemm_(FloatGemm::ForAttention(problem)),
        q_(q),
        k_(AsBatch(problem.input(1))),
        v_(v),
        batch_(q.shape[0]),
        queries_(q.shape[1]),
        heads_(q.shape[2]),
        size_(q.shape[3]),
        keys_(v.shape[1]),
        heads_per_key_head_(heads_ / v.shape[2]),
        value_size_(v.shape[3]),
        packs_(queries_ * heads_per_key_head_ > kFewQueries || !k_.HasFloatRows() ||
               !v_.HasFloatRows()) {
    int64_t usual_keys = keys_;
    if (const auto* packed = std::get_if<PackedAttentionOp>(&problem.op())) {
      scoring_ = packed->scoring;
      causal_ = packed->causal;
      sequences_.emplace(queries_, problem.input(3));
      firsts_ = Reserve<int64_t>(sequences_->count() + 1);
      usual_keys /= std::max<int64_t>(sequences_->count(), 1);
      // A sequence's bits then do not depend on what it is packed with.
      packs_ = true;
    } else {
      scoring_.scale = problem.op<AttentionOp>().scale;
      causal_ = problem.op<AttentionOp>().causal;
    }
    const CpuDevice& device = CpuDevice::Of(problem);
    // Packing costs about as much as this many more queries.
    const auto rows = static_cast<double>(batch_ * heads_ * (queries_ + 16));
    threads_ = device.ThreadsFor(
        device.GemmCycles(rows * static_cast<double>(usual_keys * (size_ + value_size_))));
    if (!sequences_ && problem.input_count() > 3) {
      const TensorDesc mask = Broadcasted(problem.input(3), {batch_, heads_, queries_, keys_});
      mask_.emplace(Transposed(mask, {0, 2, 1, 3}));
      mask_row_ = Reserve<float>(keys_, threads_);
    }
    if (packs_) {
      packed_keys_ = Reserve<float>(float_gemm_.PackedWords(size_, keys_), threads_);
      packed_values_ = Reserve<float>(float_gemm_.PackedWords(keys_, value_size_), threads_);
      rounded_ = Reserve<float>(float_gemm_.RoundedWords(kMaxQueries, std::max(size_, kKeysAtOnce)),
                                threads_);
    }
    scores_ = Reserve<float>(std::min(queries_, kMaxQueries) * ScoreStride(keys_), threads_);
  }

  Status Run(const RunArgs& args) override {
    ScratchContents packed(threads_);
    if (!sequences_) {
      const int64_t each = TasksFor(queries_);
      ParallelFor(threads_, batch_ * each, [&](int64_t task, int slot) {
        const int64_t batch = task / each;
        Attend(args, {batch, batch * queries_, queries_, keys_}, task % each, slot, packed);
      });
      return {};
    }
    TIERCEL_TRY(sequences_->Bind(args.inputs[3]));
    const int64_t row_size = heads_ * value_size_;
    std::fill(FloatOutput(args) + sequences_->FirstRow(sequences_->count()) * row_size,
              FloatOutput(args) + queries_ * row_size, 0.0f);
    const SequenceTasks tasks(firsts_.In(args), sequences_->count(),
                              [&](int64_t s) { return TasksFor(sequences_->Rows(s)); });
    ParallelFor(threads_, tasks.count(), [&](int64_t task, int slot) {
      const auto [s, index] = tasks[task];
      const int64_t first = sequences_->FirstRow(s);
      Attend(args, {first, first, sequences_->Rows(s), sequences_->Rows(s)}, index, slot, packed);
    });
    return {};
  }

 private:
  struct Sequence {
    int64_t batch;
    int64_t first_output_row;
    int64_t query_count;
    int64_t key_count;
  };

  struct QueryBlock : Sequence {
    int64_t head;
    Part queries;
    int64_t score_stride;
    int slot;
  };

  int64_t TasksFor(int64_t queries) const { return heads_ * CeilDiv(queries, kMaxQueries); }
  int64_t ScoreStride(int64_t keys) const { return RoundUp<int64_t>(keys, simd_.lanes); }

  void Attend(const RunArgs& args, const Sequence& sequence, int64_t task, int slot,
              ScratchContents& packed) const {
    const int64_t blocks = CeilDiv(sequence.query_count, kMaxQueries);
    const QueryBlock block = {sequence, task / blocks,
                              Part::Of(sequence.query_count, blocks, task % blocks),
                              ScoreStride(sequence.key_count), slot};
    const int64_t any_key_head = (block.batch * heads_ + block.head) / heads_per_key_head_;
    // At least one key, so that a block that sees none still gets its zeros.
    const int64_t keys = std::max<int64_t>(KeysOf(block, block.queries.end() - 1).end, 1);
    if (!packs_) return AttendInPlace(args, block, keys);
    if (packed.Replace(slot, any_key_head) != any_key_head) Pack(args, block);
    Score(args, block, keys);
    Normalize(args, block, keys);
    Mix(args, block, keys);
  }

  TokenRange KeysOf(const Sequence& sequence, int64_t query) const {
    const int64_t position = query + sequence.key_count - sequence.query_count;
    if (position < 0) return {0, causal_ ? 0 : sequence.key_count};
    return VisibleKeys(scoring_, causal_, position, sequence.key_count);
  }

  float* OutputOf(const RunArgs& args, const QueryBlock& block) const {
    const int64_t row = (block.first_output_row + block.queries.begin) * heads_ + block.head;
    return FloatOutput(args) + row * value_size_;
  }

  void AttendInPlace(const RunArgs& args, const QueryBlock& block, int64_t keys) const {
    const auto rows = [&](const Heads& heads, int input, int64_t size) -> MatrixRows {
      const Source head =
          heads.Of(args.inputs[input], block.batch, block.head / heads_per_key_head_);
      return {static_cast<const float*>(head.data), head.row_stride, keys, size};
    };
    const Source q = q_.Of(args.inputs[0], block.batch, block.head);
    float* scores = scores_.In(args, block.slot);
    for (int64_t i = 0; i < block.queries.size; ++i) {
      simd_.dot_rows(static_cast<const float*>(q.At(block.queries.begin + i, 0).data),
                     rows(k_, 1, size_), scores + i * block.score_stride);
    }
    Normalize(args, block, keys);
    for (int64_t i = 0; i < block.queries.size; ++i) {
      simd_.mix_rows(scores + i * block.score_stride, rows(v_, 2, value_size_),
                     OutputOf(args, block) + i * heads_ * value_size_);
    }
  }

  void Pack(const RunArgs& args, const QueryBlock& block) const {
    const int64_t head = block.head / heads_per_key_head_;
    float_gemm_.Pack(k_.Of(args.inputs[1], block.batch, head).Transposed(), size_,
                     {0, block.key_count}, packed_keys_.In(args, block.slot));
    float_gemm_.Pack(v_.Of(args.inputs[2], block.batch, head), block.key_count, {0, value_size_},
                     packed_values_.In(args, block.slot));
  }

  void Multiply(const RunArgs& args, const QueryBlock& block, GemmArgs gemm) const {
    float_gemm_.Round(gemm, rounded_.In(args, block.slot));
    float_gemm_.Multiply(gemm);
  }

  void Score(const RunArgs& args, const QueryBlock& block, int64_t keys) const {
    const Source q = q_.Of(args.inputs[0], block.batch, block.head).At(block.queries.begin, 0);
    const int64_t columns = std::min(RoundUp<int64_t>(keys, simd_.panel_width), block.score_stride);
    for (int64_t key = 0; key < columns; key += kKeysAtOnce) {
      Multiply(args, block,
               {.rows = block.queries.size,
                .columns = std::min(kKeysAtOnce, columns - key),
                .taps = 1,
                .k_size = size_,
                .a = static_cast<const float*>(q.data),
                .a_stride = q.row_stride,
                .b = packed_keys_.In(args, block.slot) + key * float_gemm_.Words(size_),
                .packed_k = float_gemm_.Words(size_),
                .c = scores_.In(args, block.slot) + key,
                .c_stride = block.score_stride,
                .epilogue = kNoEpilogue});
    }
  }

  const float* MaskRow(const RunArgs& args, const QueryBlock& block, int64_t query) const {
    if (!mask_) return nullptr;
    const Source row = mask_->Of(args.inputs[3], block.batch, block.head).At(query, 0);
    if (row.type == DType::kFloat32 && row.column_stride == 1) {
      return static_cast<const float*>(row.data);
    }
    float* dense = mask_row_.In(args, block.slot);
    CopyBlock(row, {dense, DType::kFloat32, 0}, 1, block.key_count);
    return dense;
  }

  void Normalize(const RunArgs& args, const QueryBlock& block, int64_t keys) const {
    float* row = scores_.In(args, block.slot);
    for (int64_t query = block.queries.begin; query < block.queries.end(); ++query) {
      const auto [first, end] = KeysOf(block, query);
      float scale = scoring_.scale;
      if (scoring_.soft_cap != 0) {
        simd_.scale_and_clamp(row + first, end - first, scale / scoring_.soft_cap, -INFINITY,
                              INFINITY);
        simd_.float_loop(Opcode::kTanh)(row + first, nullptr, nullptr, row + first, end - first);
        scale = scoring_.soft_cap;
      }
      simd_.softmax(row + first, scale, MaskRow(args, block, query), row + first, end - first,
                    SoftmaxForm::kZeroIfMasked);
      std::fill(row, row + first, 0.0f);
      std::fill(row + end, row + keys, 0.0f);
      row += block.score_stride;
    }
  }

  void Mix(const RunArgs& args, const QueryBlock& block, int64_t keys) const {
    for (int64_t key = 0; key < keys; key += kKeysAtOnce) {
      Multiply(args, block,
               {.rows = block.queries.size,
                .columns = value_size_,
                .taps = 1,
                .k_size = std::min(kKeysAtOnce, keys - key),
                .a = scores_.In(args, block.slot) + key,
                .a_stride = block.score_stride,
                .b = packed_values_.In(args, block.slot),
                .packed_k = float_gemm_.Words(block.key_count),
                .b_row = float_gemm_.Words(key),
                .c = OutputOf(args, block),
                .c_stride = heads_ * value_size_,
                .accumulate = key > 0,
                .epilogue = kNoEpilogue});
    }
  }

  const Microkernels& simd_;
  FloatGemm float_gemm_;
  Scoring scoring_;
  bool causal_ = false;
  std::optional<Sequences> sequences_;  // If the rows are packed.
  Heads q_;
  Heads k_;
  Heads v_;
  std::optional<Heads> mask_;  // Each head is [queries, keys].
  int64_t batch_;
  int64_t queries_;
  int64_t heads_;
  int64_t size_;
  int64_t keys_;
  int64_t heads_per_key_head_;
  int64_t value_size_;
  bool packs_;
  int threads_;
  Scratch<int64_t> firsts_;
  Scratch<float> mask_row_;
  Scratch<float> packed_keys_;
  Scratch<float> packed_values_;
  Scratch<float> rounded_;
  Scratch<float> scores_;
};

}  // namespace

Prepared PrepareAttention(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  RequireContiguousRows(problem, 0);
  RequireFloatOutput(problem);
  return NewKernel<AttentionKernel>(problem, problem, AsBatch(problem.input(0)),
                                    AsBatch(problem.input(2)));
}

}  // namespace tiercel::cpu
