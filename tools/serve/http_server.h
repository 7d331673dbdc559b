#pragma once

#include "tools/serve/options.h"

namespace tiercel::serve {

// Loads the models, prints where it listens, and serves until SIGINT or SIGTERM. SIGHUP reloads the
// models. Throws an Error if it cannot start.
void Serve(const Options& options);

}  // namespace tiercel::serve
