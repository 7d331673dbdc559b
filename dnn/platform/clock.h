#pragma once

#include <cstdint>

namespace tiercel::platform {

// Since some fixed moment. It never goes back.
double Seconds();
// The same clock, up to a scheduler's tick behind, at a fifth of the cost.
double CoarseSeconds();
// The time of day, which differs between processes that start alike.
int64_t WallNanoseconds();

void Sleep(double seconds);

}  // namespace tiercel::platform
