// Runs of a model, and how far apart their results are.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "convert/samples/input_files.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/tier_file.h"

namespace tiercel::cli {

// One output: a tensor, or the tensors inside a container.
using Arrays = std::vector<Array>;

// |a - b| / |b| in the L2 norm. Infinite if the shapes differ, or what is not finite in them.
double RelativeError(const Arrays& a, const Arrays& b);

struct Outcome {
  // The largest among the outputs.
  double ErrorAgainst(const Outcome& other) const;

  std::vector<Arrays> outputs;
  std::vector<StepInfo> steps;
};

// What each node of a file gave, in each of the times that it ran.
struct NodeResult {
  Arrays outputs;
  bool exceeds_float16 = false;  // Or one of its inputs does.
};
using Recording = std::map<std::pair<uint32_t, size_t>, NodeResult>;

struct StepError {
  StepInfo step;
  double error = 0;
  bool overflowed = false;  // It is not finite where the recording exceeds float16.
  // Of the steps since the last that could be compared, latest first.
  std::vector<std::string> kernels;
};

// Runs files on one set of inputs.
class DiffRunner {
 public:
  explicit DiffRunner(std::vector<Feed> feeds) : feeds_(std::move(feeds)) {}

  Outcome Run(const TierFile& file, const ModelOptions& options) const;
  Outcome Record(const TierFile& file, ModelOptions options, const char* title,
                 Recording* recording) const;
  // `recording` is of the same file. In the order that the steps ran.
  std::vector<StepError> Compare(const TierFile& file, ModelOptions options,
                                 const Recording& recording) const;

 private:
  // Lets `observe` throw.
  Outcome Observe(const TierFile& file, ModelOptions options, const StepObserver& observe) const;

  std::vector<Feed> feeds_;
};

}  // namespace tiercel::cli
