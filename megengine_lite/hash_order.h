#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace tiercel::megengine_lite {

// Lite numbers a model's inputs, and a callback's tensors, as it meets them in a hash table of
// their names. Programs that go by number depend on that, and libstdc++'s table repeats it.
template <class Named>
std::vector<Named> InHashOrder(const std::vector<Named>& items) {
  std::unordered_map<std::string, const Named*> table;
  for (const Named& item : items) table[item.name] = &item;
  std::vector<Named> ordered;
  ordered.reserve(table.size());
  for (const auto& [name, item] : table) ordered.push_back(*item);
  return ordered;
}

}  // namespace tiercel::megengine_lite
