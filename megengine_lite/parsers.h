#pragma once

#include <string>

#include "lite-c/global_c.h"
#include "megengine_lite/ciphers.h"
#include "megengine_lite/settings.h"

// The process's readers of a package's settings, by name. Thread-safe.

namespace tiercel::megengine_lite {

void RegisterParser(const std::string& name, LiteParseInfoFunc parse);

// Lays what a package says over `settings`. `model` is the name in the package's header.
void Parse(const std::string& parser, ByteSpan text, const std::string& model, Settings& settings);

}  // namespace tiercel::megengine_lite
