#pragma once

#include <span>

#include "dnn/core/problem.h"

namespace tiercel::lite {

// What a step has to do by its definition, whichever algorithm runs it. See tiercel_step_info.
struct StepCost {
  // `reads_chain`: input 0 comes from the previous member of a group, and so never from memory.
  void Add(const Op& op, std::span<const Operand> inputs, std::span<const Operand> outputs,
           bool reads_chain, bool writes_chain);

  double operations = 0;
  double bytes = 0;
};

}  // namespace tiercel::lite
