#pragma once

#include "python/native/bindings.h"

namespace tiercel::python {

// The server's flags, routes and queues, for the deployments on a Ray cluster.
void BindServing(nb::module_& module);

}  // namespace tiercel::python
