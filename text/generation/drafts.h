#pragma once

#include <cstdint>
#include <span>

namespace tiercel::text {

inline constexpr size_t kLongestDraft = 7;

// Guesses how `tokens` go on: as they did after an earlier occurrence of their end. The longer that
// match, the longer the guess. Most texts have none, and then it is empty.
std::span<const int32_t> DraftFromContext(std::span<const int32_t> tokens);

}  // namespace tiercel::text
