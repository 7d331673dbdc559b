#include "serialization/onnx/opsets.h"

#include <algorithm>
#include <cinttypes>

#include "serialization/lowering/blocker_collector.h"
#include "serialization/onnx/source.h"

namespace tiercel::onnx {
namespace {

class OpsetChecker {
 public:
  OpsetChecker(const SourceModel& model, const ImportOptions& options)
      : model_(model), options_(options) {}

  // Protobuf has limited the depth.
  void Check(const SourceGraph& graph, const Opsets& opsets) {
    for (const SourceNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        const auto* body = std::get_if<std::shared_ptr<SourceGraph>>(&attribute);
        if (body != nullptr) Check(**body, opsets);
      }
      const auto opset = opsets.find(node.domain);
      if (opset != opsets.end()) Check(node, opset->second);
    }
  }

 private:
  void Check(const SourceNode& node, int64_t opset) {
    const std::string domain = node.domain.empty() ? "ai.onnx" : node.domain;
    const int64_t newest = NewestOpset(domain);
    if (newest == 0 || opset <= newest || options_.custom_operators.contains(QualifiedType(node)) ||
        model_.functions.contains({node.domain, node.op_type, node.overload}) ||
        !reported_.insert(domain).second) {
      return;
    }
    const auto refuse = [&] {
      Unsupported("expected at most opset %" PRId64 " of '%s', found opset %" PRId64
                  ", whose operators may have changed: export the model for an older opset, or "
                  "accept that risk with allow_newer_opsets (--allow-newer-opsets)",
                  newest, domain.c_str(), opset);
    };
    if (options_.collector == nullptr) refuse();
    options_.collector->Try({}, {}, refuse, [&](const Failure&) {
      return Blocker{SourceName(node), QualifiedType(node), opset};
    });
  }

  const SourceModel& model_;
  const ImportOptions& options_;
  std::set<std::string> reported_;
};

}  // namespace

int64_t NewestOpset(std::string_view domain) {
  const auto* known =
      std::ranges::find(kKnownDomains, domain.empty() ? "ai.onnx" : domain, &KnownDomain::name);
  return known != std::end(kKnownDomains) ? known->newest_opset : 0;
}

void RequireKnownOpsets(const SourceModel& model, const ImportOptions& options) {
  OpsetChecker checker(model, options);
  checker.Check(model.graph, model.opsets);
  for (const auto& [name, function] : model.functions) {
    checker.Check(function.body, OpsetsInside(function, model));
  }
}

}  // namespace tiercel::onnx
