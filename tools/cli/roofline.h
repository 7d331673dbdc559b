#pragma once

#include <string>

#include "tools/cli/commands.h"
#include "tools/cli/report/diagnoses.h"

namespace tiercel::cli {

// The best that the device and the threads of `arguments` reach now, on a large MatMul and
// on a pass over more memory than the caches hold.
Roofline MeasureRoofline(const ModelArguments& arguments, const std::string& precision);

}  // namespace tiercel::cli
