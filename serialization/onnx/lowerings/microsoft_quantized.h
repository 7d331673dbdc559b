#pragma once

#include "serialization/onnx/lowerings/block_matmul.h"

// What MatMulNBits shares with the other operators whose weights are packed in its way.

namespace tiercel::onnx {

// `a` times the weights, which stay packed if BlockMatMul can hold them.
Tensor MultiplyColumns(Tensor a, const PackedColumns& w, bool may_round_input);
// An attribute that must be 2, 4 or 8.
int ReadBits(Node& node, const char* name = "bits", int64_t absent = 4);
// Whether the node's `accuracy_level` lets the input be rounded to int8.
bool MayRoundInput(Node& node);
// Gives each field of the bytes, lowest first, an element of its own along the last axis.
Tensor Unpacked(Tensor bytes, int bits);

}  // namespace tiercel::onnx
