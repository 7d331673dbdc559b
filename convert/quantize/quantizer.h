#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "convert/quantize/balance.h"
#include "convert/quantize/drift.h"
#include "convert/quantize/layers.h"
#include "convert/quantize/sample_runner.h"
#include "convert/quantize/samples.h"
#include "convert/quantize/statistics.h"
#include "graph/ir/graph.h"
#include "serialization/format/writer.h"

namespace tiercel::quantize {

// A quantized model, and what is known of it.
struct Candidate {
  // What is measured: it draws the random numbers that the float model does.
  const format::FileImage& measured_image() const { return seeded_image ? *seeded_image : image; }

  format::FileImage image;
  std::optional<format::FileImage> seeded_image;  // If `image` has random operators with no seed.
  std::vector<Outcome> outcomes;
  std::vector<Drift> drifts;
  size_t test_samples = 0;
  size_t seen_samples = 0;  // Those of the test samples that also calibrated.
  double first_error = 0;   // Before any layer was left in float for the budget.
};

// See tiercel_quantize.h. A method that throws leaves the quantizer as it was.
class Quantizer {
 public:
  // Returns false to cancel.
  using Report = std::function<bool(size_t done, size_t total)>;

  // `import` is called more than once, since a graph cannot be copied.
  Quantizer(std::function<Result<graph::Graph>()> import, Options options);

  void Calibrate(const Sample& sample);
  void AddTestSample(const Sample& sample);
  void Finish(const Report& report);
  void Compare(const Sample& sample);
  // Makes sure that the result is within the budget, also on the samples of Compare.
  void HoldBudget();

  const Options& options() const { return options_; }
  size_t calibration_samples() const { return calibration_.samples; }
  // Needs Finish.
  const Candidate& result() const;

 private:
  struct Source {
    graph::Graph graph;
    std::vector<Layer> layers;
  };
  // A GEMM's input, which the float model gives as an output of its own.
  struct Probe {
    std::string output;
    std::string layer;
  };
  struct Calibration {
    std::vector<Statistics> statistics;  // For each probe.
    size_t samples = 0;
  };
  using Samples = std::vector<KeptSample>;
  using Tick = std::function<void(size_t layers_done)>;

  Source TakeSource();
  SampleRunner& FloatModel();
  std::vector<OwnedTensor> RunProbes(const Sample& sample);
  void Observe(const Sample& sample, Calibration& calibration);
  std::vector<std::string> MeasuredOutputs() const;
  KeptSample Keep(const Sample& sample);
  Samples SplitLoneSample(Calibration& calibration, bool& is_seen);
  Samples SyntheticSamples();
  std::vector<Importance> FindImportances(const Tick& tick);

  // `spared` marks the layers to leave in float.
  std::vector<Outcome> Rewrite(Source& source, const Calibration& calibration,
                               const std::vector<bool>& spared, const Tick& tick);
  Candidate Try(const Calibration& calibration, const std::vector<bool>& spared,
                const Samples& tests, const Tick& tick);
  // Leaves more of `start`'s layers in float, until the error on `tests` is within the budget.
  Candidate Fit(const Candidate& start, const Calibration& calibration, const Samples& tests,
                const Report& report);

  std::function<Result<graph::Graph>()> import_;
  Options options_;
  std::optional<Source> spare_;
  std::vector<Probe> probes_;
  std::vector<int> probe_of_;  // For each layer, or -1.
  std::vector<Drift> no_drifts_;
  std::optional<SampleRunner> float_model_;
  bool is_language_model_ = false;
  bool is_random_ = false;  // Known with the float model.
  uint64_t last_series_ = 0;
  Calibration calibration_;
  std::vector<Importance> importances_;  // For each layer, if any.
  SampleStore held_out_;                 // Of the samples of Calibrate.
  SampleStore tests_;  // Those of AddTestSample, and after finishing those of Compare.
  std::optional<Candidate> result_;
  std::optional<SampleRunner> quantized_model_;
};

}  // namespace tiercel::quantize
