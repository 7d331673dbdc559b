#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "dnn/core/status.h"
#include "serialization/format/file_bytes.h"

// A .tier file's graph as plain data, for tools to show.

namespace tiercel::format {

struct WeightOutline {
  std::string type;  // As stored.
  std::vector<int64_t> shape;
  size_t bytes = 0;
};

struct NodeOutline {
  std::string op;
  std::vector<std::string> formula;  // The operations of a Map or of an epilogue.
  uint64_t parameters_hash = 0;
  std::vector<std::string> sources;
  std::vector<uint32_t> producers;  // The nodes that it reads.
  std::vector<uint32_t> inputs;     // The model's inputs that it reads.
  std::vector<uint32_t> outputs;    // The model's outputs that it gives.
  std::vector<uint32_t> weights;    // Those that it reads, but for lists of sizes.
  int32_t parent = -1;              // The If or Loop that it is inside.
  bool keep_fp32 = false;
};

struct Outline {
  std::vector<NodeOutline> nodes;  // As tiercel_step_info numbers them.
  std::vector<WeightOutline> weights;
};

Result<Outline> ReadOutline(const FileBytes& file);

}  // namespace tiercel::format
