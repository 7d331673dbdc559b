#pragma once

#include <string>
#include <vector>

#include "serialization/mge/source.h"

// A dump with test cases has an extra input for each output, and AssertEqual compares the two.

namespace tiercel::mge {

struct Assertion {
  std::string expected_input;
  std::string output;
  float tolerance;
};

// Leaves the model as it would have been dumped without test cases, with a name of its own for
// each output.
std::vector<Assertion> RemoveAssertions(SourceGraph& graph);

}  // namespace tiercel::mge
