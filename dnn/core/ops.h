#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "dnn/core/executor_ops.h"
#include "dnn/core/inline_vector.h"
#include "dnn/core/operands.h"
#include "dnn/core/rare_ops.h"
#include "dnn/core/scalar_program.h"
#include "dnn/core/tensor_desc.h"

// The core operators. Each is a parameter struct with:
//   kId        its number in files; append-only
//   kName      for messages and plans
//   kOperands  how many inputs it takes, and which are host operands
//   Fields     calls visit(number, name, member) for each parameter. This drives saving, loading,
//              printing and hashing. Numbers are append-only, and a member's default never changes,
//              because files leave defaults out. A member is a bool, an integer, a float, an enum
//              with an IsValid overload, Dims, a span of int64 or a ScalarProgram.
// Axes in parameters are never negative. Axes in host operands may count from the end.

namespace tiercel {

// ---- Elementwise ----

// Runs `program` on every element of the inputs, which broadcast against each other as in NumPy.
struct MapOp {
  static constexpr uint16_t kId = 1;
  static constexpr const char* kName = "Map";
  static constexpr Operands kOperands = {1, kMaxProgramInputs};
  void Fields(auto& visit) { visit(1, "program", program); }

  ScalarProgram program;
};

// ---- Heavy ----
// An epilogue, if not empty, computes each output element. Its input 0 is the sum, of
// AccumulatorType; its input j is the operator's input j + 1, which broadcasts to the output's
// shape without enlarging it. With no epilogue the output has the inputs' type if that is a float
// type, and else the accumulator's. The two factors have one type, but uint8 and int8 may mix.

inline constexpr int kFirstEpilogueOperand = 2;

// a [..., M, K], b [..., K, N], epilogue operands -> [..., M, N]. Leading dimensions broadcast.
struct MatMulOp {
  static constexpr uint16_t kId = 2;
  static constexpr const char* kName = "MatMul";
  static constexpr Operands kOperands = {2, kMaxProgramInputs + 1};
  void Fields(auto& visit) { visit(1, "epilogue", epilogue); }

  ScalarProgram epilogue;
};

// A product with weights that are quantized in blocks along K, and stay so in memory.
// a [..., M, K] of floats, w uint8 [N, ceil(K / block), BlockBytes()], epilogue operands
//   -> [..., M, N].
// A block holds a float32 scale, a uint8 zero point, then `block` unsigned codes, the first of each
// byte in its low bits. A weight is (code - zero point) * scale. Codes past K are ignored.
struct BlockMatMulOp {
  static constexpr uint16_t kId = 33;
  static constexpr const char* kName = "BlockMatMul";
  static constexpr Operands kOperands = {2, kMaxProgramInputs + 1};
  void Fields(auto& visit) {
    visit(1, "epilogue", epilogue);
    visit(2, "bits", bits);
    visit(3, "block", block);
    visit(4, "may_round_input", may_round_input);
  }

  static constexpr int kZeroPointOffset = 4;
  static constexpr int kCodesOffset = 5;
  int64_t BlockBytes() const { return kCodesOffset + int64_t{block} * bits / 8; }

  ScalarProgram epilogue;
  int bits = 4;    // 2, 4 or 8.
  int block = 32;  // A multiple of 16.
  // A kernel may round `a` to 8 bits, with a scale for each block or less.
  bool may_round_input = false;
};

// The "same" modes ignore the pads and choose them so that output = ceil(input / stride), with
// the odd one at the end (upper) or at the beginning (lower).
enum class PadMode : uint8_t { kExplicit = 0, kSameUpper = 1, kSameLower = 2 };
inline bool IsValid(PadMode mode) { return mode <= PadMode::kSameLower; }

// How a kernel slides. Each list has one entry per spatial dimension. Kernels use ResolveWindow.
struct Window {
  void Fields(auto& visit) {
    visit(1, "strides", strides);
    visit(2, "dilations", dilations);
    visit(3, "pads_begin", pads_begin);
    visit(4, "pads_end", pads_end);
    visit(5, "pad_mode", pad_mode);
  }

  Dims strides;
  Dims dilations;
  Dims pads_begin;
  Dims pads_end;
  PadMode pad_mode = PadMode::kExplicit;
};

// x [N, spatial..., C], w [O, kernel..., C / groups], epilogue operands -> [N, spatial..., O].
struct ConvOp {
  static constexpr uint16_t kId = 3;
  static constexpr const char* kName = "Conv";
  static constexpr Operands kOperands = {2, kMaxProgramInputs + 1};
  void Fields(auto& visit) {
    window.Fields(visit);
    visit(16, "groups", groups);
    visit(17, "epilogue", epilogue);
    visit(18, "pad_value", pad_value);
  }

  Window window;
  int64_t groups = 1;
  ScalarProgram epilogue;
  // What the padding of a uint8 or int8 input holds: its zero point. Otherwise 0.
  int64_t pad_value = 0;
};

// A 2-D convolution whose filter depends on the place. The output plane is cut into TH x TW equal
// tiles, each with a filter of its own: one tile is an ordinary convolution in G groups, and a tile
// for each pixel a locally connected layer.
// x [N, H, W, C], w [TH, TW, G, KH, KW, C / G, O / G], epilogue operands -> [N, OH, OW, O].
struct LocalConvOp {
  static constexpr uint16_t kId = 21;
  static constexpr const char* kName = "LocalConv";
  static constexpr Operands kOperands = {2, kMaxProgramInputs + 1};
  void Fields(auto& visit) {
    window.Fields(visit);
    visit(17, "epilogue", epilogue);
  }

  Window window;
  ScalarProgram epilogue;
};

enum class PoolKind : uint8_t { kMax = 0, kAverage = 1 };
inline bool IsValid(PoolKind kind) { return kind <= PoolKind::kAverage; }

// x [N, spatial..., C] -> [N, spatial..., C]. Global pooling is a Reduce.
struct PoolOp {
  static constexpr uint16_t kId = 4;
  static constexpr const char* kName = "Pool";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) {
    window.Fields(visit);
    visit(16, "kind", kind);
    visit(17, "kernel", kernel);
    visit(18, "ceil_mode", ceil_mode);
    visit(19, "count_padding", count_padding);
  }

  Window window;
  PoolKind kind = PoolKind::kMax;
  Dims kernel;
  // Adds a last, partial window, unless it would start in the end padding.
  bool ceil_mode = false;
  // An average's divisor counts the padding, though never what ceil_mode reaches beyond it.
  bool count_padding = false;
};

// softmax(scale * q k^T + mask) v, per head.
// q [B, Sq, H, D], k [B, Sk, Hkv, D], v [B, Sk, Hkv, Dv], optional mask -> [B, Sq, H, Dv].
// Head h reads key head h / (H / Hkv). The mask has q's stated type and rank 4, broadcasts to
// [B, H, Sq, Sk], and may hold -inf or the lowest finite value.
struct AttentionOp {
  static constexpr uint16_t kId = 5;
  static constexpr const char* kName = "Attention";
  static constexpr Operands kOperands = {3, 4};
  void Fields(auto& visit) {
    visit(1, "scale", scale);
    visit(2, "causal", causal);
    visit(3, "zero_masked_rows", zero_masked_rows);
  }

  float scale = 1;
  // Query i sees the keys up to i + Sk - Sq.
  bool causal = false;
  // Has no effect, but files hold it: a row whose scores are all -inf always gives zeros.
  bool zero_masked_rows = false;
};

// ---- Row-wise ----

// Max and Min propagate NaN. Over no elements they give the type's lowest and highest value (an
// infinity for floats).
enum class ReduceKind : uint8_t { kSum = 0, kMean = 1, kMax = 2, kMin = 3, kProduct = 4 };
inline bool IsValid(ReduceKind kind) { return kind <= ReduceKind::kProduct; }

// x, axes -> x reduced over exactly those axes; none means none.
struct ReduceOp {
  static constexpr uint16_t kId = 6;
  static constexpr const char* kName = "Reduce";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& visit) {
    visit(1, "kind", kind);
    visit(2, "keep_dims", keep_dims);
  }

  ReduceKind kind = ReduceKind::kSum;
  bool keep_dims = false;
};

struct SoftmaxOp {
  static constexpr uint16_t kId = 7;
  static constexpr const char* kName = "Softmax";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) {
    visit(1, "axis", axis);
    visit(2, "log", log);
  }

  int axis = 0;
  bool log = false;
};

// x, optional scale, optional bias -> (x - mean) / sqrt(variance + epsilon) * scale + bias, over
// the dimensions from `axis` on. Scale and bias have exactly those dimensions.
struct NormOp {
  static constexpr uint16_t kId = 8;
  static constexpr const char* kName = "Norm";
  static constexpr Operands kOperands = {1, 3};
  void Fields(auto& visit) {
    visit(1, "axis", axis);
    visit(2, "epsilon", epsilon);
    visit(3, "center", center);
  }

  int axis = 0;
  float epsilon = 0;
  // False takes the mean as zero: the RMS norm.
  bool center = true;
};

// ---- Movement ----
// Reshape, Transpose, Slice and Broadcast are views, and Concat is copies into views. The planner
// carries them out (views.h), so they have no kernels.

// What Reshape's second input holds.
enum class ReshapeMode : uint8_t {
  kTarget = 0,           // The new shape; one -1 stands for what is left.
  kTargetCopyZeros = 1,  // Likewise, and 0 stands for the input's dimension at that place.
  kSqueeze = 2,          // The input's axes, of size 1, to remove.
  kUnsqueeze = 3,        // The output's axes, of size 1, to insert.
};
inline bool IsValid(ReshapeMode mode) { return mode <= ReshapeMode::kUnsqueeze; }

struct ReshapeOp {
  static constexpr uint16_t kId = 9;
  static constexpr const char* kName = "Reshape";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& visit) { visit(1, "mode", mode); }

  ReshapeMode mode = ReshapeMode::kTarget;
};

// Output dimension i is input dimension permutation[i].
struct TransposeOp {
  static constexpr uint16_t kId = 10;
  static constexpr const char* kName = "Transpose";
  static constexpr Operands kOperands = {};
  void Fields(auto& visit) { visit(1, "permutation", permutation); }

  Dims permutation;
};

// x, starts, ends, axes, steps. Negative bounds count from the end, and bounds are then clamped,
// as in ONNX.
struct SliceOp {
  static constexpr uint16_t kId = 11;
  static constexpr const char* kName = "Slice";
  static constexpr Operands kOperands = {5, 5, 1};
  void Fields(auto& /*visit*/) {}
};

// x, shape -> x broadcast against a tensor of that shape, both ways.
struct BroadcastOp {
  static constexpr uint16_t kId = 12;
  static constexpr const char* kName = "Broadcast";
  static constexpr Operands kOperands = {2, 2, 1};
  void Fields(auto& /*visit*/) {}
};

struct ConcatOp {
  static constexpr uint16_t kId = 13;
  static constexpr const char* kName = "Concat";
  static constexpr Operands kOperands = {1, kAnyCount};
  void Fields(auto& visit) { visit(1, "axis", axis); }

  int axis = 0;
};

enum class PadFill : uint8_t { kConstant = 0, kReflect = 1, kEdge = 2, kWrap = 3 };
inline bool IsValid(PadFill fill) { return fill <= PadFill::kWrap; }

// x, the constant (one element), pads (all beginnings, then all ends). Negative pads crop first.
struct PadOp {
  static constexpr uint16_t kId = 14;
  static constexpr const char* kName = "Pad";
  static constexpr Operands kOperands = {3, 3, 2};
  void Fields(auto& visit) { visit(1, "fill", fill); }

  PadFill fill = PadFill::kConstant;
};

enum class GatherMode : uint8_t {
  kSlices = 0,    // ONNX's Gather along `axis`.
  kElements = 1,  // ONNX's GatherElements along `axis`.
  kTuples = 2,    // ONNX's GatherND, with `axis` batch dimensions.
};
inline bool IsValid(GatherMode mode) { return mode <= GatherMode::kTuples; }

// x, indices (int32 or int64). A negative index counts from the end; one out of range is an error.
struct GatherOp {
  static constexpr uint16_t kId = 15;
  static constexpr const char* kName = "Gather";
  static constexpr Operands kOperands = {2, 2};
  void Fields(auto& visit) {
    visit(1, "mode", mode);
    visit(2, "axis", axis);
  }

  GatherMode mode = GatherMode::kSlices;
  int axis = 0;
};

// count -> int64 [count]: 0, 1, 2 and so on. A negative count gives none.
struct IotaOp {
  static constexpr uint16_t kId = 16;
  static constexpr const char* kName = "Iota";
  static constexpr Operands kOperands = {1, 1, 0};
  void Fields(auto& /*visit*/) {}
};

// ---- Shape and control ----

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

// ---- Data-dependent ----
// These fill the front of an output of the largest possible size and give the count beside it. A
// Slice by that count follows, so a size that depends on data is only ever a host operand.

// x -> int64 [rank, elements] of coordinates in row-major order, then zeros; int64 [1], the count.
struct NonZeroOp {
  static constexpr uint16_t kId = 20;
  static constexpr const char* kName = "NonZero";
  static constexpr Operands kOperands = {};
  void Fields(auto& /*visit*/) {}
};

// Trivially copyable; spans are borrowed from the graph or the file.
using Op = std::variant<MapOp, MatMulOp, ConvOp, PoolOp, AttentionOp, ReduceOp, SoftmaxOp, NormOp,
                        ReshapeOp, TransposeOp, SliceOp, BroadcastOp, ConcatOp, PadOp, GatherOp,
                        IotaOp, ShapeExprOp, IfOp, LoopOp, NonZeroOp, LocalConvOp, ScanOp, TopKOp,
                        ScatterOp, LookupOp, BitCastOp, RoiPoolOp, SuppressOp, DftOp, DetOp,
                        RandomOp, TreesOp, BoxOp, UnboxOp, TextOp, CustomOp, BlockMatMulOp>;

uint16_t IdOf(const Op& op);
const char* NameOf(const Op& op);
Operands OperandsOf(const Op& op);
// Sets `op` to the defaults of the operator with that id. False if there is none.
bool MakeOp(uint16_t id, Op& op);
// Null for an operator that takes no epilogue.
const ScalarProgram* EpilogueOf(const Op& op);
ScalarProgram* EpilogueOf(Op& op);

// Calls visit(number, name, member) for each parameter. To read a const Op, pass a copy.
void VisitFields(Op& op, auto&& visit) {
  std::visit([&](auto& parameters) { parameters.Fields(visit); }, op);
}

// See groups.h, which can then gain a kind without recompiling every kernel.
enum class GroupKind : uint8_t;

}  // namespace tiercel
