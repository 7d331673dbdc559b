#pragma once

#include <span>

#include "dnn/core/problem.h"

namespace tiercel {

// Asks one algorithm. Unless it gives a kernel, the operands are left as they were.
Prepared TryAlgorithm(const Algorithm& algorithm, Problem& problem);
Prepared TryAlgorithm(const GroupAlgorithm& algorithm, std::span<Problem> members);

struct Choice {
  Prepared prepared;  // If all declined, it holds the last reason.
  const char* algorithm = nullptr;
};

// The first algorithm for the problem's operator, or for the kind of group, that does not decline.
Choice Dispatch(std::span<const Algorithm> algorithms, Problem& problem);
Choice Dispatch(std::span<const GroupAlgorithm> algorithms, GroupKind kind,
                std::span<Problem> members);

}  // namespace tiercel
