#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::format {

struct StoredConstant {
  // Its part of the weights section: the elements, and the zeros that pad them.
  std::array<std::span<const std::byte>, 2> pieces() const;

  graph::Bytes bytes;
  size_t size = 0;
};

struct EncodedGraph {
  std::vector<std::byte> flatbuffer;
  // The weights section holds these in order, each padded to kAlignment. That is the order of first
  // use, so that the first run reads the file from front to back.
  std::vector<StoredConstant> constants;
  uint64_t weights_checksum = 0;  // Of the whole section.
};

Result<EncodedGraph> EncodeGraph(const graph::Graph& graph, Precision precision);

}  // namespace tiercel::format
