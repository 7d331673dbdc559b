#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/constant.h"
#include "dnn/core/groups.h"
#include "dnn/core/ops.h"
#include "serialization/format/header.h"

// A .tier file as the runtime sees it. Everything is borrowed from the pool that it was read into.

namespace tiercel::format {

// Far above any real model, and shallow enough for the executor's recursion.
inline constexpr int kMaxRegionDepth = 32;

struct ConstantInfo {
  DType type = DType::kUndefined;  // As the model states it.
  Dims shape;
  uint64_t offset = 0;  // In the weights section.
  Constant stored;      // The reader says neither where its elements are, nor how to get them.
};

struct ValueInfo {
  const char* name = "";
  DType type = DType::kUndefined;
  bool ranked = false;
  Dims shape;                                     // -1 where it is not fixed.
  InlineVector<const char*, kMaxRank> dim_names;  // One for each dimension; may be "".
  // Set, with one entry for each level of handles, only among the model's own inputs and outputs.
  InlineVector<ValueKind, kMaxHandleDepth> containers;
  DType key_type = DType::kUndefined;
  const ConstantInfo* default_value = nullptr;
  Dims usual_shape;  // As `shape`, with the sizes that the source model was saved with filled in.
};

struct Step {
  Op op;
  const char* name = "";
  std::span<const uint32_t> inputs;
  uint32_t first_output = 0;
  uint32_t output_count = 0;
  std::span<const uint32_t> regions;
  bool keep_fp32 = false;
  // If not 0, a group of this many steps starts here.
  uint8_t group_size = 0;
  GroupKind group_kind = {};
};

// Values are numbered within a region: the parameters, the constants, then each step's outputs.
// Each is defined before its uses.
struct Region {
  // Null if the value is not a constant.
  const ConstantInfo* constant(uint32_t value) const {
    const size_t index = value - parameters.size();
    return index < constants.size() ? constants[index] : nullptr;
  }

  std::span<const ValueInfo> parameters;
  std::span<const ConstantInfo* const> constants;
  std::span<const Step> steps;  // A part of Program::steps.
  std::span<const uint32_t> results;
  std::span<const ValueInfo> result_infos;
  uint32_t value_count = 0;
};

// A dimension of one of the model's inputs that must equal another. The steps may rely on it.
struct EqualDims {
  uint32_t input = 0;
  uint32_t axis = 0;
  uint32_t other_input = 0;
  uint32_t other_axis = 0;
};

struct MetadataEntry {
  const char* key = "";
  const char* value = "";
};

struct Program {
  const Region& main() const { return regions[0]; }

  Header header = {};
  const std::byte* graph = nullptr;            // The FlatBuffer.
  std::span<const uint64_t> weight_checksums;  // Empty if the file has none.
  Precision precision = Precision::kFp32;
  std::span<ConstantInfo> constants;
  // A tree: each but the first belongs to exactly one If or Loop step.
  std::span<const Region> regions;
  std::span<const Step> steps;
  std::span<const EqualDims> equal_dims;
  std::span<const char* const> strings;  // The first is empty.
  std::span<const MetadataEntry> metadata;
};

}  // namespace tiercel::format
