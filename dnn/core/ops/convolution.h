#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"
#include "dnn/core/scalar_program.h"
#include "dnn/core/tensor_desc.h"

// Operators that slide a window over channels-last tensors. linear_algebra.h explains epilogues.

namespace tiercel {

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

using ConvolutionOps = OpList<ConvOp, LocalConvOp, PoolOp>;

}  // namespace tiercel
