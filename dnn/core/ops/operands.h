#pragma once

#include <variant>

namespace tiercel {

inline constexpr int kAnyCount = 1 << 16;

struct Operands {
  int min = 1;
  int max = 1;
  // Inputs from this one on are host operands: integer tensors of rank 0 or 1 whose values the
  // shape rule needs. They are known when a kernel is prepared, and are not passed when it runs.
  int first_host = kAnyCount;
  // Whether only the inputs' shapes are read.
  bool shapes_only = false;
  // Whether equal inputs can give different outputs, so that the operator is never computed ahead
  // of its run or merged with its like.
  bool varies = false;
  // The executor carries it out, between plans. It has no shape rule and no kernel, and is never
  // folded.
  bool by_executor = false;
  // Its output is its input 0, changed where that lies. A kernel finds the input's elements in the
  // output, and must take it as it is, with no copy. In a model the input is one of the caller's,
  // which no other step uses.
  bool in_place = false;
};

// The operators of one family. Lists join with +, in types only.
template <class... Ops>
struct OpList {
  using Variant = std::variant<Ops...>;

  template <class... More>
  OpList<Ops..., More...> operator+(OpList<More...> more) const;
};

}  // namespace tiercel
