#pragma once

#include <string_view>

#include "serialization/format/program.h"

namespace tiercel::format {

// The constant that holds an attachment's bytes, or null if there is none of that name.
Result<const Constant*> FindAttachment(const Program& program, std::string_view name);

}  // namespace tiercel::format
