#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/ops/operands.h"

// Operators that the planner or the executor carries out itself: shape arithmetic, control flow,
// handles, strings and callers' own functions.

namespace tiercel {

// ShapeExpr's stack machine. The words after an opcode are its arguments.
enum class ShapeOpcode : uint8_t {
  kConstant = 1,  // value: pushes it.
  kDim = 2,       // input, axis: pushes that dimension.
  kAllDims = 3,   // input: pushes all its dimensions.
  // The rest pop b, pop a and push the result.
  kAdd = 4,
  kMul = 5,
  kFloorDiv = 6,  // 0 if b is.
  kMin = 7,
  kMax = 8,
  kBroadcast = 9,  // a == 1 ? b : a
};
inline constexpr int kMaxShapeExprStack = 64;

// any tensors -> int64: the stack that `code` leaves, bottom first. The planner evaluates it.
struct ShapeExprOp {
  static constexpr uint16_t kId = 17;
  static constexpr const char* kName = "ShapeExpr";
  static constexpr Operands kOperands = {0, kAnyCount, kAnyCount, true};
  void Fields(auto& visit) {
    visit(1, "code", code);
    visit(2, "scalar", scalar);
  }

  std::span<const int64_t> code;
  // The result has rank 0 rather than 1.
  bool scalar = false;
};

// condition (one bool), captures -> the results of its first region if true, else of its second.
// A region sees nothing but its parameters, which here are the captures.
struct IfOp {
  static constexpr uint16_t kId = 18;
  static constexpr const char* kName = "If";
  static constexpr Operands kOperands = {.max = kAnyCount, .by_executor = true};
  void Fields(auto& /*visit*/) {}
};

// trip limit (one int64), condition (one bool), `carried` initial values, captures
//   -> the last carried values, then each scan value stacked along a new first dimension.
// The region's parameters are the iteration (int64 scalar), the condition (bool scalar), the
// carried values and the captures. Its results are the next condition, the next carried values and
// the scan values. Carried values may change shape. After no iteration a scan output is
// [0, its declared dimensions...], with 0 for those that are not fixed.
struct LoopOp {
  static constexpr uint16_t kId = 19;
  static constexpr const char* kName = "Loop";
  static constexpr Operands kOperands = {.min = 2, .max = kAnyCount, .by_executor = true};
  void Fields(auto& visit) { visit(1, "carried", carried); }

  int carried = 0;
};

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
  // Or x, a regular expression's uint16 automaton, and int64 [2]: whether the parts are the gaps
  // between its matches, and the fewest characters that a part has.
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

using ControlOps = OpList<ShapeExprOp, IfOp, LoopOp, BoxOp, UnboxOp, TextOp, CustomOp>;

}  // namespace tiercel
