#include "text/generation/drafts.h"

#include <algorithm>

namespace tiercel::text {

// A wrong guess wastes its rows, so the stake grows only while a passage goes on repeating. With
// the token before it, a draft makes 2, 4 or 8 rows.
std::span<const int32_t> DraftFromContext(std::span<const int32_t> tokens) {
  constexpr size_t kShortestMatch = 3;
  constexpr size_t kSureMatch = 10;
  const size_t size = tokens.size();
  size_t longest = 0;
  size_t follows = 0;
  // Of equal matches the latest is best, unless too few tokens follow it, as in a short cycle.
  const auto is_short = [&] { return size - follows < kLongestDraft; };
  for (size_t end = size; end-- > kShortestMatch && (longest < kSureMatch || is_short());) {
    const size_t limit = std::min(end, kSureMatch);
    size_t length = 0;
    while (length < limit && tokens[end - 1 - length] == tokens[size - 1 - length]) ++length;
    if (length < longest || (length == longest && !is_short())) continue;
    longest = length;
    follows = end;
  }
  if (longest < kShortestMatch) return {};
  const size_t stake = longest >= kSureMatch ? kLongestDraft : longest >= 5 ? 3 : 1;
  return tokens.subspan(follows, std::min(stake, size - follows));
}

}  // namespace tiercel::text
