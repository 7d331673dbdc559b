#pragma once

#include "dnn/core/ops.h"
#include "dnn/core/tensor_desc.h"

namespace tiercel {

// A Conv's or Pool's geometry with its pads settled; each list has one entry per spatial dimension.
// Tap k of output o reads input o * stride + k * dilation - pad_begin.
struct WindowGeometry {
  Dims input;
  Dims output;
  Dims kernel;
  Dims strides;
  Dims dilations;
  Dims pads_begin;
  Dims pads_end;
};

// The shapes are the step's whole input, weights and output.
WindowGeometry ResolveWindow(const ConvOp& op, const Dims& x, const Dims& w, const Dims& y);
WindowGeometry ResolveWindow(const LocalConvOp& op, const Dims& x, const Dims& w, const Dims& y);
WindowGeometry ResolveWindow(const PoolOp& op, const Dims& x, const Dims& y);

// Adds leading dimensions of size 1 until there are `rank`, so that a 2-D kernel serves 1-D too.
WindowGeometry WithSpatialRank(const WindowGeometry& geometry, int rank);

}  // namespace tiercel
