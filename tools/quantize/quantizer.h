#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "graph/ir/graph.h"
#include "serialization/format/writer.h"
#include "tools/quantize/layers.h"
#include "tools/quantize/runner.h"
#include "tools/quantize/statistics.h"

namespace tiercel::quantize {

// How far a float output of the quantised model is from the source model's.
struct Drift {
  // Relative L2. NaN before the first sample.
  double Relative() const;

  std::string name;
  size_t samples = 0;  // Those on which the two had one shape.
  double squared_error = 0;
  double squared_size = 0;
};

// See tiercel_quantize.h. A method that throws leaves the quantizer as it was.
class Quantizer {
 public:
  // `import` is called more than once, since a graph cannot be copied.
  Quantizer(std::function<Result<graph::Graph>()> import, Options options);

  void Calibrate(const Sample& sample);
  // `report` returns false to cancel.
  void Finish(const std::function<bool(size_t done, size_t total)>& report);
  void Compare(const Sample& sample);

  const format::FileImage& image() const;
  const std::vector<Outcome>& outcomes() const { return outcomes_; }
  const std::vector<Drift>& drifts() const { return drifts_; }

 private:
  struct Source {
    graph::Graph graph;
    std::vector<Layer> layers;
  };
  // A product's input, which the float model gives as an output of its own.
  struct Probe {
    std::string output;
    std::string layer;
    Statistics statistics = {};
  };

  Source TakeSource();
  Runner& FloatModel();

  std::function<Result<graph::Graph>()> import_;
  Options options_;
  std::optional<Source> spare_;
  std::vector<Probe> probes_;
  std::vector<int> probe_of_;  // For each layer, or -1.
  bool calibrated_ = false;
  std::optional<Runner> float_model_;
  std::optional<format::FileImage> image_;
  std::optional<Runner> quantized_model_;
  std::vector<Outcome> outcomes_;
  std::vector<Drift> drifts_;
};

}  // namespace tiercel::quantize
