// The server's command line, for `tiercel serve` and for the replicas on a Ray cluster.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/serve/options.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tiercel::serve {

// Gives `command` the server's arguments, and has it call `run` if they are sound.
void AddFlags(CLI::App& command, std::function<void(const Options&)> run);

// Throws an Error with TIERCEL_INVALID_ARGUMENT.
Options ParseFlags(std::vector<std::string> arguments);

}  // namespace tiercel::serve
