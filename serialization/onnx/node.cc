#include "serialization/onnx/node.h"

#include <algorithm>
#include <cinttypes>

namespace tiercel::onnx {
namespace {

// By Attribute's alternatives.
constexpr const char* kKinds[] = {"another kind", "an integer",  "a float",  "a string",
                                  "a tensor",     "a graph",     "integers", "floats",
                                  "strings",      "a reference", "a type"};
static_assert(std::size(kKinds) == std::variant_size_v<Attribute>);

}  // namespace

Node::Node(const SourceNode& source, int64_t opset, const Scope& scope, Bindings inputs)
    : source_(source),
      opset_(opset),
      scope_(scope),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()) {
  emit().SetSource(SourceName(source));
}

const Binding& Node::AnyInput(int index) {
  static const Binding absent;
  if (index >= input_count()) return absent;
  inputs_read_[index] = true;
  return inputs_[index];
}

Tensor Node::Input(int index) {
  const std::optional<Tensor> input = OptionalInput(index);
  if (!input) Invalid("expected input %d, found it missing", index);
  return *input;
}

std::optional<Tensor> Node::OptionalInput(int index) {
  const Binding& input = AnyInput(index);
  if (input.empty()) return std::nullopt;
  return Within("input '" + source_.inputs[index] + "'", [&] { return input.tensor(); });
}

Tensors Node::InputsFrom(int first) {
  Tensors tensors;
  for (int i = first; i < input_count(); ++i) tensors.push_back(Input(i));
  return tensors;
}

const Attribute* Node::Read(std::string_view name, size_t kind) {
  const auto found = source_.attributes.find(name);
  if (found == source_.attributes.end()) return nullptr;
  read_.insert(found->first);
  const Attribute* attribute = scope_.Resolve(found->second);
  if (attribute != nullptr && attribute->index() != kind) {
    Invalid("expected attribute '%s' to be %s, found %s", found->first.c_str(), kKinds[kind],
            kKinds[attribute->index()]);
  }
  return attribute;
}

template <class T>
T Node::Get(std::string_view name, const std::optional<T>& absent) {
  if (const T* value = Find<T>(name)) return *value;
  if (!absent) Invalid("expected attribute '%s', found it missing", std::string(name).c_str());
  return *absent;
}

int64_t Node::Int(std::string_view name, std::optional<int64_t> absent) {
  return Get(name, absent);
}
double Node::Float(std::string_view name, std::optional<float> absent) { return Get(name, absent); }
std::string Node::String(std::string_view name) { return Get<std::string>(name, std::nullopt); }
Ints Node::IntList(std::string_view name, const std::optional<Ints>& absent) {
  return Get(name, absent);
}

std::vector<float> Node::FloatList(std::string_view name) {
  return Get<std::vector<float>>(name, std::vector<float>());
}

std::vector<std::string> Node::StringList(std::string_view name) {
  return Get<std::vector<std::string>>(name, std::nullopt);
}

std::string_view Node::Choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) {
  const auto* given = Find<std::string>(name);
  std::string listed;
  for (const std::string_view choice : choices) {
    if (given == nullptr || given->empty() || *given == choice) return choice;
    listed.append(listed.empty() ? "" : ", ").append(choice);
  }
  Unsupported("expected attribute '%s' to be one of %s, found '%s'", std::string(name).c_str(),
              listed.c_str(), given->c_str());
}

std::optional<Tensor> Node::ListOrInput(std::string_view name, int64_t since, int index) {
  if (opset_ >= since) return OptionalInput(index);
  const Ints* list = Find<Ints>(name);
  return list != nullptr ? std::optional(emit().List(*list)) : std::nullopt;
}

Tensor Node::Expect(Tensor holds, const char* what) const {
  const Tensor broken = (!holds).Cast(DType::kInt64);
  if (const std::optional<Ints> known = broken.KnownInts()) {
    if (std::ranges::count(*known, 1) > 0) Invalid("expected %s", what);
    return broken;
  }
  // An index out of range is an error on every device, and its message names the step.
  emit().SetSource(SourceName(source_) + ": expected " + what);
  const Tensor zeros = emit().List({0}).Gather(0, broken);
  emit().SetSource(SourceName(source_));
  return zeros;
}

const SourceGraph& Node::Subgraph(std::string_view name) {
  return *Get<std::shared_ptr<SourceGraph>>(name, std::nullopt);
}

Bindings Node::Lower(const SourceGraph& subgraph, const Bindings& inputs) const {
  Bindings outputs = scope_.LowerSubgraph(subgraph, inputs);
  emit().SetSource(SourceName(source_));
  return outputs;
}

bool Node::Wants(int output) const {
  return output < output_count() && !source_.outputs[output].empty();
}

Bindings Node::Finish() {
  for (const auto& [name, attribute] : source_.attributes) {
    // Names that begin with two underscores are a tool's own notes.
    if (read_.contains(name) || name.starts_with("__") || !scope_.Resolve(attribute)) continue;
    if (name == "consumed_inputs") continue;  // Before opset 6, a hint to work in place.
    Unsupported("found attribute '%s', which is not supported in this opset", name.c_str());
  }
  for (int i = 0; i < input_count(); ++i) {
    if (inputs_read_[i] || inputs_[i].empty()) continue;
    Unsupported("found input %d, '%s', which is not supported in this opset", i,
                source_.inputs[i].c_str());
  }
  return std::move(outputs_);
}

std::optional<Tensor> NonEmptyInput(Node& node, int index) {
  const std::optional<Tensor> input = node.OptionalInput(index);
  return input && input->value()->rank() == 1 && input->KnownDim(0) == 0 ? std::nullopt : input;
}

void RequireOff(Node& node, const char* name) {
  if (node.Flag(name)) Unsupported("attribute '%s' must be 0", name);
}

int64_t PositiveInt(Node& node, const char* name, std::optional<int64_t> absent) {
  const int64_t value = node.Int(name, absent);
  if (value < 1 || value > INT32_MAX) {
    Invalid("expected attribute '%s' to be a positive 32-bit integer, found %" PRId64, name, value);
  }
  return value;
}

}  // namespace tiercel::onnx
