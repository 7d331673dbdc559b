#include "dnn/vulkan/attention/algorithms.h"
#include "dnn/vulkan/attention/running_softmax.h"
#include "dnn/vulkan/attention/sequences.h"
#include "dnn/vulkan/shader/math.h"

// The operators on packed rows, whose keys and values are rows too, or lie in pages.

namespace tiercel::vulkan {
namespace {

// Of a tensor [row, head, element].
Value RowOf(Shader& shader, const TensorDesc& desc, const Value& row, const Value& head) {
  return row * shader.Number(desc.strides[0]) + head * shader.Number(desc.strides[1]);
}

class PackedHeads final : public AttentionSource {
 public:
  // Launches a workgroup for each head of each `block` rows.
  PackedHeads(Shader& shader, const Scoring& scoring, bool causal, int block)
      : s_(shader),
        problem_(shader.problem()),
        scoring_(scoring),
        causal_(causal),
        sequences_(shader) {
    const Dims& shape = problem_.input(0).shape;
    const TensorDesc* pages = sequences_.pages();
    q = HeadRows::Input(s_, 0);
    v = HeadRows::Input(s_, pages != nullptr ? 1 : 2);
    k = pages != nullptr ? HeadRows{v.tensor, v.size, pages->shape[3]} : HeadRows::Input(s_, 1);
    // The host does not know the lengths, so it expects the most.
    const int64_t keys = pages != nullptr
                             ? std::min(problem_.input(4).shape[1], pages->shape[0]) * k.step
                             : shape[0];
    s_.Launch(sequences_.Blocks(block) * shape[1], 8 * ElementCount(shape) * keys);
    head_ = s_.group() % shape[1];
    key_head_ = head_ / (shape[1] / problem_.input(1).shape[1]);
    token_ = sequences_.LocateBlock(s_.group() / shape[1], block);
    reach_ = scoring.window != 0 ? Min(scoring.window, token_.length) : token_.length;
    const Value ahead = Min(causal ? block : reach_ + (block - 1), token_.length - token_.position);
    begin = Select(token_.is_token, Max(token_.position + 1 - reach_, 0), 0);
    end = Select(token_.is_token, token_.position + ahead, 0);
  }

  Value QueryRow(const Value& query) override {
    return RowOf(s_, problem_.input(0), Select(Exists(query), token_.number + query, 0), head_);
  }
  Value KeyRow(const Value& key) override { return Find(key, false); }
  Value ValueRow(const Value& key) override { return Find(key, true); }
  Value OutputRow(const Value& query) override {
    return RowOf(s_, problem_.output(), token_.number + query, head_);
  }
  Value Exists(const Value& query) override {
    const Value row = token_.number + query;
    return (row < token_.end) & Below(row, s_.Number(problem_.input(0).shape[0]));
  }

  Value Score(const Value& product, const Value& query, const Value& key) override {
    Value score = product * double{scoring_.scale};
    if (const double cap = scoring_.soft_cap; cap != 0) {
      score = ApplyToFloats(Opcode::kTanh, score / cap, {}) * cap;
    }
    const Value behind = token_.position + query - key;
    const Value is_near = (behind < reach_) & (causal_ ? behind >= 0 : -behind < reach_);
    return Select((key < end) & is_near, score, -kInfinity);
  }

 private:
  // Later slots may hold NaN, which no weight cancels, so keys past the end repeat the last.
  Value Find(const Value& key, bool value) {
    const Value token = Min(key, end - 1);
    if (sequences_.pages() == nullptr) {
      return RowOf(s_, problem_.input(value ? 2 : 1), token_.first_row + token, key_head_);
    }
    const SequenceReader::Slot slot = sequences_.SlotOf(token_.sequence, token, key_head_);
    return value ? slot.value : slot.key;
  }

  Shader& s_;
  const Problem& problem_;
  const Scoring& scoring_;
  bool causal_;
  SequenceReader sequences_;
  Value reach_;  // A query sees the keys that are fewer tokens away.
  Value head_;
  Value key_head_;
  SequenceReader::Row token_;  // Of the first query.
};

Prepared WithCheck(Shader& shader) {
  Shader check(shader.problem(), 64);
  SequenceReader(check).WriteCheck();
  return MakeKernel({&check, &shader});
}

Prepared Attend(Problem& problem, const Scoring& scoring, bool causal) {
  if (const char* reason = SequenceReader::Obstacle(problem)) return Decline(reason);
  // A prompt's queries share their reads of keys, if that leaves workgroups enough for the GPU.
  const Dims& shape = problem.input(0).shape;
  const bool fills = shape[0] * shape[1] >= 16 * LimitsOf(problem).cores;
  const int64_t queries = fills ? shape[0] / SequenceReader::Count(problem) : 1;
  return WithBestLayout(problem, queries, [&](Shader& shader, const AttentionLayout& layout) {
    PackedHeads heads(shader, scoring, causal, layout.queries_in_group());
    return WriteAttention(shader, layout, heads) ? WithCheck(shader)
                                                 : Decline("heads of this size");
  });
}

}  // namespace

Prepared PreparePackedAttention(Problem& problem) {
  const PackedAttentionOp& op = problem.op<PackedAttentionOp>();
  return Attend(problem, op.scoring, op.causal);
}

Prepared PreparePagedAttention(Problem& problem) {
  return Attend(problem, problem.op<PagedAttentionOp>().scoring, true);
}

// A thread for each element of a key, which stores that of the value too.
Prepared PrepareAppendPages(Problem& problem) {
  if (const char* reason = SequenceReader::Obstacle(problem)) return Decline(reason);
  const Dims& shape = problem.input(1).shape;
  Shader shader(problem, 128);
  const SequenceReader sequences(shader);
  shader.ForEach(ElementCount(shape), 256 * ElementCount(shape), [&](Value item) {
    const Value element = item % shape[2];
    const Value head = item / shape[2] % shape[1];
    const SequenceReader::Row row = sequences.Locate(item / (shape[1] * shape[2]));
    If(row.is_token, [&] {
      const SequenceReader::Slot slot = sequences.SlotOf(row.sequence, row.position, head);
      const auto store = [&](const Value& offset, int input) {
        shader.Output().CopyFrom(offset, shader.Input(input),
                                 shader.OffsetAt(problem.input(input), item), 1);
      };
      If(slot.exists, [&] {
        store(slot.key + element * sequences.pages()->shape[3], 1);
        store(slot.value + element, 2);
      });
    });
  });
  return WithCheck(shader);
}

}  // namespace tiercel::vulkan
