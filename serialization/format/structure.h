#pragma once

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"
#include "serialization/format/program.h"

namespace tiercel::format {

// Checks what program.h and ops.h promise of a Program, short of types and shapes: indices,
// definition before use, operand counts, the tree of regions and the chains of groups.
Status VerifyStructure(const Program& program, Allocator& scratch);

}  // namespace tiercel::format
