#pragma once

#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/block_weights.h"

namespace tiercel::cpu {

// A BlockMatMul's constant weights, packed once. Codes of 2 bits are widened to 4.
Result<BlockPanels> PackBlocks(Problem& problem);

// `columns` begin on a panel.
inline BlockPanels ColumnsOf(BlockPanels panels, Part columns) {
  panels.first += columns.begin * panels.blocks * (kBlockHeaderBytes + 4 * panels.words);
  panels.columns = columns.size;
  return panels;
}

}  // namespace tiercel::cpu
