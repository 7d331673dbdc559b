#pragma once

#include <vector>

#include "serialization/mge/package/package.h"
#include "serialization/mge/source.h"

namespace tiercel::mge {

// A whole file: a graph, perhaps inside a package or followed by test cases.
struct SourceFile {
  SourceGraph model;
  // Each has an output for each of the model's inputs, in the order of the inputs' names.
  std::vector<SourceGraph> test_cases;
  Package package;  // The graphs may point into it.
};

// `file` must outlive the result.
// If `file` is a read-only mapping of a file, its pages are dropped as its weights are copied.
SourceFile ReadFile(FileBytes file, bool is_mapped = false);

}  // namespace tiercel::mge
