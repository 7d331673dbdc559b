#include <algorithm>
#include <map>
#include <set>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/ml.h"

namespace tiercel::onnx {
namespace {

// In the order of TreeEnsemble's numbers.
constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                       "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER"};
constexpr int kOutcomes[] = {
    kBelow | kEqualTo,          kBelow,  kAbove | kEqualTo, kAbove, kEqualTo,
    kBelow | kAbove | kMissing, kEqualTo};
constexpr int kMemberMode = 6;
constexpr std::string_view kAggregates[] = {"AVERAGE", "SUM", "MIN", "MAX"};
constexpr std::string_view kTransforms[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                            "PROBIT"};

template <class List>
auto& Entry(List& list, int64_t index, const char* what) {
  if (index >= 0 && index < std::ssize(list)) return list[index];
  Invalid("expected an entry %" PRId64 " of %s, found only %zu", index, what, std::size(list));
}

// A list of floats, or a tensor of that name or with "_as_tensor" after it.
std::vector<double> ReadNumbers(Node& node, const std::string& name, bool tensor_only = false) {
  const auto* tensor = node.Find<SourceTensor>(tensor_only ? name : name + "_as_tensor");
  if (tensor == nullptr) {
    const std::vector<float> values = node.FloatList(name);
    return {values.begin(), values.end()};
  }
  if (tensor->type == kString)
    Invalid("expected numbers in attribute '%s', found strings", name.c_str());
  std::vector<double> values(ElementCount(tensor->shape));
  ConvertElements(tensor->bytes.get(), tensor->type, values.data(), kFloat64, std::ssize(values));
  return values;
}

Tensor Doubles(Emitter& emit, std::vector<double> values) {
  const Dims shape = {std::ssize(values)};
  return emit.Constant(kFloat64, shape, graph::AdoptBytes(std::move(values)));
}

// The operands of TreesOp.
class Forest {
 public:
  Forest(int64_t targets, std::string_view aggregate)
      : targets_(targets),
        average_(aggregate == "AVERAGE"),
        combine_(aggregate == "MIN"   ? Combine::kMin
                 : aggregate == "MAX" ? Combine::kMax
                                      : Combine::kAdd),
        nothing_(aggregate == "MIN"   ? INFINITY
                 : aggregate == "MAX" ? -INFINITY
                                      : 0) {}

  static int64_t Leaf(int64_t index) { return -1 - index; }
  int64_t node_count() const { return std::ssize(thresholds_); }

  // To call before the first AddLeaf.
  void ReserveLeaves(Emitter& emit, int64_t leaves, int64_t weights) {
    emit.CountTable(leaves, targets_, weights);
    leaves_.reserve(leaves * targets_);
  }
  void AddRoot(int64_t root) { roots_.push_back(root); }
  void AddNode(int64_t feature, int64_t mode, bool missing_passes, double threshold, int64_t passed,
               int64_t failed) {
    const int outcomes = Entry(kOutcomes, mode, "the modes") | (missing_passes ? kMissing : 0);
    nodes_.insert(nodes_.end(), {feature, outcomes, passed, failed});
    thresholds_.push_back(threshold);
  }
  // Gives it as a child.
  int64_t AddLeaf() {
    leaves_.resize(leaves_.size() + targets_, nothing_);
    return Leaf(std::ssize(leaves_) / targets_ - 1);
  }
  void AddWeight(int64_t child, int64_t target, double weight) {
    if (child >= 0) return;  // Some converters give every node a weight.
    const std::span row = std::span(leaves_).subspan(Leaf(child) * targets_, targets_);
    double& held = Entry(row, target, "the targets");
    held = combine_ == Combine::kAdd   ? held + weight
           : combine_ == Combine::kMin ? std::min(held, weight)
                                       : std::max(held, weight);
  }

  // float64 [N, targets]
  Tensor Scores(Tensor x) {
    Emitter& emit = x.emit();
    const Tensor y =
        emit.Add(TreesOp{combine_},
                 {x, emit.List(roots_).Cast(kInt32),
                  emit.List(nodes_).Cast(kInt32).Reshape({node_count(), 4}),
                  Doubles(emit, thresholds_), Doubles(emit, leaves_).Reshape({-1, targets_})});
    if (combine_ != Combine::kAdd) return Select(Equal(y, nothing_), 0, y);
    return average_ ? y / roots_.size() : y;
  }

 private:
  int64_t targets_;
  bool average_;
  Combine combine_;
  double nothing_;  // A leaf's weight for a target that it does not name.
  Ints roots_;
  Ints nodes_;
  std::vector<double> thresholds_;
  std::vector<double> leaves_;
};

// The older form, in which trees and nodes have ids. The weights' attributes begin with `prefix`.
Tensor ScoresByIds(Node& node, Forest forest, const std::string& prefix) {
  node.Ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const Ints trees = node.IntList("nodes_treeids");
  const Ints ids = node.IntList("nodes_nodeids");
  const std::vector<std::string> modes = node.StringList("nodes_modes");
  const std::vector<double> weights = ReadNumbers(node, prefix + "weights");
  forest.ReserveLeaves(node.emit(), std::ranges::count(modes, "LEAF"), std::ssize(weights));
  std::map<std::pair<int64_t, int64_t>, int64_t> children;
  std::set<int64_t> rooted;
  for (int64_t i = 0, branches = 0; i < std::ssize(trees); ++i) {
    const int64_t child = Entry(modes, i, "nodes_modes") == "LEAF" ? forest.AddLeaf() : branches++;
    children[{trees[i], Entry(ids, i, "nodes_nodeids")}] = child;
    if (rooted.insert(trees[i]).second) forest.AddRoot(child);
  }
  const auto find = [&](int64_t tree, int64_t id) {
    const auto found = children.find({tree, id});
    if (found == children.end())
      Invalid("expected node %" PRId64 " in tree %" PRId64 ", found none", id, tree);
    return found->second;
  };
  const Ints features = node.IntList("nodes_featureids");
  const Ints passed = node.IntList("nodes_truenodeids");
  const Ints failed = node.IntList("nodes_falsenodeids");
  const Ints missing = node.IntList("nodes_missing_value_tracks_true", Ints());
  const std::vector<double> thresholds = ReadNumbers(node, "nodes_values");
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (modes[i] == "LEAF") continue;
    forest.AddNode(Entry(features, i, "nodes_featureids"),
                   std::ranges::find(kModes, modes[i]) - kModes,
                   i < std::ssize(missing) && missing[i] != 0, Entry(thresholds, i, "nodes_values"),
                   find(trees[i], Entry(passed, i, "nodes_truenodeids")),
                   find(trees[i], Entry(failed, i, "nodes_falsenodeids")));
  }
  const Ints leaf_trees = node.IntList(prefix + "treeids");
  const Ints leaf_ids = node.IntList(prefix + "nodeids");
  const Ints targets = node.IntList(prefix + "ids");
  for (int64_t i = 0; const double weight : weights) {
    forest.AddWeight(
        find(Entry(leaf_trees, i, "the weights' trees"), Entry(leaf_ids, i, "the weights' nodes")),
        Entry(targets, i, "the weights' targets"), weight);
    ++i;
  }
  const Tensor scores = forest.Scores(ReadFeatures(node));
  const std::vector<double> base = ReadNumbers(node, "base_values");
  return base.empty() ? scores : scores + Doubles(node.emit(), base);
}

void TreeEnsembleRegressor(Node& node) {
  const Forest forest(PositiveInt(node, "n_targets", 1),
                      node.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  node.Output(
      Transformed(ScoresByIds(node, forest, "target_"), ReadTransform(node)).Cast(kFloat32));
}

void TreeEnsembleClassifier(Node& node) {
  const int64_t classes = std::max<int64_t>(ReadList(node, "classlabels_").FixedDim(0), 1);
  const Tensor scores = ScoresByIds(node, Forest(classes, "SUM"), "class_");
  const Ints scored = node.IntList("class_ids");
  if (classes != 2 || scored.empty() || std::ranges::min(scored) != std::ranges::max(scored)) {
    return OutputClasses(node, scores);
  }
  // The one score of a binary model, whichever class it is filed under, is the second class's: a
  // probability or a margin.
  const Tensor second = scores.Slice(1, scored[0], scored[0] + 1);
  const bool probability =
      ReadTransform(node) != "LOGISTIC" &&
      std::ranges::none_of(ReadNumbers(node, "class_weights"), [](double w) { return w < 0; });
  OutputClasses(node, Concat(1, {probability ? 1 - second : -second, second}).Cast(kFloat32));
}

void TreeEnsemble(Node& node) {
  node.Ignore({"nodes_hitrates"});
  Forest forest(PositiveInt(node, "n_targets"),
                Entry(kAggregates, node.Int("aggregate_function", 1), "the aggregates"));
  const Ints targets = node.IntList("leaf_targetids");
  const std::vector<double> weights = ReadNumbers(node, "leaf_weights", true);
  forest.ReserveLeaves(node.emit(), std::ssize(weights), std::ssize(weights));
  for (int64_t i = 0; const double weight : weights) {
    forest.AddWeight(forest.AddLeaf(), Entry(targets, i++, "leaf_targetids"), weight);
  }
  const std::vector<double> modes = ReadNumbers(node, "nodes_modes", true);
  const std::vector<double> splits = ReadNumbers(node, "nodes_splits", true);
  // A test of membership becomes a chain of tests for equality. NaN ends each set.
  const std::vector<double> members = ReadNumbers(node, "membership_values", true);
  std::vector<std::span<const double>> tests;
  Ints firsts = {0};
  for (auto next = members.begin(); const double mode : modes) {
    std::span<const double> thresholds(&Entry(splits, std::ssize(tests), "nodes_splits"), 1);
    if (mode == kMemberMode) {
      const auto end = std::find_if(next, members.end(), [](double x) { return std::isnan(x); });
      if (end == members.end())
        Invalid("expected members for node %zu, found too few", tests.size());
      thresholds = {next, std::max(end, next + 1)};
      next = end + 1;
    }
    tests.push_back(thresholds);
    firsts.push_back(firsts.back() + std::ssize(thresholds));
  }
  const auto children = [&](const std::string& side) {
    Ints ids = node.IntList("nodes_" + side + "nodeids");
    const Ints leaves = node.IntList("nodes_" + side + "leafs");
    for (int64_t i = 0; int64_t& id : ids) {
      id = Entry(leaves, i++, "the leaf flags") != 0 ? Forest::Leaf(id)
                                                     : Entry(firsts, id, "the nodes");
    }
    return ids;
  };
  const Ints passed = children("true");
  const Ints failed = children("false");
  const Ints features = node.IntList("nodes_featureids");
  const Ints missing = node.IntList("nodes_missing_value_tracks_true", Ints());
  for (int64_t i = 0; i < std::ssize(tests); ++i) {
    for (const double threshold : tests[i]) {
      const int64_t next = forest.node_count() + 1;
      forest.AddNode(Entry(features, i, "nodes_featureids"), static_cast<int64_t>(modes[i]),
                     i < std::ssize(missing) && missing[i] != 0, threshold,
                     Entry(passed, i, "nodes_truenodeids"),
                     next < firsts[i + 1] ? next : Entry(failed, i, "nodes_falsenodeids"));
    }
  }
  for (const int64_t root : node.IntList("tree_roots"))
    forest.AddRoot(Entry(firsts, root, "the nodes"));
  const std::string_view transform =
      Entry(kTransforms, node.Int("post_transform", 0), "the transforms");
  node.Output(Transformed(forest.Scores(ReadFeatures(node)), transform).Cast(node.Input(0).type()));
}

constexpr Operator kTreeOperators[] = {
    {"ai.onnx.ml.TreeEnsemble", TreeEnsemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", TreeEnsembleClassifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", TreeEnsembleRegressor},
};

}  // namespace

Operators TreeOperators() { return kTreeOperators; }

}  // namespace tiercel::onnx
