#include "lite/plan/liveness.h"

#include <algorithm>
#include <ranges>

namespace tiercel::lite {

bool Liveness::needs(const format::Step& step) const {
  return std::ranges::any_of(std::span(live_).subspan(step.first_output, step.output_count),
                             std::identity());
}

void Liveness::Propagate() {
  std::ranges::fill(live_, false);
  for (size_t i = 0; i < region_.results.size(); ++i) live_[region_.results[i]] |= wants_result(i);
  for (const format::Step& step : region_.steps | std::views::reverse) {
    if (!needs(step)) continue;
    for (const uint32_t value : step.inputs) live_[value] = true;
  }
}

}  // namespace tiercel::lite
