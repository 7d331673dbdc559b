// Fits the cost model's constants to what the benchmark printed on an H100:
//
//   fit TIMES [float32] < layers.txt
//
// It prints how well today's constants and the fitted ones do, and then the latter. The layers
// whose names start with "unseen." are left out of the fit, and have figures of their own.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "dnn/cuda/gemm/benchmark/fixture.h"
#include "dnn/cuda/gemm/sm90_cost_model.h"

namespace tiercel::cuda::gemm {
namespace {

constexpr Machine kH100 = {
    .multiprocessors = 132, .shared_bytes = 227 << 10, .max_cluster_blocks = 8};

struct Parameter {
  const char* name;
  double CostConstants::* value;
};
#define TIERCEL_LIST_COST(name, ...) {#name, &CostConstants::name},
constexpr Parameter kParameters[] = {TIERCEL_HOPPER_COSTS(TIERCEL_LIST_COST)};

struct TimedLayer {
  // The logarithm of each plan's estimate.
  std::vector<double> Estimates(const CostConstants& constants) const {
    std::vector<double> estimates(plans.size());
    std::ranges::transform(plans, estimates.begin(), [&](const GemmPlan& plan) {
      return std::log(EstimateMicroseconds(shape, kH100, plan, constants));
    });
    return estimates;
  }

  GemmShape shape;
  std::vector<GemmPlan> plans;
  std::vector<double> times;  // Logarithms too.
};
using Layers = std::vector<TimedLayer>;

// By the names of the layer and of the plan.
using Times = std::map<std::pair<std::string, std::string>, double>;

Times ReadTimes(std::istream& report) {
  Times times;
  for (std::string line; std::getline(report, line);) {
    std::string layer, plan, estimate;
    double microseconds = 0;
    if (std::istringstream(line) >> layer >> plan >> estimate >> microseconds) {
      times[{layer, plan}] = microseconds;
    }
  }
  return times;
}

TimedLayer Match(const Layer& layer, const Times& times) {
  TimedLayer timed = {.shape = layer.shape};
  if (WhyGemmUnsupported(layer.shape) != nullptr) return timed;
  ForEachPlan(layer.shape, kH100, [&](const GemmPlan& plan) {
    const auto found = times.find({layer.name, NameOf(plan.schedule).data()});
    if (found == times.end()) return;
    timed.plans.push_back(plan);
    timed.times.push_back(std::log(found->second));
  });
  return timed;
}

// Mostly the time lost by choosing a slow plan. The choice is soft, so that the loss has a slope.
double Loss(const Layers& layers, const CostConstants& constants) {
  constexpr double kSoftness = 0.02;
  double loss = 0;
  for (const TimedLayer& layer : layers) {
    const std::vector<double> estimates = layer.Estimates(constants);
    const double least = std::ranges::min(estimates);
    double shares = 0;
    double time = 0;
    double squares = 0;
    for (size_t i = 0; i < estimates.size(); ++i) {
      const double share = std::exp((least - estimates[i]) / kSoftness);
      shares += share;
      time += share * layer.times[i];
      squares += std::pow(estimates[i] - layer.times[i], 2);
    }
    loss += time / shares + squares / static_cast<double>(estimates.size());
  }
  return loss;
}

// Coordinate descent by ever smaller factors. A constant that is zero stays so.
CostConstants Fit(const Layers& layers, CostConstants constants) {
  constexpr double kLeastGain = 1e-3;  // Or a constant that hardly matters would drift for ever.
  double loss = Loss(layers, constants);
  for (double step = 0.32; step > 0.005;) {
    const double before = loss;
    for (const Parameter& parameter : kParameters) {
      for (const double factor : {1 + step, 1 / (1 + step)}) {
        CostConstants trial = constants;
        trial.*parameter.value *= factor;
        if (const double found = Loss(layers, trial); found < loss - kLeastGain) {
          loss = found;
          constants = trial;
        }
      }
    }
    if (loss == before) step /= 2;
  }
  return constants;
}

void Report(const char* label, const Layers& layers, const CostConstants& constants) {
  if (layers.empty()) return;
  double error = 0;
  double lost = 0;
  double most_lost = 0;
  for (const TimedLayer& layer : layers) {
    const std::vector<double> estimates = layer.Estimates(constants);
    const auto chosen = std::ranges::min_element(estimates) - estimates.begin();
    const double own = layer.times[chosen] - std::ranges::min(layer.times);
    error += std::abs(estimates[chosen] - layer.times[chosen]);
    lost += own;
    most_lost = std::max(most_lost, own);
  }
  const auto count = static_cast<double>(layers.size());
  std::printf(
      "%s, %zu layers: the chosen plan's estimate is off by %.1f%%, and it is %.1f%% slower"
      " than the best (at most %.0f%%)\n",
      label, layers.size(), 100 * std::expm1(error / count), 100 * std::expm1(lost / count),
      100 * std::expm1(most_lost));
}

Status Run(const char* path, DType type) {
  std::ifstream report(path);
  const Times times = ReadTimes(report);
  Layers seen, unseen;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty() || line[0] == '#') continue;
    TIERCEL_ASSIGN(const Layer layer, Layer::Parse(line, type));
    const TimedLayer timed = Match(layer, times);
    if (!timed.plans.empty()) (layer.name.starts_with("unseen.") ? unseen : seen).push_back(timed);
  }
  if (seen.empty()) return Error(StatusCode::kInvalidArgument, "%s times none of the layers", path);
  Report("Today's constants, seen", seen, CostsFor(type));
  Report("Today's constants, unseen", unseen, CostsFor(type));
  const CostConstants fitted = Fit(seen, CostsFor(type));
  Report("Fitted constants, seen", seen, fitted);
  Report("Fitted constants, unseen", unseen, fitted);
  for (const auto& [name, value] : kParameters) std::printf("%-34s %.3g\n", name, fitted.*value);
  return {};
}

}  // namespace
}  // namespace tiercel::cuda::gemm

int main(int argc, char** argv) {
  using tiercel::DType;
  const bool is_float = argc > 2 && argv[2] == std::string("float32");
  if (argc != (is_float ? 3 : 2)) {
    std::fputs("Usage: fit TIMES [float32] < layers.txt\n", stderr);
    return 2;
  }
  const tiercel::Status status =
      tiercel::cuda::gemm::Run(argv[1], is_float ? DType::kFloat32 : DType::kFloat16);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
