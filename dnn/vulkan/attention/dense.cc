#include "dnn/vulkan/attention/algorithms.h"
#include "dnn/vulkan/attention/running_softmax.h"
#include "dnn/vulkan/shader/math.h"

namespace tiercel::vulkan {
namespace {

// The tensors are [batch, position, head, element].
class DenseHeads final : public AttentionSource {
 public:
  // Launches a workgroup for each `block` queries of each head.
  DenseHeads(Shader& shader, int block)
      : s_(shader),
        problem_(shader.problem()),
        op_(problem_.op<AttentionOp>()),
        queries_(problem_.input(0).shape[1]),
        keys_(problem_.input(1).shape[1]),
        heads_(problem_.input(0).shape[2]) {
    q = HeadRows::Input(s_, 0);
    k = HeadRows::Input(s_, 1);
    v = HeadRows::Input(s_, 2);
    const int64_t blocks = CeilDiv(queries_, block);
    const int64_t groups = problem_.input(0).shape[0] * heads_ * blocks;
    s_.Launch(groups, 4 * groups * block * keys_ * (k.size + v.size));
    const Value sequence = s_.Quotient(s_.group(), blocks);
    first_ = (s_.group() - sequence * s_.Number(blocks)) * block;
    batch_ = sequence / heads_;
    head_ = sequence % heads_;
    end = s_.Number(keys_);
    if (op_.causal) end = Min(end, first_ + block + Lead());
  }

  Value QueryRow(const Value& query) override { return RowOf(problem_.input(0), first_ + query); }
  Value KeyRow(const Value& key) override { return RowOf(problem_.input(1), key); }
  Value ValueRow(const Value& key) override { return RowOf(problem_.input(2), key); }
  Value OutputRow(const Value& query) override { return RowOf(problem_.output(), first_ + query); }
  Value Exists(const Value& query) override { return first_ + query < s_.Number(queries_); }

  Value Score(const Value& product, const Value& query, const Value& key) override {
    Value score = product * double{op_.scale};
    if (problem_.input_count() > 3) {
      const TensorDesc& mask = problem_.input(3);
      score = score + s_.Input(3).Load(Along(mask, 0, batch_) + Along(mask, 1, head_) +
                                       Along(mask, 2, Clamp(first_ + query, queries_)) +
                                       Along(mask, 3, Clamp(key, keys_)))[0];
    }
    Value seen = key < s_.Number(keys_);
    if (op_.causal) seen = seen & (key <= first_ + query + Lead());
    return Select(seen, score, -kInfinity);
  }

 private:
  // How far a causal query sees past its own number.
  Value Lead() { return s_.Number(keys_) - s_.Number(queries_); }
  // Positions past the end repeat the last.
  Value Clamp(const Value& position, int64_t size) { return Min(position, s_.Number(size) - 1); }
  Value Along(const TensorDesc& desc, int axis, const Value& position) {
    return desc.shape[axis] == 1 ? 0 : position * s_.Number(desc.strides[axis]);
  }
  Value RowOf(const TensorDesc& desc, const Value& position) {
    return Along(desc, 0, batch_) + Along(desc, 2, head_ / (heads_ / desc.shape[2])) +
           Along(desc, 1, Clamp(position, desc.shape[1]));
  }

  Shader& s_;
  const Problem& problem_;
  const AttentionOp& op_;
  int64_t queries_;
  int64_t keys_;
  int64_t heads_;
  Value first_;  // The position of the workgroup's first query.
  Value batch_;
  Value head_;
};

}  // namespace

Prepared PrepareAttention(Problem& problem) {
  const auto prepare = [](Shader& shader, const AttentionLayout& layout) {
    DenseHeads heads(shader, layout.queries_in_group());
    return WriteAttention(shader, layout, heads) ? MakeKernel({&shader})
                                                 : Decline("heads of this size");
  };
  return WithBestLayout(problem, problem.input(0).shape[1], prepare);
}

}  // namespace tiercel::vulkan
