#include <algorithm>
#include <cctype>
#include <string>

#include "serialization/onnx/lowerings/block_matmul.h"
#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

Tensor Scaled(Tensor x, double factor) {
  if (factor == 1) return x;
  return IsFloat(x.type()) ? x * factor : (x.Cast(kFloat64) * factor).Cast(x.type());
}

// An operand of Einsum, with a letter for each axis. Digits stand for the axes of an ellipsis.
struct Term {
  bool Has(char letter) const { return letters.find(letter) != std::string::npos; }
  int64_t AxisOf(char letter) const { return static_cast<int64_t>(letters.find(letter)); }

  // Sums over the axes that are not in `order`, and arranges the rest so.
  Tensor Arranged(const std::string& order) const {
    Ints permutation;
    for (const char letter : order) permutation.push_back(AxisOf(letter));
    for (const char letter : letters) {
      if (order.find(letter) == std::string::npos) permutation.push_back(AxisOf(letter));
    }
    const Tensor arranged = x.Transpose(permutation);
    const Ints summed = Range(std::ssize(order), x.rank());
    return summed.empty() ? arranged : arranged.Reduce(ReduceKind::kSum, summed);
  }

  Tensor x;
  std::string letters;
};

std::string ExpandEllipsis(std::string letters, const std::string& axes) {
  const size_t at = letters.find("...");
  return at == std::string::npos ? letters : letters.replace(at, 3, axes);
}

Term ReadTerm(Tensor x, const std::string& subscripts) {
  const std::string digits = "9876543210";
  const auto unnamed = std::clamp<int64_t>(x.rank() + 3 - std::ssize(subscripts), 0, kMaxRank);
  Term term = {x, ExpandEllipsis(subscripts, digits.substr(digits.size() - unnamed))};
  if (std::ssize(term.letters) != x.rank()) {
    Invalid("expected a subscript for each axis of %s, found '%s'", x.Describe().c_str(),
            subscripts.c_str());
  }
  // A repeated letter takes the diagonal.
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    const int64_t first = term.AxisOf(term.letters[axis]);
    if (first == axis) continue;
    const Tensor on_diagonal = Equal(Positions(term.x, first), Positions(term.x, axis));
    term.x = Select(on_diagonal, term.x, 0).Reduce(ReduceKind::kSum, {axis});
    term.letters.erase(axis, 1);
  }
  return term;
}

// One batched MatMul, which keeps the letters that are `needed` later.
Term Contract(const Term& a, const Term& b, const std::string& needed) {
  std::string batch, rows, summed, columns;
  const auto kept = [&](char letter) { return needed.find(letter) != std::string::npos; };
  for (const char letter : a.letters) {
    if (b.Has(letter)) (kept(letter) ? batch : summed) += letter;
    if (!b.Has(letter) && kept(letter)) rows += letter;
  }
  for (const char letter : b.letters) {
    if (!a.Has(letter) && kept(letter)) columns += letter;
  }
  const auto lead = static_cast<int>(batch.size());
  const auto as_matrices = [&](Tensor x, size_t first_count) {
    const int split = lead + static_cast<int>(first_count);
    return x.Reshape(
        Chain(x.DimList(0, lead), {x.Elements(lead, split), x.Elements(split, x.rank())}));
  };
  Tensor left = a.Arranged(batch + rows + summed);
  Tensor right = b.Arranged(batch + summed + columns);
  // A summed axis of size 1 broadcasts too, though not in a MatMul.
  const auto stretch = [](Tensor& x, int axis, Tensor size) {
    if (x.KnownDim(axis).value_or(1) != 1 || ProvablyEqual(x.Dim(axis), size)) return;
    x = x.Broadcast(Chain({size}, Sizes(x.rank() - axis - 1, 1)));
  };
  for (int i = 0; i < std::ssize(summed); ++i) {
    const int in_left = lead + static_cast<int>(rows.size()) + i;
    stretch(left, in_left, right.Dim(lead + i));
    stretch(right, lead + i, left.Dim(in_left));
  }
  const Tensor product = MatMul(as_matrices(left, rows.size()), as_matrices(right, summed.size()));
  const Sizes shape = Chain(product.DimList(0, lead), left.DimList(lead, lead + std::ssize(rows)),
                            right.DimList(lead + std::ssize(summed), right.rank()));
  return {product.Reshape(shape).Cast(left.type()), batch + rows + columns};
}

void Einsum(Node& node) {
  std::string equation = node.String("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow) + ",";
  std::vector<Term> terms;
  std::string all;
  for (size_t at = 0; at < left.size(); at = left.find(',', at) + 1) {
    const Tensor x = node.Input(static_cast<int>(terms.size()));
    terms.push_back(ReadTerm(x, left.substr(at, left.find(',', at) - at)));
    all += terms.back().letters;
  }
  std::string ellipsis, once;
  for (char letter = '9'; letter >= '0'; --letter) {
    if (all.find(letter) != std::string::npos) ellipsis += letter;
  }
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(left, letter) == 1) once += letter;
  }
  const std::string result = arrow == std::string::npos
                                 ? ellipsis + once
                                 : ExpandEllipsis(equation.substr(arrow + 2), ellipsis);
  Term total = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = result;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].letters;
    total = Contract(total, terms[i], needed);
  }
  Within("equation '" + equation + "'", [&] { node.Output(total.Arranged(result)); });
}

// Every row meets every group's matrix, so that the weights are packed once and never gathered.
void GroupedMatMul(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor w = node.Input(1);
  const Tensor groups = node.Input(2).Cast(kInt64);
  x.RequireShape("a matrix", {-1, -1});
  w.RequireShape("a matrix for each group,", {-1, -1, -1});
  groups.RequireShape("indices for each row,", {x.KnownDim(0).value_or(-1), -1});
  Tensor all = MatMul(x, node.Flag("transB") ? w.MoveAxis(2, 1) : w);
  if (const auto bias = node.OptionalInput(3)) {
    bias->RequireShape("a bias", {all.KnownDim(0).value_or(-1), all.KnownDim(2).value_or(-1)});
    all = all + bias->Unsqueeze({1});
  }
  node.Output(all.Reshape({all.Elements(0, 2), all.Dim(2)})
                  .Gather(0, groups * x.Dim(0) + Positions(groups, 0)));
}

constexpr Operator kMatrixOperators[] = {
    {"Det", [](Node& n) { n.Output(n.emit().Add(DetOp(), {n.Input(0)})); }},
    {"Einsum", Einsum},
    {"Gemm", [](Node& n) { n.Output(Gemm(n)); }},
    {"GroupedMatMul", GroupedMatMul, "Takes as long as if every group were selected"},
    {"MatMul", [](Node& n) { n.Output(GeneralMatMul(n.Input(0), n.Input(1))); }},
};

}  // namespace

Tensor Gemm(Node& node) {
  if (node.opset() < 7) node.Ignore({"broadcast"});
  const auto matrix = [&](int index, const char* transposed) {
    const Tensor x = node.Input(index);
    x.RequireShape("a matrix", {-1, -1});
    return node.Flag(transposed) ? x.Transpose({1, 0}) : x;
  };
  // From opset 29 on, the first operand has any rank.
  Tensor a = node.opset() < 29 ? matrix(0, "transA") : node.Input(0);
  if (node.opset() >= 29 && node.Flag("transA") && a.rank() > 1) a = a.MoveAxis(-1, -2);
  const Tensor b = matrix(1, "transB");
  const Tensor y =
      Scaled(a.value()->rank() < 2 ? GeneralMatMul(a, b) : MatMul(a, b), node.Float("alpha", 1));
  const double beta = node.Float("beta", 1);
  const std::optional<Tensor> c = node.OptionalInput(2);
  if (!c || beta == 0) return y;
  // The bias broadcasts one way only.
  Ints expected;
  for (int axis = -std::min(c->rank(), y.value()->has_rank() ? y.rank() : 2); axis < 0; ++axis) {
    expected.push_back(c->KnownDim(axis) == 1 ? 1 : y.KnownDim(axis).value_or(-1));
  }
  c->RequireShape("a bias", expected);
  return y + Scaled(*c, beta);
}

Tensor GeneralMatMul(Tensor a, Tensor b) {
  if (const std::optional<Tensor> y = MultiplyDequantizedBlocks(a, b)) return *y;
  if (!a.value()->has_rank() || !b.value()->has_rank()) {
    const Tensor row = AxisIfVector(a, -2);
    const Tensor column = AxisIfVector(b, -1);
    return Squeezed(MatMul(Unsqueezed(a, row), Unsqueezed(b, column)),
                    a.emit().Join({row, column}));
  }
  const bool row = a.value()->rank() == 1;
  const bool column = b.value()->rank() == 1;
  Ints added;
  if (row) added.push_back(-2);
  if (column) added.push_back(-1);
  return MatMul(row ? a.Unsqueeze({0}) : a, column ? b.Unsqueeze({1}) : b).Squeeze(added);
}

Operators MatrixOperators() { return kMatrixOperators; }

}  // namespace tiercel::onnx
