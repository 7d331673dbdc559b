#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "serialization/onnx/scope.h"

namespace tiercel::onnx {

// One ONNX node as its lowering sees it. An input or attribute that the lowering never asks for
// refuses the node, so that what a later opset adds cannot be ignored into a wrong answer.
class Node {
 public:
  Node(const SourceNode& source, int64_t opset, const Scope& scope, Bindings inputs);

  int64_t opset() const { return opset_; }
  Emitter& emit() const { return scope_.emitter(); }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  // Empty if it is left out.
  const Binding& AnyInput(int index);
  Tensor Input(int index);
  std::optional<Tensor> OptionalInput(int index);
  Tensors InputsFrom(int first);

  // Null if it is left out. T is one of Attribute's alternatives.
  template <class T>
  const T* Find(std::string_view name) {
    const Attribute* attribute = Read(name, Attribute(T()).index());
    return attribute != nullptr ? &std::get<T>(*attribute) : nullptr;
  }
  // With no default, the attribute is required.
  int64_t Int(std::string_view name, std::optional<int64_t> absent = std::nullopt);
  bool Flag(std::string_view name, bool absent = false) { return Int(name, absent) != 0; }
  double Float(std::string_view name, std::optional<float> absent = std::nullopt);
  std::string String(std::string_view name);
  Ints IntList(std::string_view name, const std::optional<Ints>& absent = std::nullopt);
  std::vector<float> FloatList(std::string_view name);  // Empty if it is left out.
  std::vector<std::string> StringList(std::string_view name);
  // One of `choices`; the first is the default.
  std::string_view Choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // Counted from the front of `x`.
  int Axis(const Tensor& x, std::optional<int64_t> absent) { return x.Axis(Int("axis", absent)); }
  // A list that is an attribute before opset `since`, and input `index` from then on.
  std::optional<Tensor> ListOrInput(std::string_view name, int64_t since, int index);
  // For attributes that do not change the result.
  void Ignore(std::initializer_list<std::string_view> names) { read_.insert(names); }

  // Has the import or the run fail, with "expected " and `what`, unless all of `holds` is true.
  // Gives int64 zeros of its shape. The check is made only if they are added to a value in use.
  Tensor Expect(Tensor holds, const char* what) const;

  const SourceGraph& Subgraph(std::string_view name);
  Bindings Lower(const SourceGraph& subgraph, const Bindings& inputs) const;

  int output_count() const { return static_cast<int>(source_.outputs.size()); }
  bool Wants(int output) const;
  // Gives the next output.
  void Output(const Binding& binding) { outputs_.push_back(binding); }
  Bindings Finish();

 private:
  const Attribute* Read(std::string_view name, size_t kind);
  template <class T>
  T Get(std::string_view name, const std::optional<T>& absent);

  const SourceNode& source_;
  int64_t opset_;
  const Scope& scope_;
  Bindings inputs_;
  std::vector<bool> inputs_read_;
  std::set<std::string_view> read_;
  Bindings outputs_;
};

// An input that is given and not known to be empty, as some exporters leave one out.
std::optional<Tensor> NonEmptyInput(Node& node, int index);
// Refuses the node if that attribute is set.
void RequireOff(Node& node, const char* name);
// An attribute that must lie in [1, 2^31).
int64_t PositiveInt(Node& node, const char* name, std::optional<int64_t> absent = std::nullopt);

}  // namespace tiercel::onnx
