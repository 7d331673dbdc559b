#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "serialization/lowering/failure.h"
#include "serialization/mge/schema_generated.h"

// A MegEngine graph, whichever format it was stored in. Failures are thrown.

namespace tiercel::mge {

using namespace lowering;  // NOLINT(google-build-using-namespace): the importer is written in it.

using FileBytes = std::span<const std::byte>;

struct Operator;

// A quantized element stands for (stored - zero_point) * scale.
struct ElementType {
  bool operator==(const ElementType&) const = default;

  DType storage = DType::kFloat32;
  bool quantized = false;
  float scale = 1;
  int zero_point = 0;
};

ElementType ReadType(const fb::Type* type);

struct SourceTensor {
  std::string name;
  ElementType type;
  Dims shape;
  graph::Bytes bytes;  // Null if no value is stored.
};

struct SourceOperator {
  // Throws if the parameters are another table.
  template <class Table>
  const Table& Parameters() const {
    return *static_cast<const Table*>(RequireParameters(fb::ParametersTraits<Table>::enum_value));
  }
  const void* RequireParameters(fb::Parameters expected) const;
  bool Is(std::string_view kind_name) const;
  // "operator 12 'name' (Convolution)"
  std::string Describe() const;

  size_t index = 0;
  std::string name;
  const Operator* kind = nullptr;
  // Set if it cannot be run. `kind` then says nothing, and `refused_kind` has the name, if known.
  std::optional<Failure> refusal;
  std::string refused_kind;
  fb::Parameters tag = fb::Parameters::NONE;
  const void* parameters = nullptr;
  std::vector<uint32_t> inputs;  // Numbers of variables.
  std::vector<uint32_t> outputs;
  std::optional<ElementType> output_type;
  std::vector<SourceTensor> tensors;
};

struct SourceOutput {
  std::string name;  // May be empty.
  uint32_t variable = 0;
};

struct SourceGraph {
  std::vector<SourceOperator> operators;  // Producers first.
  std::vector<SourceOutput> outputs;
  graph::Bytes tables;  // What the operators' parameters point into, unless that is the file.
};

// Each reads the graph at the front of `bytes`, and leaves what follows it. The bytes must outlive
// the result.
SourceGraph ReadV1(FileBytes& bytes, size_t header_size);
SourceGraph ReadV2(FileBytes& bytes);

}  // namespace tiercel::mge
