#include <cmath>

#include "dnn/testing/catalogue.h"

namespace tiercel::check {

Case RecurrentCase(Precision precision, const RecurrentOp& op, const Dims& y) {
  const int64_t width = op.gates() * y[3];
  // As layers are initialized. Larger weights would magnify each step's rounding.
  const double bound = 1 / std::sqrt(y[3]);
  return {std::to_string(static_cast<int>(op.cell)) + " " + DimsText(y).c_str(),
          precision,
          op,
          {Floats({y[0], y[1], y[2], width}),
           Floats({y[2], width, y[3]}).Between(-bound, bound).Constant(),
           Floats({y[2], width}).Constant(), Floats({op.states(), y[2], y[1], y[3]})}};
}

Cases RecurrentCases(Precision precision) {
  using enum RecurrentCell;
  using enum RecurrentOp::Input;
  Cases cases;
  for (const RecurrentCell cell : {kTanh, kRelu, kGru, kLstm}) {
    cases.push_back(RecurrentCase(precision, {cell}, {4, 1, 1, 72}));
    Case ragged = RecurrentCase(precision, {cell, true}, {5, 11, 2, cell == kGru ? 16 : 5});
    ragged.steps[0].inputs.push_back(Typed(DType::kInt32, {11}).Values({5, 0, 2, 9, -1, 4}));
    cases.push_back(ragged);
  }
  Case strided = RecurrentCase(precision, {kLstm}, {3, 35, 2, 24});
  std::vector<Spec>& inputs = strided.steps[0].inputs;
  inputs[kX] = inputs[kX].Ordered({1, 0, 2, 3});
  inputs[kWeights].constant = false;
  inputs[kInitial] = inputs[kInitial].StoredAs(DType::kFloat32);
  cases.push_back(strided.Into(Spec().StoredAs(DType::kFloat32)));
  cases.push_back(RecurrentCase(precision, {kLstm}, {0, 2, 1, 8}));
  return cases;
}

}  // namespace tiercel::check
