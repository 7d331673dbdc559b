#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace tiercel::quantize {

// Quantizes the steps that are marked, of which there is at least one, and gives the model's error.
using Trial = std::function<double(const std::vector<bool>& quantized)>;

// Tries to get under `budget` with as few steps in float as it can, after quantizing all of them
// gave `error`. The caller keeps the best trial. `guesses` are the steps' own rounding errors.
// Returns the error that each step is estimated to cause alone, which is above zero.
std::vector<double> SearchForLossySteps(const std::vector<double>& guesses, double error,
                                        double budget, const Trial& trial);

// The search makes no more than this, which grows with the logarithm.
size_t MostTrials(size_t steps);

}  // namespace tiercel::quantize
