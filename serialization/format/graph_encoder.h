#pragma once

#include <cstddef>
#include <vector>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::format {

struct StoredConstant {
  graph::Bytes bytes;
  size_t size = 0;
};

struct EncodedGraph {
  std::vector<std::byte> flatbuffer;
  // The weights section holds these in order, each padded to kAlignment. That is the order of first
  // use, so that the first run reads the file from front to back.
  std::vector<StoredConstant> constants;
};

Result<EncodedGraph> EncodeGraph(const graph::Graph& graph, Precision precision);

}  // namespace tiercel::format
