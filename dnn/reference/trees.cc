#include "dnn/core/backend.h"
#include "dnn/reference/arithmetic.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// The leaf that a row of features reaches from `node`.
Result<int64_t> FindLeaf(const Call& call, int64_t row, int64_t node) {
  const Tensor& x = call.inputs[0];
  const Tensor& nodes = call.inputs[2];
  const Tensor& thresholds = call.inputs[3];
  for (int64_t visits = 0; node >= 0; ++visits) {
    if (node >= nodes.shape[0]) return IndexOutOfRange(node, nodes.shape[0]);
    if (visits == nodes.shape[0]) return Error(StatusCode::kInvalidModel, "a tree has a cycle");
    const int32_t* fields = static_cast<const int32_t*>(nodes.data) + node * nodes.strides[0];
    const int64_t feature = fields[0];
    if (feature < 0 || feature >= x.shape[1]) return IndexOutOfRange(feature, x.shape[1]);
    const double value = x.Real(row * x.strides[0] + feature * x.strides[1]);
    const double threshold = thresholds.Real(node * thresholds.strides[0]);
    // Without branches, which a tree would mispredict half the time.
    const int outcome = kBelow * int{value < threshold} | kEqualTo * int{value == threshold} |
                        kAbove * int{value > threshold} | kMissing * int{value != value};
    node = fields[(2 + int{(fields[nodes.strides[1]] & outcome) == 0}) * nodes.strides[1]];
  }
  const int64_t leaves = call.inputs[4].shape[0];
  if (-1 - node >= leaves) return IndexOutOfRange(-1 - node, leaves);
  return -1 - node;
}

}  // namespace

size_t WorkspaceBytes(const TreesOp& /*op*/, const Call& call) {
  return call.outputs[0].elements() * sizeof(double);
}

Status Compute(const TreesOp& op, const Call& call) {
  const Tensor& roots = call.inputs[1];
  const Tensor& leaves = call.inputs[4];
  const Tensor& y = call.outputs[0];
  const std::span<double> totals(static_cast<double*>(call.workspace), y.elements());
  for (double& total : totals) total = 0;
  // Tree by tree, so that each stays in the cache for all the rows.
  for (int64_t tree = 0; tree < roots.shape[0]; ++tree) {
    const int64_t root = roots.Load(tree * roots.strides[0]).integer;
    const Combine combine = tree == 0 ? Combine::kAdd : op.combine;
    double* total = totals.data();
    for (int64_t row = 0; row < y.shape[0]; ++row) {
      if (Interrupted(y.shape[1])) return {};
      TIERCEL_ASSIGN(const int64_t leaf, FindLeaf(call, row, root));
      for (int64_t k = 0; k < y.shape[1]; ++k, ++total) {
        const double value = leaves.Real(leaf * leaves.strides[0] + k * leaves.strides[1]);
        *total = combine == Combine::kAdd
                     ? *total + value
                     : Combined(combine, DType::kFloat64, {*total}, {value}).real;
      }
    }
  }
  for (int64_t i = 0; i < std::ssize(totals); ++i) y.Store(i, {totals[i]});
  return {};
}

}  // namespace tiercel::reference
