#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/operands.h"

// The core operators for handles, strings and callers' own functions. ops.h has the conventions.

namespace tiercel {

// x -> the handle of a copy of it, of rank 0. The copy lasts while the run can reach it.
struct BoxOp {
  static constexpr uint16_t kId = 64;
  static constexpr const char* kName = "Box";
  static constexpr Operands kOperands = {.by_executor = true};
  void Fields(auto& /*visit*/) {}
};

// one handle -> its tensor. It is an error if there is none, or if it has another rank.
struct UnboxOp {
  static constexpr uint16_t kId = 65;
  static constexpr const char* kName = "Unbox";
  static constexpr Operands kOperands = {.by_executor = true};
  void Fields(auto& visit) { visit(1, "rank", rank); }

  int rank = -1;  // Any.
};

// All but kSplit give one tensor of the first input's shape.
enum class TextFunction : uint8_t {
  kConcat = 0,  // a, b of one shape -> each a followed by its b.
  kLower = 1,
  kUpper = 2,
  kFormat = 3,        // numbers -> their shortest decimal forms that read back exactly.
  kParseReal = 4,     // strings -> float64.
  kParseInteger = 5,  // strings -> int64.
  // x, one delimiter ("" for runs of white space), the most cuts (one int64; negative for any)
  //   -> the parts [..., most parts], padded with empty strings; their counts [...].
  kSplit = 6,
};
inline bool IsValid(TextFunction function) { return function <= TextFunction::kSplit; }

struct TextOp {
  static constexpr uint16_t kId = 66;
  static constexpr const char* kName = "Text";
  static constexpr Operands kOperands = {.max = 3, .by_executor = true};
  void Fields(auto& visit) { visit(1, "function", function); }

  TextFunction function = TextFunction::kConcat;
};

// inputs, then one constant for each attribute -> outputs, by a function that the caller registers
// under `name` on loading. Names are numbers of the model's strings.
struct CustomOp {
  static constexpr uint16_t kId = 67;
  static constexpr const char* kName = "Custom";
  static constexpr Operands kOperands = {.min = 0, .max = kAnyCount, .by_executor = true};
  void Fields(auto& visit) {
    visit(1, "name", name);
    visit(2, "attribute_names", attribute_names);
    visit(3, "output_types", output_types);
    visit(4, "output_ranks", output_ranks);
  }

  int64_t name = 0;
  std::span<const int64_t> attribute_names;
  std::span<const int64_t> output_types;
  std::span<const int64_t> output_ranks;  // -1 for any.
};

}  // namespace tiercel
