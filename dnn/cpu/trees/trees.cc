// Tree ensembles. A row goes down several trees at once and without branches, since one walk would
// wait for each of its loads and mispredict half of its turns.

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/float_order.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/trees/algorithms.h"

namespace tiercel::cpu {
namespace {

enum Input : uint8_t { kFeatures, kRoots, kNodes, kThresholds, kLeaves };

constexpr int kWalks = 8;  // As many as the general registers of x86-64 hold.
// A block of rows stays in the first-level cache while all the trees pass by.
constexpr int64_t kBlockFeatures = 2048;
constexpr int kOutcomes = 4;
constexpr int kAllOutcomes = kBelow | kEqualTo | kAbove | kMissing;

struct SourceNode {
  int32_t feature;
  int32_t outcomes;
  int32_t passed;
  int32_t failed;
};

// OrderOf puts the floats and NaN on a circle, on which a test is an arc. The leaves follow the
// other nodes, and are their own children.
struct Node {
  uint32_t first;
  uint32_t span;
  uint32_t feature;
  uint32_t children[2];  // Within the arc, and outside it.
};

template <class T>
Result<std::span<const T>> ConstantRows(const Problem& problem, Input input) {
  TIERCEL_ASSIGN(const Constant constant, problem.Elements(input));
  return std::span(static_cast<const T*>(constant.data), problem.input(input).shape[0]);
}

uint32_t PlaceOf(int32_t child, int64_t branches) {
  return child >= 0 ? child : branches - 1 - child;
}

// The reference kernel reports what is wrong with a forest.
const char* WhyNotForest(const Problem& problem, std::span<const int32_t> roots,
                         std::span<const SourceNode> nodes) {
  const int64_t leaves = problem.input(kLeaves).shape[0];
  const auto follows = [&](int64_t parent, int64_t child) {
    return child < 0 ? -child <= leaves : parent < child && child < std::ssize(nodes);
  };
  if (std::ssize(nodes) + leaves > INT32_MAX) return "2^31 or more nodes and leaves";
  for (const int32_t root : roots) {
    if (!follows(-1, root)) return "a root out of range";
  }
  for (int64_t i = 0; i < std::ssize(nodes); ++i) {
    const auto [feature, outcomes, passed, failed] = nodes[i];
    if (feature < 0 || feature >= problem.input(kFeatures).shape[1]) return "a missing feature";
    if (!follows(i, passed) || !follows(i, failed))
      return "a child that does not follow its parent";
    const int test = outcomes & kAllOutcomes;
    if (test == (kBelow | kAbove) || test == (kEqualTo | kMissing)) return "a test of two ranges";
  }
  return nullptr;
}

Node PackNode(const SourceNode& source, double threshold, int64_t branches) {
  const int outcomes = source.outcomes & (std::isnan(threshold) ? kMissing : kAllOutcomes);
  const auto nearest = static_cast<float>(threshold);
  const uint64_t order = OrderOf(nearest);
  // Where the values of each outcome begin.
  const uint64_t begins[kOutcomes + 1] = {0, order + int{nearest < threshold},
                                          order + int{nearest <= threshold}, UINT32_MAX,
                                          uint64_t{1} << 32};
  uint64_t first = 0;
  uint64_t count = 0;
  for (int i = 0; i < kOutcomes; ++i) {
    if ((outcomes >> i & 1) == 0) continue;
    count += begins[i + 1] - begins[i];
    if ((outcomes >> (i + kOutcomes - 1) % kOutcomes & 1) == 0) first = begins[i];
  }
  return {static_cast<uint32_t>(first),
          static_cast<uint32_t>(count - 1),
          static_cast<uint32_t>(source.feature),
          {PlaceOf(count != 0 ? source.passed : source.failed, branches),
           PlaceOf(source.failed, branches)}};
}

Result<const void*> PackNodes(Problem& problem, std::span<const SourceNode> source) {
  TIERCEL_ASSIGN(const Constant thresholds, problem.Elements(kThresholds));
  const int64_t branches = std::ssize(source);
  const int64_t count = branches + problem.input(kLeaves).shape[0];
  const Packing packing = {
      "trees",
      {reinterpret_cast<intptr_t>(thresholds.data), count, static_cast<int64_t>(thresholds.type)}};
  problem.inputs()[kThresholds].unused = true;
  return problem.Pack(
      kNodes, packing, SaturatedSize(count * sizeof(Node)), [&](const Constant&, void* packed) {
        auto* nodes = static_cast<Node*>(packed);
        for (int64_t i = 0; i < branches; ++i) {
          nodes[i] =
              PackNode(source[i], LoadScalar(thresholds.data, thresholds.type, i).real, branches);
        }
        for (auto leaf = static_cast<uint32_t>(branches); leaf < count; ++leaf) {
          nodes[leaf] = {.children = {leaf, leaf}};
        }
        return Status();
      });
}

class TreesKernel final : public CpuKernel {
 public:
  TreesKernel(const Problem& problem, const Node* nodes)
      : nodes_(nodes),
        branches_(problem.input(kNodes).shape[0]),
        trees_(problem.input(kRoots).shape[0]),
        rows_(problem.input(kFeatures).shape[0]),
        features_(problem.input(kFeatures).shape[1]),
        targets_(problem.output().shape[1]),
        threads_(CpuDevice::Of(problem).ThreadsFor(20.0 * static_cast<double>(rows_ * trees_))),
        block_rows_(CeilDiv(kBlockFeatures, features_)),
        orders_(Reserve<uint32_t>(block_rows_ * features_, threads_)) {}

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, rows_, [&](int64_t begin, int64_t end, int slot) {
      for (; begin < end; begin += block_rows_) {
        RunBlock(args, begin, std::min(block_rows_, end - begin), orders_.In(args, slot));
      }
    });
    return {};
  }

 private:
  void RunBlock(const RunArgs& args, int64_t first_row, int64_t rows, uint32_t* orders) const {
    const float* x = FloatInput(args, kFeatures) + first_row * features_;
    std::transform(x, x + rows * features_, orders, [](float x) { return OrderOf(x); });
    double* y = static_cast<double*>(args.outputs[0]) + first_row * targets_;
    std::fill_n(y, rows * targets_, 0);
    const auto* roots = static_cast<const int32_t*>(args.inputs[kRoots]);
    const auto* leaves = static_cast<const double*>(args.inputs[kLeaves]);
    for (int64_t tree = 0; tree < trees_; tree += kWalks) {
      const int64_t walks = std::min<int64_t>(kWalks, trees_ - tree);
      uint32_t starts[kWalks];
      for (int64_t i = 0; i < kWalks; ++i) starts[i] = PlaceOf(roots[tree + i % walks], branches_);
      for (int64_t row = 0; row < rows; ++row) {
        int64_t reached[kWalks];
        Walk(orders + row * features_, starts, reached);
        for (int64_t k = 0; k < targets_; ++k) {
          double total = y[row * targets_ + k];
          for (int64_t i = 0; i < walks; ++i) total += leaves[reached[i] + k];
          y[row * targets_ + k] = total;
        }
      }
    }
  }

  // Gives the offsets of the leaves.
  void Walk(const uint32_t* row, const uint32_t* starts, int64_t* reached) const {
    uint32_t at[kWalks];
#pragma GCC unroll 32
    for (int i = 0; i < kWalks; ++i) at[i] = starts[i];
    for (uint32_t least = 0; least < branches_;) {
      least = UINT32_MAX;
#pragma GCC unroll 32
      for (uint32_t& place : at) {
        const Node& node = nodes_[place];
        place = node.children[int{row[node.feature] - node.first > node.span}];
        least = std::min(least, place);
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kWalks; ++i) reached[i] = (at[i] - branches_) * targets_;
  }

  const Node* nodes_;
  int64_t branches_;
  int64_t trees_;
  int64_t rows_;
  int64_t features_;
  int64_t targets_;
  Parallelism threads_;
  int64_t block_rows_;
  Scratch<uint32_t> orders_;
};

}  // namespace

Prepared PrepareTrees(Problem& problem) {
  if (problem.op<TreesOp>().combine != Combine::kAdd) return Decline("anything but a sum");
  if (const DType type = problem.input(kFeatures).type;
      !ComputesInFloat32(type) || problem.output().type != DType::kFloat64) {
    return Decline("types other than float32 features and float64 leaves");
  }
  for (const Input input : {kRoots, kNodes, kThresholds}) {
    const Operand& operand = problem.inputs()[input];
    if (operand.desc.elements() == 0) return Decline(kEmptyInput);
    if (operand.constant.type != operand.desc.type) return Decline("trees that are not constant");
  }
  TIERCEL_ASSIGN(const std::span roots, ConstantRows<int32_t>(problem, kRoots));
  TIERCEL_ASSIGN(const std::span source, ConstantRows<SourceNode>(problem, kNodes));
  if (const char* reason = WhyNotForest(problem, roots, source)) return Decline(reason);
  RequireDense(problem, kFeatures);
  RequireDense(problem, kLeaves, DType::kFloat64);
  TIERCEL_ASSIGN(const void* nodes, PackNodes(problem, source));
  return NewKernel<TreesKernel>(problem, problem, static_cast<const Node*>(nodes));
}

}  // namespace tiercel::cpu
