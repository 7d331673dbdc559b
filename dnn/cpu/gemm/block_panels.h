#pragma once

#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/block_weights.h"

namespace tiercel::cpu {

// A constant input that holds the weights of `op`, packed once. Codes of 2 bits are widened to 4.
// In a stack of such weights, each begins on a new panel; the result describes the first.
Result<BlockPanels> PackBlocks(Problem& problem, int input, const BlockMatMulOp& op);

// `columns` begin on a panel.
inline BlockPanels ColumnsOf(BlockPanels panels, Part columns) {
  panels.first += columns.begin * panels.blocks * (kBlockHeaderBytes + 4 * panels.words);
  panels.columns = columns.size;
  return panels;
}

}  // namespace tiercel::cpu
