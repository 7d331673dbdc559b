#include "lite/model/algorithm_lists.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "lite/c_error.h"

namespace tiercel::lite {
namespace {

bool Names(std::string_view given, const char* algorithm) {
  return given == "*" || given == algorithm;
}

Status CheckName(const char* name, const Device& device) {
  TIERCEL_TRY(RequireArgument(name, "disabled_kernels[i]"));
  char known[2048] = "";
  bool found = false;
  const auto offer = [&](const char* algorithm) {
    found |= Names(name, algorithm);
    const size_t used = std::strlen(known);
    std::snprintf(known + used, sizeof(known) - used, "%s%s", used == 0 ? "" : ", ", algorithm);
  };
  for (const Algorithm& algorithm : device.algorithms()) offer(algorithm.name);
  for (const GroupAlgorithm& algorithm : device.group_algorithms()) offer(algorithm.name);
  if (found) return {};
  return Error(StatusCode::kInvalidArgument, "no kernel of %s is named '%s'; its kernels are %s",
               device.name(), name, known);
}

template <class Entry>
Result<std::span<const Entry>> Keep(std::span<const Entry> all, std::span<const char* const> names,
                                    BumpAllocator& pool) {
  if (names.empty()) return all;
  TIERCEL_ASSIGN(const std::span<Entry> kept, pool.NewArray<Entry>(all.size()));
  size_t count = 0;
  for (const Entry& entry : all) {
    if (std::ranges::none_of(names, [&](const char* name) { return Names(name, entry.name); }))
      kept[count++] = entry;
  }
  return std::span<const Entry>(kept.first(count));
}

}  // namespace

Result<AlgorithmLists> AlgorithmLists::Without(std::span<const char* const> names,
                                               const Device& device, BumpAllocator& pool) {
  for (const char* name : names) TIERCEL_TRY(CheckName(name, device));
  AlgorithmLists lists;
  TIERCEL_ASSIGN(lists.single, Keep(device.algorithms(), names, pool));
  TIERCEL_ASSIGN(lists.groups, Keep(device.group_algorithms(), names, pool));
  return lists;
}

}  // namespace tiercel::lite
