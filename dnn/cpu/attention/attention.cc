// Attention for a block of one head's queries at a time, so that scores never leave the cache.
// A thread packs a head's keys and values once, and keeps them for its following blocks. A
// decoder's few queries would not repay that, and read them where they lie.

#include <algorithm>

#include "dnn/cpu/attention/algorithms.h"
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
  explicit AttentionKernel(const Problem& problem)
      : simd_(CpuDevice::Of(problem).simd()),
        float_gemm_(FloatGemm::InPrecisionOf(problem)),
        op_(problem.op<AttentionOp>()),
        q_(problem.input(0)),
        k_(problem.input(1)),
        v_(problem.input(2)),
        batch_(problem.input(0).shape[0]),
        queries_(problem.input(0).shape[1]),
        heads_(problem.input(0).shape[2]),
        size_(problem.input(0).shape[3]),
        keys_(problem.input(2).shape[1]),
        heads_per_key_head_(heads_ / problem.input(2).shape[2]),
        value_size_(problem.input(2).shape[3]),
        score_stride_(RoundUp<int64_t>(keys_, simd_.lanes)),
        blocks_(CeilDiv(queries_, kMaxQueries)),
        packs_(queries_ * heads_per_key_head_ > kFewQueries || !k_.HasFloatRows() ||
               !v_.HasFloatRows()) {
    const CpuDevice& device = CpuDevice::Of(problem);
    // Packing costs about as much as this many more queries.
    const auto rows = static_cast<double>(batch_ * heads_ * (queries_ + 16));
    threads_ = device.ThreadsFor(
        device.GemmCycles(rows * static_cast<double>(keys_ * (size_ + value_size_))));
    if (problem.input_count() > 3) {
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
    scores_ = Reserve<float>(Part::MaxSize(queries_, blocks_) * score_stride_, threads_);
  }

  Status Run(const RunArgs& args) override {
    ScratchContents packed(threads_);
    ParallelFor(threads_, batch_ * heads_ * blocks_, [&](int64_t task, int slot) {
      const int64_t any_head = task / blocks_;
      const QueryBlock block = {any_head / heads_, any_head % heads_,
                                Part::Of(queries_, blocks_, task % blocks_), slot};
      const int64_t any_key_head = any_head / heads_per_key_head_;
      // At least one key, so that a block that sees none still gets its zeros.
      const int64_t keys = std::max<int64_t>(VisibleKeys(block.queries.end() - 1), 1);
      if (!packs_) return AttendInPlace(args, block, keys);
      if (packed.Replace(slot, any_key_head) != any_key_head) Pack(args, block);
      Score(args, block, keys);
      Normalize(args, block, keys);
      Mix(args, block, keys);
    });
    return {};
  }

 private:
  struct QueryBlock {
    int64_t batch;
    int64_t head;
    Part queries;
    int slot;
  };

  int64_t VisibleKeys(int64_t query) const {
    return op_.causal ? std::max<int64_t>(query + 1 + keys_ - queries_, 0) : keys_;
  }

  float* OutputOf(const RunArgs& args, const QueryBlock& block) const {
    const int64_t row = (block.batch * queries_ + block.queries.begin) * heads_ + block.head;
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
                     rows(k_, 1, size_), scores + i * score_stride_);
    }
    Normalize(args, block, keys);
    for (int64_t i = 0; i < block.queries.size; ++i) {
      simd_.mix_rows(scores + i * score_stride_, rows(v_, 2, value_size_),
                     OutputOf(args, block) + i * heads_ * value_size_);
    }
  }

  void Pack(const RunArgs& args, const QueryBlock& block) const {
    const int64_t head = block.head / heads_per_key_head_;
    float_gemm_.Pack(k_.Of(args.inputs[1], block.batch, head).Transposed(), size_, {0, keys_},
                     packed_keys_.In(args, block.slot));
    float_gemm_.Pack(v_.Of(args.inputs[2], block.batch, head), keys_, {0, value_size_},
                     packed_values_.In(args, block.slot));
  }

  void Multiply(const RunArgs& args, const QueryBlock& block, GemmArgs gemm) const {
    float_gemm_.Round(gemm, rounded_.In(args, block.slot));
    float_gemm_.Multiply(gemm);
  }

  void Score(const RunArgs& args, const QueryBlock& block, int64_t keys) const {
    const Source q = q_.Of(args.inputs[0], block.batch, block.head).At(block.queries.begin, 0);
    const int64_t columns = std::min(RoundUp<int64_t>(keys, simd_.panel_width), score_stride_);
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
                .c_stride = score_stride_,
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
    CopyBlock(row, {dense, DType::kFloat32, 0}, 1, keys_);
    return dense;
  }

  void Normalize(const RunArgs& args, const QueryBlock& block, int64_t keys) const {
    float* row = scores_.In(args, block.slot);
    for (int64_t query = block.queries.begin; query < block.queries.end(); ++query) {
      const int64_t visible = VisibleKeys(query);
      simd_.softmax(row, op_.scale, MaskRow(args, block, query), row, visible,
                    SoftmaxForm::kZeroIfMasked);
      std::fill(row + visible, row + keys, 0.0f);
      row += score_stride_;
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
                .a_stride = score_stride_,
                .b = packed_values_.In(args, block.slot),
                .packed_k = float_gemm_.Words(keys_),
                .b_row = float_gemm_.Words(key),
                .c = OutputOf(args, block),
                .c_stride = heads_ * value_size_,
                .accumulate = key > 0,
                .epilogue = kNoEpilogue});
    }
  }

  const Microkernels& simd_;
  FloatGemm float_gemm_;
  AttentionOp op_;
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
  int64_t score_stride_;
  int64_t blocks_;  // Of one head's queries.
  bool packs_;
  int threads_;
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
  return NewKernel<AttentionKernel>(problem, problem);
}

}  // namespace tiercel::cpu
