#pragma once

#include "dnn/core/problem.h"

namespace tiercel::lite {

// Wraps a kernel that was prepared for the host so that it runs inside a GPU's plan: each run
// fetches the inputs, waits, computes and sends the outputs back. `problem` is what it was prepared
// for.
Prepared RunThroughHost(const Prepared& on_host, const Problem& problem);

}  // namespace tiercel::lite
