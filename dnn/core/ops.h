#pragma once

#include <cstdint>
#include <variant>

#include "dnn/core/ops/control.h"
#include "dnn/core/ops/convolution.h"
#include "dnn/core/ops/detection.h"
#include "dnn/core/ops/elementwise.h"
#include "dnn/core/ops/indexing.h"
#include "dnn/core/ops/linear_algebra.h"
#include "dnn/core/ops/movement.h"
#include "dnn/core/ops/recurrent.h"
#include "dnn/core/ops/reduction.h"
#include "dnn/core/ops/sequences.h"

// The core operators, in a header for each family. Each is a parameter struct with:
//   kId        its number in files; append-only
//   kName      for messages and plans
//   kOperands  how many inputs it takes, and which are host operands
//   Fields     calls visit(number, name, member) for each parameter. This drives saving, loading,
//              printing and hashing. Numbers are append-only, and a member's default never changes,
//              because files leave defaults out. A member is a bool, an integer, a float, an enum
//              with an IsValid overload, Dims, a span of int64 or a ScalarProgram.
// Axes in parameters are never negative. Axes in host operands may count from the end.

namespace tiercel {

// Trivially copyable; spans are borrowed from the graph or the file.
using Op = decltype(ElementwiseOps() + LinearAlgebraOps() + ConvolutionOps() + ReductionOps() +
                    MovementOps() + IndexingOps() + DetectionOps() + SequenceOps() +
                    RecurrentOps() + ControlOps())::Variant;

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

}  // namespace tiercel
