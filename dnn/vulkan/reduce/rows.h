#pragma once

#include <optional>
#include <span>

#include "dnn/vulkan/shader/teams.h"

namespace tiercel::vulkan {

// Tensors of one shape, seen as rows. A row is the elements along some axes, and has a team.
class Rows {
 public:
  struct Member {
    Tensor tensor;
    TensorDesc desc;
    size_t alignment;
  };
  static Member Input(Shader& shader, int index);
  static Member Output(Shader& shader);

  // `axes` has a bit for each axis of a row. The first member decides how threads are laid out.
  Rows(Shader& shader, std::span<const Member> members, unsigned axes);

  const Teams& teams() const { return *teams_; }
  int64_t length() const { return length_; }
  // The elements in each of the team's items.
  int width() const { return width_; }
  Pack Load(int member, const Value& item) const {
    return tensors_[member].Load(Offset(member, item), width_);
  }
  void Store(int member, const Value& item, const Pack& values) const {
    tensors_[member].Store(Offset(member, item), values);
  }

  // Folds all that the row holds of the first member into `initial`, which `combine` must ignore.
  // `add` takes in one element.
  Pack Reduce(const Pack& initial,
              FunctionRef<Pack(const Pack& so_far, Value x, Value position)> add,
              FunctionRef<Pack(const Pack&, const Pack&)> combine) const;

 private:
  Value Offset(int member, const Value& item) const {
    return starts_[member] + shader_.OffsetAt(inner_[member], item);
  }

  Shader& shader_;
  InlineVector<Tensor, 4> tensors_;
  InlineVector<TensorDesc, 4> inner_;
  Pack starts_;
  int64_t length_;
  int width_ = 4;
  std::optional<Teams> teams_;
};

// A mean is summed in these shares of its terms, a power of two, so that the sum cannot overflow.
struct MeanScale {
  MeanScale(Shader& shader, int64_t count);

  Value share;
  Value divisor;  // The count, times `share`.
};

}  // namespace tiercel::vulkan
