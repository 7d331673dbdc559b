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
  int onnx_type = 0;
  Dims shape;
  // Dense. Integers of 2 and 4 bits are widened to 8. Null for other types that ToDType refuses.
  graph::Bytes bytes;
};

// For a type of 2 or 4 bits: how many, and the type that it is widened to.
struct PackedType {
  int bits;
  DType widened;
};
std::optional<PackedType> AsPackedType(int64_t onnx_type);

struct SourceGraph;

// Inside a function, stands for the caller's attribute of that name.
struct AttributeReference {
  std::string name;
};

// Empty for a kind that no lowering reads.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, SourceTensor,
                               std::shared_ptr<SourceGraph>, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, AttributeReference>;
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

// For messages: "node 'conv1'".
std::string Describe(const SourceNode& node);

struct SourcePort {
  std::string name;
  const char* kind = nullptr;  // Set unless it is a tensor or undeclared: "a sequence".
  int onnx_type = 0;
  std::optional<std::vector<graph::DeclaredDim>> dims;
};

struct SourceGraph {
  std::vector<SourcePort> inputs;
  std::vector<SourcePort> outputs;
  std::vector<std::pair<std::string, SourceTensor>> initializers;
  std::vector<SourceNode> nodes;
};

using Opsets = std::map<std::string, int64_t>;

struct SourceFunction {
  SourceGraph body;
  Opsets opsets;
  Attributes defaults;
};

struct SourceModel {
  SourceGraph graph;
  Opsets opsets;
  // By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, SourceFunction> functions;
};

// Copies what it keeps of `file`. Throws Failure.
SourceModel Parse(std::span<const std::byte> file, ExternalFiles& external);

}  // namespace tiercel::onnx
