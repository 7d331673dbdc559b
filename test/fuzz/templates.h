#pragma once

#include <string_view>

namespace tiercel::fuzz {

// A Target::read for chat templates. It throws if the text is not UTF-8, if the caller's text lost
// its guard, or if a rendering that a limit cut short succeeds with other text.
bool ReadTemplate(std::string_view file);

}  // namespace tiercel::fuzz
