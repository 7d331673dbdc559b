#include "graph/ir/verifier.h"

#include <string>
#include <vector>

#include "dnn/core/groups.h"
#include "graph/ir/inference.h"

namespace tiercel::graph {
namespace {

// Belongs to no region, so that verifying teaches nothing about the graph's symbols.
constexpr Scope kNoScope = -1;

Status Expect(bool holds, const char* fault) {
  return holds ? Status() : Error(StatusCode::kInternal, "%s", fault);
}

class Verifier {
 public:
  explicit Verifier(const Graph& graph)
      : graph_(graph), defined_(graph.value_count()), reads_(graph.value_count()) {}

  Status Check() {
    const Region& main = graph_.main();
    TIERCEL_TRY(Expect(main.parameters().size() == graph_.inputs().size() &&
                           main.results().size() == graph_.outputs().size(),
                       "the main region does not match the inputs and outputs"));
    TIERCEL_TRY(CheckRegion(main));
    for (const Value* value : seen_) {
      TIERCEL_TRY(Expect(value->uses().size() == reads_[value->id()], "a use list is stale"));
      for (const Use& use : value->uses()) {
        TIERCEL_TRY(Expect(use.node->input(use.index) == value, "a use list is wrong"));
      }
    }
    return {};
  }

 private:
  Status Define(const Value* value, const Region& region) {
    TIERCEL_TRY(Expect(!defined_[value->id()] && value->region() == &region,
                       "a value is defined twice or in another region"));
    defined_[value->id()] = true;
    seen_.push_back(value);
    return {};
  }

  Status Read(const Value* value, const Region& region) {
    if (reads_[value->id()]++ == 0 && value->is_constant()) seen_.push_back(value);
    if (value->is_constant()) {
      return Expect(value->data() != nullptr || value->byte_size() == 0, "a constant has no bytes");
    }
    return Expect(defined_[value->id()] && value->region() == &region,
                  "a value is used before its definition or outside its region");
  }

  Status CheckRegion(const Region& region) {
    for (const Value* parameter : region.parameters()) TIERCEL_TRY(Define(parameter, region));
    for (const Node* node = region.first(); node != nullptr; node = node->next()) {
      if (Status status = CheckNode(*node, region); !status.ok()) {
        const std::string source(node->sources.empty() ? "" : node->sources[0]);
        return std::move(status).In("%s '%s'", NameOf(node->op()), source.c_str());
      }
    }
    for (const Value* result : region.results()) TIERCEL_TRY(Read(result, region));
    return {};
  }

  Status CheckNode(const Node& node, const Region& region) {
    for (const Value* input : node.inputs()) TIERCEL_TRY(Read(input, region));
    for (const Region* nested : node.regions()) TIERCEL_TRY(CheckRegion(*nested));
    if (OperandsOf(node.op()).in_place) {
      const Value* changed = node.input(0);
      TIERCEL_TRY(Expect(changed->region() == &graph_.main() && changed->producer() == nullptr &&
                             changed->uses().size() == 1,
                         "a tensor that is changed in place is not an input for that node alone"));
    }
    const bool control = node.As<IfOp>() != nullptr || node.As<LoopOp>() != nullptr;
    TIERCEL_TRY(control ? CheckSignatures(node) : CheckShapeRule(node));
    for (const Value* output : node.outputs()) TIERCEL_TRY(Define(output, region));
    return CheckGroup(node);
  }

  Status CheckShapeRule(const Node& node) const {
    auto inferred = InferFacts(graph_.symbols(), kNoScope, node.op(), node.inputs());
    // What was learned after a region was built can show that it must never run.
    const bool excused = node.region() != &graph_.main() && graph_.symbols().epoch() > 0;
    if (!inferred.ok()) return excused ? Status() : std::move(inferred).status();
    TIERCEL_TRY(Expect(inferred->size() == node.outputs().size(), "wrong number of outputs"));
    for (size_t i = 0; i < inferred->size(); ++i) {
      const Value* output = node.outputs()[i];
      TIERCEL_TRY(Expect((*inferred)[i].type == output->type(), "an output has the wrong type"));
      if (!excused) TIERCEL_TRY(CheckShape((*inferred)[i], output));
    }
    return {};
  }

  Status CheckShape(const TensorFacts& facts, const Value* value) const {
    const Symbols& symbols = graph_.symbols();
    if (!facts.shape || !value->has_rank()) return {};
    bool agree = facts.shape->size() == value->rank();
    for (int i = 0; agree && i < value->rank(); ++i) {
      agree = !symbols.ProveDifferent((*facts.shape)[i], value->shape()[i]);
    }
    if (agree || symbols.epoch() == 0) return Expect(agree, "an output has the wrong shape");
    // A size was learned from what reads it, and folding has since given it another value.
    return Error(StatusCode::kInvalidModel,
                 "expected a result of shape %s, as the nodes that read it need, found %s",
                 symbols.Text(value->shape()).c_str(), symbols.Text(*facts.shape).c_str());
  }

  // An If's parameters start at its input 1, and a Loop's outputs at its result 1.
  static Status CheckSignatures(const Node& node) {
    const bool loop = node.As<LoopOp>() != nullptr;
    TIERCEL_TRY(Expect(node.regions().size() == (loop ? 1 : 2), "wrong number of regions"));
    const auto same_types = [](std::span<Value* const> all, size_t skipped,
                               std::span<Value* const> rest) {
      bool same = all.size() == rest.size() + skipped;
      for (size_t i = 0; same && i < rest.size(); ++i) {
        same = all[i + skipped]->type() == rest[i]->type();
      }
      return same;
    };
    for (const Region* region : node.regions()) {
      TIERCEL_TRY(Expect(same_types(node.inputs(), loop ? 0 : 1, region->parameters()) &&
                             same_types(region->results(), loop ? 1 : 0, node.outputs()),
                         "a region's parameters or results do not match its node"));
    }
    return {};
  }

  static Status CheckGroup(const Node& first) {
    if (!first.group) return {};
    TIERCEL_TRY(Expect(first.group->size <= kMaxGroupSize, "a group is too large"));
    const Node* member = &first;
    for (int i = 1; i < first.group->size; ++i) {
      const Node* next = member->next();
      const bool open = i == 1 && IsOpen(first.group->kind);
      TIERCEL_TRY(Expect(next != nullptr && !next->group && member->outputs().size() == 1 &&
                             (open || member->output()->uses().size() == 1) &&
                             next->input_count() > 0 && next->input(0) == member->output(),
                         "a group's members do not form a chain"));
      member = next;
    }
    return {};
  }

  const Graph& graph_;
  std::vector<bool> defined_;
  std::vector<size_t> reads_;
  std::vector<const Value*> seen_;
};

}  // namespace

Status Verify(const Graph& graph) { return Verifier(graph).Check(); }

}  // namespace tiercel::graph
