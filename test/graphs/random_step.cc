#include "test/graphs/random_step.h"

#include <algorithm>
#include <numeric>
#include <string_view>

#include "graph/testing/script_words.h"
#include "test/graphs/expressions.h"

namespace tiercel::graph {
namespace {

// `$` and a letter is a hole; see StepWriter::Fill.
constexpr std::string_view kSteps[] = {
    "$u($x)",
    "$u($x)",
    "$b($x, $o)",
    "$b($x, $o)",
    "$b($x, $o)",
    "$b($o, $x)",
    "Max(Add($x, $t[$l]), 0)",
    "Add(Mul($x, $t[$l]), $t[$l])",
    "Min(Max($x, 0), $n)",
    "$b($b($x, $n), $n)",
    "Select(Less($x, $o), $x, $o)",
    "Select(Not(Less($o, $x)), $o, $x)",
    "$t($T($x))",
    "$T($x)",
    "Transpose(Transpose($x, permutation = $p), permutation = $p)",
    "Transpose($x, permutation = $p)",
    "Reshape($x, $s)",
    "Reshape($x, $s)",
    "Reshape(Reshape($x, $s), shape($x))",
    "Reshape($x, [$a], mode = unsqueeze)",
    "Reshape($x, [$a], mode = squeeze)",
    "Slice($x, [$i], [9e18], [$a], [1])",
    "Slice($x, [0], [$i], [$a], [1])",
    "Slice($x, [$i], [$i], [$a], [$i])",
    "Slice($x, [-1], [-9e18], [$a], [-1])",
    "Slice($x, [0], [Sub(dim($x, $a), $k)], [$A], [1])",
    "Broadcast($x, shape($o))",
    "Broadcast(Reshape($x, [$a], mode = unsqueeze), [$k, 1])",
    "Concat($x, $x, axis = $a)",
    "Concat($o, $x, axis = $a)",
    "Pad($x, 0, $P)",
    "Pad($x, $n, $P, fill = $f)",
    "Gather($x, $i, axis = $a)",
    "Gather($x, [$i, $i], axis = $a)",
    "Gather($x, Iota([dim($x, $a)]), axis = $A)",
    "Gather($x, input(i64[$k], -1, 1), axis = $a)",
    "Reduce($x, [$a], kind = $f, keep_dims = true)",
    "Reduce($x, [$a], kind = $f)",
    "Sub($x, Reduce($x, [$a], kind = mean, keep_dims = true))",
    "Softmax($x, axis = $a)",
    "Norm($x, axis = $a, epsilon = 0.01)",
    "MatMul($x, $t[$l, $l])",
    "MatMul($x, $t[$l, $c])",
    "MatMul($x, input($t[$l, $c]))",
    "Conv($x, $t[$c, 1, 1, $l])",
    "Conv($x, $t[$l, 3, 3, $l], pads_begin = [1, 1], pads_end = [1, 1])",
    "Conv($x, $t[$l, 3, 3, 1], groups = $l, pads_begin = [1, 1], pads_end = [1, 1])",
    "Conv($x, $t[$c, $k, $k, $l], strides = [$k, $k], pad_mode = same_upper)",
    "Pool($x, kernel = [$k, $k], strides = [$k, $k], kind = average, ceil_mode = true)",
    "Pool($x, kernel = [2, 2], pads_end = [1, 1])",
    "$t(NonZero(Less($x, $o)))",
    "Mul($x, $t(dim($x, $a)))",
    "If(input(bool[]), {return($u($x))}, {return($b($x, $o))})",
    "If(Less(dim($x, $a), $k), {return($x)}, {return(Concat($x, $x, axis = $a))})",
    "Loop($k, true, $x, {parameters(i, go, y), return(go, $b(y, $x))})",
};

class StepWriter {
 public:
  StepWriter(const ScriptedGraph& built, const std::string& name, Dice& dice)
      : built_(built), name_(name), x_(*built.names.at(name)), dice_(dice) {}

  std::string Write(std::string_view pattern) {
    std::string text;
    for (size_t i = 0; i < pattern.size(); ++i) {
      text += pattern[i] == '$' ? Fill(pattern[++i]) : std::string(1, pattern[i]);
    }
    return text;
  }

 private:
  std::string Fill(char hole) {
    switch (hole) {
      case 'x':
        return name_;
      case 'o':
        return Operand();
      case 'u':
        return dice_.Pick({"Neg", "Abs", "Tanh", "Sigmoid", "Gelu", "Silu", "Erf", "Exp", "Not"});
      case 'b':
        return dice_.Pick({"Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "And"});
      case 't':
        return ShortName(x_.type());
      case 'T':
        return dice_.Pick({"f32", "f32", "f16", "f64", "i32", "i64", "u8", "bool"});
      case 'n':
        return dice_.Pick({"0", "1", "-1", "2", "0.5", "6", "-3"});
      case 'l':  // The last dimension.
        return std::to_string(x_.rank() > 0 ? x_.shape().back().number().value_or(1) : 1);
      case 'c':  // A number of channels, on either side of a vector's width.
        return dice_.Pick({"1", "3", "4", "8", "17"});
      case 'a':  // An axis, and the same again.
        axis_ = dice_.Between(0, std::max(x_.rank() - 1, 0));
        [[fallthrough]];
      case 'A':
        return std::to_string(axis_);
      case 'i':
        return std::to_string(dice_.Between(-2, 3));
      case 'k':
        return std::to_string(dice_.Between(1, 3));
      case 'f':  // A kind of Reduce or Pad.
        return std::to_string(dice_.Between(0, 3));
      case 'p':
        return Permutation();
      case 'P':
        return Pads();
      default:
        return OtherShape();
    }
  }

  std::string Operand() {
    if (dice_.OneIn(4)) return Fill('n');
    if (dice_.OneIn(3)) {
      std::vector<std::string> alike;
      for (const auto& [name, value] : built_.names) {
        if (value->type() == x_.type() && value->rank() <= x_.rank()) alike.push_back(name);
      }
      return dice_.Pick(alike);
    }
    const bool constant = !dice_.OneIn(3);
    Shape shape(dice_.OneIn(10) && x_.rank() < kMaxRank ? 1 : 0, 2);
    for (int axis = dice_.Between(0, std::max(x_.rank(), 0)); axis < x_.rank(); ++axis) {
      const Dim& dim = x_.shape()[axis];
      shape.push_back(dice_.OneIn(3) || (constant && !dim.number()) ? 1 : dim);
    }
    const std::string tensor = TensorText(built_.graph.symbols(), x_.type(), shape);
    if (!constant) return "input(" + tensor + ")";
    return dice_.OneIn(5) ? "values(" + tensor + ", " + Fill('n') + ")" : tensor;
  }

  std::string Permutation() {
    std::vector<int> axes(std::max(x_.rank(), 0));
    std::iota(axes.begin(), axes.end(), 0);
    for (int i = 1; i < x_.rank(); ++i) std::swap(axes[i], axes[dice_.Between(0, i)]);
    std::string text = "[";
    for (const int axis : axes) text += std::to_string(axis) + " ";
    return text + "]";
  }

  std::string Pads() {
    std::string text = "[";
    for (int i = 0; i < 2 * x_.rank(); ++i)
      text += dice_.Pick({"0 ", "0 ", "0 ", "1 ", "1 ", "-1 "});
    return text + "]";
  }

  // The value's shape with neighbours joined, or dimensions split.
  std::string OtherShape() {
    const auto dim = [&](int axis) { return "dim(" + name_ + ", " + std::to_string(axis) + ")"; };
    std::string text = "[";
    bool inferred = false;
    for (int axis = 0; axis < x_.rank(); ++axis) {
      const int64_t size = x_.shape()[axis].number().value_or(1);
      std::string entry = dim(axis);
      if (axis + 1 < x_.rank() && dice_.OneIn(3)) {
        entry = "Mul(" + entry + ", " + dim(++axis) + ")";
      } else if (size % 2 == 0 && dice_.OneIn(2)) {
        text += "2 ";
        entry = std::to_string(size / 2);
      }
      text += !inferred && (inferred = dice_.OneIn(4)) ? "-1 " : entry + " ";
    }
    return text + "]";
  }

  const ScriptedGraph& built_;
  const std::string& name_;
  const Value& x_;
  Dice& dice_;
  int axis_ = 0;
};

}  // namespace

Expr RandomStep(const ScriptedGraph& built, const std::string& name, Dice& dice) {
  return ParseExpr(StepWriter(built, name, dice).Write(dice.Pick(kSteps)));
}

Expr RandomOperand(const ScriptedGraph& built, const std::string& name, Dice& dice) {
  return ParseExpr(StepWriter(built, name, dice).Write("$o"));
}

}  // namespace tiercel::graph
