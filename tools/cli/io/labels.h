#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tiercel::cli {

// The class names of a label file.
struct Labels {
  using Names = std::vector<std::string>;

  // By class number, or null if the file does not have so many. Throws a Failure if it has them in
  // two ways.
  const Names* For(size_t classes) const;

  // Only the number of classes can tell whether a blank line is a class, or "label" is a header.
  // Each has another length, and the likeliest is first.
  std::vector<Names> readings;
  // If not empty, why the reading of `doubtful_classes` names may be off by one.
  std::string doubt = {};
  size_t doubtful_classes = 0;
};

// Takes UTF-8 text with:
//  - a name on each line, under an optional header such as "name";
//  - a number and a name on each line, in either order, parted by one of ",;:", a tab or a space,
//    under an optional header;
//  - JSON: a list, an object keyed by number, or an object with such an "id2label".
// Numbers may start from 0 or 1. Throws a Failure that says what is wrong.
Labels ParseLabels(std::string_view bytes);

}  // namespace tiercel::cli
