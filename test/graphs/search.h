#pragma once

#include <cstdint>
#include <string>

#include "test/graphs/judge.h"

namespace tiercel::graph {

struct Findings {
  std::string Counts() const;

  uint64_t agreed = 0;
  uint64_t unstable = 0;
  uint64_t invalid = 0;
  uint64_t disagreed = 0;
  std::string faults;  // Each one shrunk, as a case, with the first rule that broke it.
};

// Judges the random graphs of `count` seeds, or stops at the tenth on which the runs disagree.
Findings Search(uint64_t first, uint64_t count, const Subject& subject);

}  // namespace tiercel::graph
