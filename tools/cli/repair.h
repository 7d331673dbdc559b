#pragma once

#include "tools/cli/commands.h"
#include "tools/cli/report/reports.h"

namespace tiercel::cli {

// Runs a source model on the input files in fp32, on the CPU, and finds the nodes that read or
// write values beyond float16's range and that the optimizer would not keep in fp32 by itself.
RepairReport FindOverflows(const CommonOptions& common);

}  // namespace tiercel::cli
