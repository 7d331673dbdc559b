// Why a run's outputs depart from the baseline's.
#pragma once

#include "tools/cli/diff/comparison.h"
#include "tools/cli/report/diagnoses.h"

namespace tiercel::cli {

// The run in question, which departs.
struct Suspect {
  const DiffRunner& runner;
  const ModelArguments& arguments;
  const TierFile& file;
  const Outcome& outcome;
  const Outcome& baseline;
  double tolerance;
};

// The CPU in fp32 with only the reference kernels.
ModelOptions OnReferenceKernels();

// For when the optimized graph departs from `imported` even on the reference kernels. Bisects the
// rewrites.
Departure BlameRewrite(const Suspect& suspect, const TierFile& imported);

// Compares step by step with a recording of the same file, and tries the plan without each kernel
// under suspicion.
Departure BlameKernel(const Suspect& suspect, const Recording& recording, bool in_fp16);

}  // namespace tiercel::cli
