#pragma once

#include <variant>

#include "dnn/core/shape_rules/context.h"
#include "dnn/core/shape_rules/convolution.h"
#include "dnn/core/shape_rules/detection.h"
#include "dnn/core/shape_rules/elementwise.h"
#include "dnn/core/shape_rules/indexing.h"
#include "dnn/core/shape_rules/linear_algebra.h"
#include "dnn/core/shape_rules/movement.h"
#include "dnn/core/shape_rules/recurrent.h"
#include "dnn/core/shape_rules/reduction.h"
#include "dnn/core/shape_rules/sequences.h"
#include "dnn/core/shape_rules/shape_expr.h"

// Heavy: include it in one source file per context.

namespace tiercel {

// Checks the operator's parameters, operand count, types and shapes, and calls AddOutput for each
// output. The operators that the executor carries out have no rule.
template <ShapeContext C>
Status InferShapes(C& c, const Op& op) {
  const Operands operands = OperandsOf(op);
  if (c.input_count() < operands.min || c.input_count() > operands.max) {
    return Error(shape_rules::kInvalid, "expected %d to %d inputs, found %d", operands.min,
                 operands.max, c.input_count());
  }
  for (int i = operands.first_host; i < c.input_count(); ++i) {
    if (!IsInteger(c.type(i)) || c.shape(i).size() > 1) {
      return Error(shape_rules::kInvalid,
                   "expected input %d to be a list of integers, found %s of shape %s", i,
                   NameOf(c.type(i)), c.Text(c.shape(i)).c_str());
    }
  }
  return std::visit(
      [&]<class Parameters>(const Parameters& parameters) -> Status {
        if constexpr (Parameters::kOperands.by_executor) {
          return Error(StatusCode::kInternal, "%s has no shape rule", Parameters::kName);
        } else {
          return shape_rules::Infer(c, parameters);
        }
      },
      op);
}

}  // namespace tiercel
