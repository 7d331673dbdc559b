#include "serialization/onnx/expansion.h"

#include <cinttypes>
#include <unordered_map>

#include "serialization/lowering/limits.h"

namespace tiercel::onnx {
namespace {

struct NodeCount {
  int64_t written = 0;
  int64_t from_calls = 0;
};

class Counter {
 public:
  explicit Counter(const SourceModel& model) : model_(model) {}

  void Count(const SourceGraph& graph, int depth, NodeCount& count) {
    if (depth > kMaxSourceDepth) {
      Unsupported("graphs and functions nest more than %d deep", kMaxSourceDepth);
    }
    for (const SourceNode& node : graph.nodes) {
      ++count.written;
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* body = std::get_if<std::shared_ptr<SourceGraph>>(&attribute)) {
          Count(**body, depth + 1, count);
        }
      }
      const auto function = model_.functions.find({node.domain, node.op_type, node.overload});
      if (function == model_.functions.end()) continue;
      Within(Describe(node) + " (" + QualifiedType(node) + ")", [&] {
        count.from_calls += SizeOf(function->second, depth + 1);
        if (count.from_calls <= kMaxExpandedNodes) return;
        Unsupported("the model's functions expand to more than %" PRId64 " nodes",
                    kMaxExpandedNodes);
      });
    }
  }

 private:
  static constexpr int64_t kBeingCounted = -1;

  int64_t SizeOf(const SourceFunction& function, int depth) {
    const auto [known, is_new] = sizes_.emplace(&function, kBeingCounted);
    if (!is_new && known->second == kBeingCounted) Invalid("the function calls itself");
    if (!is_new) return known->second;
    NodeCount count;
    Count(function.body, depth, count);
    return sizes_[&function] = count.written + count.from_calls;
  }

  const SourceModel& model_;
  std::unordered_map<const SourceFunction*, int64_t> sizes_;
};

}  // namespace

int64_t CountExpandedNodes(const SourceModel& model) {
  NodeCount count;
  Counter(model).Count(model.graph, 0, count);
  return count.written + count.from_calls;
}

}  // namespace tiercel::onnx
