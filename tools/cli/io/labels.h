#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tiercel::cli {

// Returns the class names in a UTF-8 label file, by class number. It takes:
//  - a name on each line;
//  - a number and a name on each line, in either order, parted by one of ",;:" or a tab, under an
//  optional header;
//  - JSON: a list, an object keyed by number, or an object with such an "id2label".
// Numbers may start from 0 or 1. Throws a Failure that says what is wrong.
std::vector<std::string> ParseLabels(std::string_view bytes);

}  // namespace tiercel::cli
