#include "serialization/onnx/shared_inputs.h"

#include <algorithm>

#include "graph/independence.h"

namespace tiercel::onnx {
namespace {

using graph::Dim;
using graph::Node;
using graph::Value;
using Kind = graph::Symbols::Kind;

// Each may take a walk over the graph. Only the caches of a decoder are more, and they come last.
constexpr int kMostFollowed = 32;

// Follows one axis from its input to the steps that broadcast it against a namesake.
class AxisFollower {
 public:
  AxisFollower(const graph::Graph& graph, InputAxis own)
      : graph_(graph), own_(own), size_(SizeAt(own)) {
    const std::string& name = graph.inputs()[own.input].dim_names[own.axis];
    for (int input = 0; input < std::ssize(graph.inputs()); ++input) {
      const std::vector<std::string>& names = graph.inputs()[input].dim_names;
      for (int axis = 0; input != own.input && axis < std::ssize(names); ++axis) {
        if (names[axis] == name) partners_.push_back({input, axis});
      }
    }
  }

  // Nothing unless each use of the axis ends in such a step, with one and the same namesake.
  std::optional<InputAxis> FindPartner() {
    const graph::Region& main = graph_.main();
    const auto tells = [&](const Value* x) { return Tells(x); };
    const bool is_its_own = size_.atom() && std::ranges::count_if(main.parameters(), tells) == 1 &&
                            graph::AxisOfSize(main.parameters()[own_.input], size_) >= 0;
    if (!is_its_own || std::ranges::any_of(main.results(), tells)) return std::nullopt;
    for (const Node* node = main.first(); node != nullptr; node = node->next()) {
      const bool is_touched =
          std::ranges::any_of(node->inputs(), tells) || std::ranges::any_of(node->outputs(), tells);
      if (is_touched && !Follow(*node)) return std::nullopt;
    }
    return has_met_ ? std::optional(partners_[0]) : std::nullopt;
  }

 private:
  const Dim& SizeAt(InputAxis at) const {
    return graph_.main().parameters()[at.input]->shape()[at.axis];
  }

  // Whether `dim` depends on the size, other than through a broadcast.
  bool Tells(const Dim& dim) const {
    for (const Dim::Term& term : dim.terms()) {
      for (const graph::AtomId id : term.atoms) {
        const graph::Symbols::Atom& atom = graph_.symbols().atom(id);
        if (id == size_.atom() || (atom.kind != Kind::kBroadcast && AnyTells(atom.operands)))
          return true;
      }
    }
    return false;
  }
  bool AnyTells(std::span<const Dim> dims) const {
    return std::ranges::any_of(dims, [&](const Dim& dim) { return Tells(dim); });
  }
  bool HoldsSize(const Value* x) const {
    return x->facts().contents && AnyTells(*x->facts().contents);
  }
  bool Tells(const Value* x) const { return AnyTells(x->shape()) || HoldsSize(x); }

  // Whether the output is arithmetic on sizes, whose symbols show what it depends on.
  bool IsKnown(const Value* y) const {
    return y->facts().contents && std::ranges::none_of(*y->facts().contents, &Dim::unknown);
  }

  bool Follow(const Node& node) {
    if (node.outputs().size() != 1 || !node.output()->has_rank()) return false;
    if (IsKnown(node.output())) return true;
    const bool takes_shape = node.As<BroadcastOp>() != nullptr || node.As<ReshapeOp>() != nullptr;
    for (int i = 0; i < node.input_count(); ++i) {
      if (!node.input(i)->has_rank() || (HoldsSize(node.input(i)) && !(takes_shape && i == 1)))
        return false;
    }
    const graph::Shape& shape = node.output()->shape();
    const auto telling = std::ranges::count_if(shape, [&](const Dim& d) { return Tells(d); });
    if (telling > 1) return false;
    if (node.As<AttentionOp>() != nullptr) return telling == 0 && MeetsAsMask(node);
    if (node.As<MapOp>() != nullptr || node.As<BroadcastOp>() != nullptr ||
        node.As<MatMulOp>() != nullptr) {
      return FollowBroadcasting(node);
    }
    return graph::TreatsIndicesAlike(node, size_);
  }

  // Operands line up from the end. So do those of a MatMul, but for the axes that it sums over.
  bool FollowBroadcasting(const Node& node) {
    const graph::Shape& result = node.output()->shape();
    const bool multiplies = node.As<MatMulOp>() != nullptr;
    std::vector<Dim> others[kMaxRank];
    int found = -1;
    for (int i = 0; i < node.input_count(); ++i) {
      const Value* x = node.input(i);
      const bool is_list = node.As<BroadcastOp>() != nullptr && i == 1;
      if ((is_list && !IsKnown(x)) || (multiplies && x->rank() < 2)) return false;
      const std::span<const Dim> dims =
          is_list ? std::span(*x->facts().contents) : std::span<const Dim>(x->shape());
      for (int back = 0; back < std::ssize(dims); ++back) {
        const Dim& dim = dims[dims.size() - 1 - back];
        const bool is_summed = multiplies && back == i;
        if (Tells(dim)) {
          if (dim != size_ || is_summed || (found >= 0 && found != back)) return false;
          found = back;
        } else if (dim != 1 && !is_summed) {
          others[back].push_back(dim);
        }
      }
    }
    if (found < 0) return false;
    const Dim& joined = result[result.size() - 1 - found];
    if (others[found].empty()) return joined == size_;
    return !Tells(joined) && Meets(others[found]);
  }

  bool MeetsAsMask(const Node& attention) {
    const graph::Values& inputs = attention.inputs();
    if (inputs.size() != 4 || Tells(inputs[0]) || Tells(inputs[1]) || Tells(inputs[2]))
      return false;
    const graph::Shape& q = inputs[0]->shape();
    const Dim scores[] = {q[0], q[2], q[1], inputs[1]->shape()[1]};
    const int axis = graph::AxisOfSize(inputs[3], size_);
    return axis >= 0 && Meets({&scores[axis], 1});
  }

  // Whether `other` is that axis's size, or has been broadcast against it.
  bool Covers(const Dim& other, InputAxis at) const {
    const std::optional<graph::AtomId> id = other.atom();
    if (!id) return false;
    const graph::Symbols::Atom& atom = graph_.symbols().atom(*id);
    return other == SizeAt(at) ||
           (atom.kind == Kind::kBroadcast && std::ranges::count(atom.operands, SizeAt(at)) != 0);
  }

  // Keeps the partners that are among `others`. One that a step does not meet would enlarge it.
  bool Meets(std::span<const Dim> others) {
    std::erase_if(partners_, [&](InputAxis at) {
      return std::ranges::none_of(others, [&](const Dim& other) { return Covers(other, at); });
    });
    has_met_ = true;
    return !partners_.empty();
  }

  const graph::Graph& graph_;
  InputAxis own_;
  Dim size_;
  std::vector<InputAxis> partners_;
  bool has_met_ = false;
};

// Whether every axis of the name that `one` has is among `found`.
bool AreAllShared(const std::vector<SharedAxis>& found, InputAxis one, const graph::Graph& graph) {
  const auto name_of = [&](InputAxis at) { return graph.inputs()[at.input].dim_names[at.axis]; };
  int64_t namesakes = 0;
  for (const graph::Port& port : graph.inputs())
    namesakes += std::ranges::count(port.dim_names, name_of(one));
  return namesakes == std::ranges::count_if(found, [&](const SharedAxis& each) {
           return name_of(each.own) == name_of(one);
         });
}

// Each after its partner. Of those that wait for each other, the first keeps its size, unless two
// can take the larger of theirs and leave no namesake unequal.
std::vector<SharedAxis> InOrder(std::vector<SharedAxis> waiting, const graph::Graph& graph) {
  const std::vector<SharedAxis> all = waiting;
  std::vector<SharedAxis> order;
  const auto partner_of = [&](const SharedAxis& each) {
    return std::ranges::find(waiting, each.partner, &SharedAxis::own);
  };
  while (!waiting.empty()) {
    auto next = std::ranges::find_if(
        waiting, [&](const SharedAxis& each) { return partner_of(each) == waiting.end(); });
    if (next != waiting.end()) {
      order.push_back(*next);
    } else {
      next = waiting.begin();
      if (partner_of(*next)->partner == next->own && AreAllShared(all, next->own, graph))
        order.push_back({next->own, next->partner, true});
    }
    waiting.erase(next);
  }
  return order;
}

}  // namespace

std::vector<SharedAxis> FindSharedAxes(const graph::Graph& graph) {
  std::vector<SharedAxis> found;
  int followed = 0;
  for (int input = 0; input < std::ssize(graph.inputs()); ++input) {
    const graph::Port& port = graph.inputs()[input];
    for (int axis = 0; port.containers.empty() && axis < std::ssize(port.dim_names); ++axis) {
      if (port.dim_names[axis].empty() || ++followed > kMostFollowed) continue;
      if (const std::optional<InputAxis> partner = AxisFollower(graph, {input, axis}).FindPartner())
        found.push_back({{input, axis}, *partner});
    }
  }
  return InOrder(std::move(found), graph);
}

void BroadcastSharedAxes(const std::vector<SharedAxis>& axes, lowering::Tensors& inputs) {
  for (const auto& [own, partner, is_mutual] : axes) {
    lowering::Tensor& x = inputs[own.input];
    const std::vector<graph::Port>& ports = x.emit().builder().graph().inputs();
    x.emit().SetSource("input '" + ports[own.input].name + "', whose dimension " +
                       std::to_string(own.axis) + " is to be 1 or like dimension " +
                       std::to_string(partner.axis) + " of input '" + ports[partner.input].name +
                       "'");
    lowering::Sizes target = x.DimList(0, x.rank());
    target[own.axis] = inputs[partner.input].Dim(partner.axis);
    x = x.Broadcast(target);
    // A Broadcast works both ways.
    if (!is_mutual) x = x.Reshape(target);
  }
}

}  // namespace tiercel::onnx
