#include "convert/quantize/search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

// The errors of different steps are nearly independent, so their squares, here "losses", add up.

namespace tiercel::quantize {
namespace {

using Steps = std::span<const size_t>;

constexpr double kMinLoss = 1e-12;

struct Group {
  Steps steps;
  double loss;
};

size_t MostProbes(size_t steps) { return 2 * std::bit_width(steps) + 2; }

// A model that gives NaN is as bad as one that is far off.
double LossOf(double error) {
  constexpr double kWorst = 10;
  return error < kWorst ? error * error : kWorst * kWorst;
}

std::vector<size_t> LargestFirst(const std::vector<double>& values) {
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return values[i]; });
  return order;
}

double TryOnly(Steps steps, size_t count, const Trial& trial) {
  std::vector<bool> quantized(count);
  for (const size_t step : steps) quantized[step] = true;
  return trial(quantized);
}

// Keeps halving the group that loses most.
std::vector<Group> MeasureGroups(Steps all, double loss, double allowed, const Trial& trial) {
  std::vector<Group> groups = {{all, loss}};
  const auto unexplained = [](const Group& g) { return g.steps.size() > 1 ? g.loss : 0; };
  for (size_t probes = 0; probes + 2 <= MostProbes(all.size());) {
    // With the single steps in float, the rest would fit with room to spare.
    if (std::transform_reduce(groups.begin(), groups.end(), 0.0, std::plus(), unexplained) <=
        allowed / 2) {
      break;
    }
    const auto measure = [&](Steps steps) {
      ++probes;
      return LossOf(TryOnly(steps, all.size(), trial));
    };
    Group& group = *std::ranges::max_element(groups, {}, unexplained);
    const Steps first = group.steps.first(group.steps.size() / 2);
    const Steps second = group.steps.subspan(first.size());
    const double second_loss = measure(second);
    // Large losses no longer add up, and what is left of one is mostly noise.
    const bool can_subtract = second_loss < 16 * allowed;
    group = {first, can_subtract ? std::max(group.loss - second_loss, 0.0) : measure(first)};
    groups.push_back({second, second_loss});
  }
  return groups;
}

// Shares each group's loss out, in proportion to earlier estimates.
std::vector<double> ShareOut(const std::vector<Group>& groups, const std::vector<double>& guesses) {
  const auto weight = [&](size_t step) { return std::max(guesses[step], kMinLoss); };
  std::vector<double> losses(guesses.size());
  for (const auto& [steps, loss] : groups) {
    const double total =
        std::transform_reduce(steps.begin(), steps.end(), 0.0, std::plus(), weight);
    for (const size_t step : steps) losses[step] = loss * weight(step) / total;
  }
  return losses;
}

// For how many of the lossiest steps were left in float, the loss that the others then caused.
using Curve = std::map<size_t, double>;

// Bisects for the fewest that are enough, starting from the estimate. `enough` are known to be.
size_t FindFewest(const std::vector<double>& losses, size_t enough, double budget,
                  const Trial& trial, Curve& curve) {
  const std::vector<size_t> order = LargestFirst(losses);
  size_t next = order.size();
  for (double rest = 0; next > 1; --next) {
    rest += losses[order[next - 1]];
    if (rest > budget * budget) break;
  }
  next = std::min(next, enough - 1);
  for (size_t too_few = 0; too_few + 1 < enough; next = std::midpoint(too_few, enough)) {
    const double error = TryOnly(Steps(order).subspan(next), order.size(), trial);
    curve[next] = LossOf(error);
    (error <= budget ? enough : too_few) = next;
  }
  return enough;
}

// What the curve falls by between two points is the loss of the steps between them.
std::vector<double> CorrectLosses(const std::vector<double>& losses, const Curve& curve) {
  const std::vector<size_t> order = LargestFirst(losses);
  std::vector<Group> groups;
  for (auto from = curve.begin(), to = std::next(from); to != curve.end(); from = to++) {
    groups.push_back({Steps(order).subspan(from->first, to->first - from->first),
                      std::max(from->second - to->second, 0.0)});
  }
  return ShareOut(groups, losses);
}

}  // namespace

size_t MostTrials(size_t steps) { return MostProbes(steps) + 2 * (std::bit_width(steps) + 1); }

std::vector<double> SearchForLossySteps(const std::vector<double>& guesses, double error,
                                        double budget, const Trial& trial) {
  std::vector<double> losses(guesses.size());
  std::ranges::transform(guesses, losses.begin(), LossOf);
  const std::vector<size_t> suspects = LargestFirst(losses);
  losses = ShareOut(MeasureGroups(suspects, LossOf(error), budget * budget, trial), losses);
  Curve curve = {{0, LossOf(error)}, {losses.size(), 0}};
  const size_t enough = FindFewest(losses, losses.size(), budget, trial, curve);
  // One step that was underrated keeps all before it in float, and shows as a drop in the curve.
  std::vector<double> corrected = CorrectLosses(losses, curve);
  const std::vector<size_t> order = LargestFirst(losses);
  if (!std::ranges::is_permutation(Steps(order).first(enough - 1),
                                   Steps(LargestFirst(corrected)).first(enough - 1))) {
    losses = std::move(corrected);
    FindFewest(losses, enough, budget, trial, curve);
  }
  for (double& loss : losses) loss = std::sqrt(std::max(loss, kMinLoss));
  return losses;
}

}  // namespace tiercel::quantize
