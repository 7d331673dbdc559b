#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

// The experimental operators that ONNX withdrew in opset 10. Old exports still have them.

namespace tiercel::onnx {
namespace {

void Affine(Node& node) {
  node.Output(node.Input(0) * node.Float("alpha", 1) + node.Float("beta", 0));
}

void ImageScaler(Node& node) {
  const Tensor x = node.Input(0);
  x.RequireShape("an image", {-1, -1, -1, -1});
  const Tensor scaled = x * node.Float("scale", 1);
  const std::vector<float> listed = node.FloatList("bias");
  if (listed.empty()) return node.Output(scaled);
  const Tensor bias = node.emit().Reals(listed).Cast(x.type());
  bias.RequireShape("a bias for each channel,", {x.KnownDim(1).value_or(-1)});
  node.Output(scaled + bias.Reshape({x.Dim(1), 1, 1}));
}

void ParametricSoftplus(Node& node) {
  const Tensor x = node.Input(0);
  node.Output((node.Float("alpha") * Softplus(Widened(x) * node.Float("beta"))).Cast(x.type()));
}

void ScaledTanh(Node& node) {
  node.Output(node.Float("alpha") * Apply(kTanh, node.Input(0) * node.Float("beta")));
}

void Crop(Node& node) {
  Tensor x = node.Input(0);
  x.RequireShape("an image", {-1, -1, -1, -1});
  const Ints border = node.IntList("border");  // Left, top, right, bottom.
  const Ints size = node.IntList("scale", Ints());
  const auto is_bad = [](int64_t n) { return n < 0 || n > INT32_MAX; };
  if (border.size() != 4 || (!size.empty() && size.size() != 2) ||
      std::ranges::any_of(border, is_bad) || std::ranges::any_of(size, is_bad)) {
    Invalid("expected four sizes in attribute 'border', and two or none in attribute 'scale'");
  }
  for (const int axis : {2, 3}) {
    const int64_t start = border[3 - axis];
    const Tensor end = size.empty() ? x.Dim(axis) - border[5 - axis]
                                    : node.emit().Number(kInt64, start + size[axis - 2]);
    const Tensor fits = (start <= end) & (end <= x.Dim(axis));
    x = x.Slice(axis, start, end + node.Expect(fits, "a crop that lies within the image"));
  }
  node.Output(x);
}

constexpr Operator kWithdrawnOperators[] = {
    {"Affine", Affine},
    {"Crop", Crop},
    {"ImageScaler", ImageScaler},
    {"ParametricSoftplus", ParametricSoftplus},
    {"Scale", [](Node& n) { n.Output(n.Input(0) * n.Float("scale", 1)); }},
    {"ScaledTanh", ScaledTanh},
};

}  // namespace

Operators WithdrawnOperators() { return kWithdrawnOperators; }

}  // namespace tiercel::onnx
