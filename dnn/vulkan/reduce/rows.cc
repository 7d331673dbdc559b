#include "dnn/vulkan/reduce/rows.h"

#include <bit>

namespace tiercel::vulkan {
namespace {

class Variables {
 public:
  Variables(Shader& shader, const Pack& initial) {
    for (const Value& value : initial) variables_.push_back({shader, value});
  }

  Pack Get() const {
    Pack values;
    for (const Variable& variable : variables_) values.push_back(variable);
    return values;
  }
  void Set(const Pack& values) const {
    for (int i = 0; i < variables_.size(); ++i) variables_[i].Set(values[i]);
  }

 private:
  InlineVector<Variable, 4> variables_;
};

}  // namespace

Rows::Member Rows::Input(Shader& shader, int index) {
  const Operand& operand = shader.problem().inputs()[index];
  return {shader.Input(index), operand.desc, operand.alignment};
}

Rows::Member Rows::Output(Shader& shader) {
  const Operand& operand = shader.problem().outputs()[0];
  return {shader.Output(), operand.desc, operand.alignment};
}

Rows::Rows(Shader& shader, std::span<const Member> members, unsigned axes) : shader_(shader) {
  for (const Member& member : members) {
    tensors_.push_back(member.tensor);
    inner_.push_back(gpu::Select(member.desc, axes));
  }
  length_ = inner_[0].elements();
  if (length_ != 0) CoalesceDims(inner_);
  for (int i = 0; i < inner_.size(); ++i) {
    const TensorDesc outer = gpu::Select(members[i].desc, ~axes);
    bool packs = length_ != 0 && gpu::HasPacks(inner_[i], members[i].alignment, 4);
    for (int axis = 0; axis < outer.rank(); ++axis) {
      packs &= outer.shape[axis] == 1 || outer.strides[axis] % 4 == 0;
    }
    if (!packs) width_ = 1;
  }
  const bool adjacent = inner_[0].strides.back() == 1;
  gpu::GroupIntoPacks(inner_, width_);
  const int64_t count = gpu::Select(members[0].desc, ~axes).elements();
  teams_.emplace(shader, count, length_ / width_, adjacent, 64 * inner_.size() * count * length_);
  for (const Member& member : members) {
    starts_.push_back(shader.OffsetAt(gpu::Select(member.desc, ~axes), teams_->row()));
  }
}

Pack Rows::Reduce(const Pack& initial, FunctionRef<Pack(const Pack&, Value, Value)> add,
                  FunctionRef<Pack(const Pack&, const Pack&)> combine) const {
  // One float would drift over a long row, so a thread folds it in parts of so many items.
  constexpr int kPart = 64;
  const bool has_parts = teams_->turns() > kPart;
  const Variables recent(shader_, initial);
  const Variables earlier(shader_, has_parts ? initial : Pack());
  teams_->ForItems([&](Value item) {
    Pack so_far = recent.Get();
    const Pack x = Load(0, item);
    for (int i = 0; i < width_; ++i) so_far = add(so_far, x[i], item * width_ + i);
    recent.Set(so_far);
    if (!has_parts) return;
    If(Equal(teams_->TurnOf(item) % kPart, kPart - 1), [&] {
      earlier.Set(combine(earlier.Get(), so_far));
      recent.Set(initial);
    });
  });
  return teams_->Fold(has_parts ? combine(earlier.Get(), recent.Get()) : recent.Get(), combine);
}

MeanScale::MeanScale(Shader& shader, int64_t count) {
  const int power = std::bit_width(static_cast<uint64_t>(count));
  share = BitCast(shader.Number(int64_t{127 - power} << 23).In(shader, Type::kInt), Type::kFloat);
  divisor = ToFloat(shader.Number(count)) * share;
}

}  // namespace tiercel::vulkan
