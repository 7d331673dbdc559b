#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "graph/ir/graph.h"
#include "serialization/onnx/external_files.h"

// An ONNX model as plain data, so that the rest of the importer compiles without Protobuf. The
// default domain is always "", however the file spells it.

namespace tiercel::onnx {

// The type that ONNX gives this number. Throws if Tiercel has none like it.
DType ToDType(int64_t onnx_type);

struct SourceTensor {
  DType type = DType::kUndefined;
  Dims shape;
  // Dense. Null for strings, which are numbered only when they join a graph.
  graph::Bytes bytes;
  std::vector<std::string> strings = {};
};

struct SourcePort {
  std::string name;
  std::vector<ValueKind> containers;  // Outermost first.
  int onnx_key_type = 0;
  // Of the innermost tensors; 0 and nothing where they are undeclared.
  int onnx_type = 0;
  std::optional<std::vector<graph::DeclaredDim>> dims;
};

struct SourceGraph;

// Inside a function, stands for the caller's attribute of that name.
struct AttributeReference {
  std::string name;
};

// Empty for a kind that no lowering reads.
using Attribute =
    std::variant<std::monostate, int64_t, float, std::string, SourceTensor,
                 std::shared_ptr<SourceGraph>, std::vector<int64_t>, std::vector<float>,
                 std::vector<std::string>, AttributeReference, SourcePort>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct SourceNode {
  std::string name;
  std::string domain;
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;  // An empty name skips an optional one.
  std::vector<std::string> outputs;
  Attributes attributes;
};

// Its name, or else its first output's.
const std::string& SourceName(const SourceNode& node);
// For messages: "node 'conv1'".
std::string Describe(const SourceNode& node);
// "Conv", or "com.example.Warp".
std::string QualifiedType(const SourceNode& node);

struct SourceGraph {
  std::vector<SourcePort> inputs;
  std::vector<SourcePort> outputs;
  std::vector<SourcePort> notes;  // What it declares of other values.
  std::vector<std::pair<std::string, SourceTensor>> initializers;
  std::vector<SourceNode> nodes;  // Each after those that it reads.
};

using Opsets = std::map<std::string, int64_t>;

struct SourceFunction {
  SourceGraph body;
  Opsets opsets;
  Attributes defaults;
};

// A node or an initializer that holds a tensor of an unsupported kind.
struct Unreadable {
  std::vector<std::string> defines;
  Failure failure;
};

struct SourceModel {
  SourceGraph graph;
  Opsets opsets;
  // By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, SourceFunction> functions;
  int64_t ir_version = 0;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<Unreadable> unreadable = {};  // Left out of `graph`, which then cannot be imported.
};

// The function's own opsets, and the model's for other domains.
Opsets OpsetsInside(const SourceFunction& function, const SourceModel& model);

// These copy what they keep of `file`, and throw Failure.
SourceModel Parse(std::span<const std::byte> file, ExternalFiles& external);
SourceModel Parse(const InputFile& file, ExternalFiles& external);

}  // namespace tiercel::onnx
