#pragma once

#include <string>
#include <vector>

#include "convert/arrays/array.h"
#include "tools/cli/io/labels.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/report/reports.h"

namespace tiercel::cli {

struct Ranking {
  size_t top = 0;          // How many classes to list; zero lists none.
  bool required = false;   // Whether it is an error that no output holds class scores.
  std::string label_file;  // For messages.
  Labels labels;           // With no readings if there is no file.
};

// Describes each output. Floating-point outputs of shape C, NxC or NxCx1x1 count as class scores;
// with labels, only those with a label for each class.
std::vector<OutputSummary> Summarize(const std::vector<NamedArray>& outputs,
                                     const Ranking& ranking);

}  // namespace tiercel::cli
