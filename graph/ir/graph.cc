#include "graph/ir/graph.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <utility>

#include "dnn/core/elements.h"
#include "graph/ir/contents.h"

namespace tiercel::graph {
namespace {

// Every constant whose contents are tracked is this small.
constexpr size_t kMaxSharedBytes = kMaxTrackedElements * sizeof(int64_t);

}  // namespace

std::shared_ptr<std::byte> AllocateBytes(size_t size) {
  return {static_cast<std::byte*>(std::malloc(std::max<size_t>(size, 1))), std::free};
}

const TensorFacts& Value::facts() const {
  if (epoch_ == symbols_->epoch() || is_constant()) return facts_;
  epoch_ = symbols_->epoch();
  if (facts_.shape) {
    for (Dim& dim : *facts_.shape) dim = symbols_->Resolve(dim);
  }
  if (facts_.contents) {
    for (Dim& dim : *facts_.contents) dim = symbols_->Resolve(dim);
  }
  return facts_;
}

const Shape& Value::shape() const {
  static const Shape kNone;
  const std::optional<Shape>& known = facts().shape;
  return known ? *known : kNone;
}

std::optional<Dims> Value::fixed_shape() const {
  return has_rank() ? ToNumbers(shape()) : std::nullopt;
}

std::optional<std::vector<int64_t>> Value::integers() const {
  const auto& contents = facts().contents;
  if (!contents) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Dim& element : *contents) {
    if (!element.number()) return std::nullopt;
    numbers.push_back(element.offset());
  }
  return numbers;
}

size_t Value::byte_size() const {
  return static_cast<size_t>(Product(shape()).number().value_or(0)) * SizeOf(type());
}

void Value::ReplaceUsesWith(Value* other) {
  while (other != this && !uses_.empty()) uses_.back().node->SetInput(uses_.back().index, other);
}

void Node::Link(int index) {
  std::vector<Use>& uses = inputs_[index]->uses_;
  use_slots_[index] = static_cast<int>(uses.size());
  uses.push_back({this, index});
}

void Node::Unlink(int index) {
  std::vector<Use>& uses = inputs_[index]->uses_;
  const int slot = use_slots_[index];
  const Use moved = uses.back();
  uses[slot] = moved;
  moved.node->use_slots_[moved.index] = slot;
  uses.pop_back();
}

void Node::SetInput(int index, Value* value) {
  Unlink(index);
  inputs_[index] = value;
  Link(index);
}

void Node::SetInputs(std::vector<Value*> values) {
  for (int i = 0; i < input_count(); ++i) Unlink(i);
  inputs_ = std::move(values);
  use_slots_.resize(inputs_.size());
  for (int i = 0; i < input_count(); ++i) Link(i);
}

std::vector<Node*> Region::nodes() const {
  std::vector<Node*> nodes;
  for (Node* node = first_; node != nullptr; node = node->next_) nodes.push_back(node);
  return nodes;
}

void Region::Detach(Node* node) {
  (node->previous_ != nullptr ? node->previous_->next_ : first_) = node->next_;
  (node->next_ != nullptr ? node->next_->previous_ : last_) = node->previous_;
  node->previous_ = node->next_ = nullptr;
  node->region_ = nullptr;
}

void Region::Insert(Node* node, Node* before) {
  if (node->region_ != nullptr) node->region_->Detach(node);
  node->region_ = this;
  for (Value* output : node->outputs_) output->region_ = this;
  node->next_ = before;
  node->previous_ = before != nullptr ? before->previous_ : last_;
  (node->previous_ != nullptr ? node->previous_->next_ : first_) = node;
  (before != nullptr ? before->previous_ : last_) = node;
}

void Region::Erase(Node* node) {
  for (Region* region : node->regions_) region->Clear();
  node->SetInputs({});
  Detach(node);
}

void Region::Clear() {
  SetResults({});
  while (last_ != nullptr) Erase(last_);
}

Graph::Graph() : symbols_(std::make_unique<Symbols>()) { main_ = NewRegion(); }

Value* Graph::NewValue(TensorFacts facts) {
  Value& value = values_.emplace_back();
  value.id_ = value_count() - 1;
  value.symbols_ = symbols_.get();
  value.facts_ = std::move(facts);
  return &value;
}

Region* Graph::NewRegion() {
  Region& region = regions_.emplace_back();
  region.scope_ = static_cast<Scope>(regions_.size()) - 1;
  region.sink_ = NewNode(Op(), {}, {});
  region.sink_->is_sink_ = true;
  region.sink_->region_ = &region;
  return &region;
}

Value* Graph::AddParameter(Region& region, TensorFacts facts) {
  Value* value = NewValue(std::move(facts));
  value->region_ = &region;
  region.parameters_.push_back(value);
  return value;
}

Value* Graph::AddInput(std::string name, DType type,
                       const std::optional<std::vector<DeclaredDim>>& dims) {
  TensorFacts facts = {type, std::nullopt, std::nullopt};
  Port port = {name, {}};
  if (dims) {
    Shape shape;
    for (const DeclaredDim& dim : *dims) {
      shape.push_back(dim.size >= 0 ? Dim(dim.size) : symbols_->NewInput(dim.name));
      port.dim_names.push_back(dim.name);
    }
    if (std::ranges::any_of(*dims, [](const DeclaredDim& dim) { return dim.usual >= 0; })) {
      for (const DeclaredDim& dim : *dims)
        port.usual_shape.push_back(std::max(dim.size, dim.usual));
    }
    facts.shape = shape;
  }
  inputs_.push_back(std::move(port));
  Value* value = AddParameter(*main_, std::move(facts));
  value->name = std::move(name);
  return value;
}

void Graph::AddOutput(std::string name, Value* value, std::vector<std::string> dim_names) {
  outputs_.push_back({std::move(name), std::move(dim_names)});
  Node& sink = *main_->sink_;
  sink.inputs_.push_back(value);
  sink.use_slots_.push_back(0);
  sink.Link(sink.input_count() - 1);
}

std::vector<InputEquality> Graph::InputEqualities() const {
  std::vector<InputEquality> equalities;
  std::map<Dim, std::pair<int, int>> first_seen;
  for (int input = 0; input < std::ssize(inputs_); ++input) {
    const Shape& shape = main_->parameters()[input]->shape();
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].number()) continue;
      const auto [entry, added] = first_seen.try_emplace(shape[axis], input, axis);
      if (!added) equalities.push_back({input, axis, entry->second.first, entry->second.second});
    }
  }
  return equalities;
}

Value* Graph::Constant(DType type, const Dims& shape, Bytes bytes) {
  const int64_t count = ElementCount(shape);
  const size_t size = static_cast<size_t>(count) * SizeOf(type);
  TensorFacts facts = {type, ToShape(shape), std::nullopt};
  Value** shared = nullptr;
  if (size <= kMaxSharedBytes) {
    std::string key = NameOf(type) + std::string(DimsText(shape).c_str());
    if (size > 0) key.append(reinterpret_cast<const char*>(bytes.get()), size);
    shared = &small_constants_[key];
    if (*shared != nullptr) return *shared;
  }
  if (IsTracked(facts)) {
    std::vector<Dim>& contents = facts.contents.emplace();
    for (int64_t i = 0; i < count; ++i) {
      contents.emplace_back(LoadScalar(bytes.get(), type, i).integer);
    }
  }
  Value* value = NewValue(std::move(facts));
  value->bytes_ = std::move(bytes);
  if (shared != nullptr) *shared = value;
  return value;
}

void Graph::ReleaseIfUnused(Value* constant) {
  if (constant->uses_.empty() && constant->byte_size() > kMaxSharedBytes) constant->bytes_.reset();
}

Node* Graph::NewNode(const Op& op, std::vector<Value*> inputs, std::vector<TensorFacts> outputs,
                     std::vector<Region*> regions) {
  Node& node = nodes_.emplace_back();
  node.id_ = node_count() - 1;
  node.op_ = op;
  const auto keep = [this]<class Member>(int /*number*/, const char* /*name*/, Member& member) {
    if constexpr (std::is_same_v<Member, ScalarProgram>) {
      if (!member.empty()) member = programs_.emplace_back(member.begin(), member.end());
    } else if constexpr (std::is_same_v<Member, std::span<const int64_t>>) {
      member = codes_.emplace_back(member.begin(), member.end());
    }
  };
  VisitFields(node.op_, keep);
  node.SetInputs(std::move(inputs));
  node.regions_ = std::move(regions);
  for (TensorFacts& facts : outputs) {
    node.outputs_.push_back(NewValue(std::move(facts)));
    node.outputs_.back()->producer_ = &node;
  }
  return &node;
}

std::string_view Graph::KeepName(std::string_view name) { return *names_.emplace(name).first; }

int64_t Graph::InternString(std::string_view text) {
  if (const auto found = string_numbers_.find(text); found != string_numbers_.end())
    return found->second;
  const int64_t number = std::ssize(strings_);
  string_numbers_.emplace(strings_.emplace_back(text), number);
  return number;
}

}  // namespace tiercel::graph
