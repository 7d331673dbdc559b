#include "convert/quantize/quantizer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "convert/quantize/rewrite.h"
#include "convert/quantize/search.h"
#include "convert/quantize/seeds.h"
#include "graph/ir/builder.h"
#include "graph/optimizer.h"
#include "serialization/lowering/failure.h"

namespace tiercel::quantize {
namespace {

using lowering::Failure;
using lowering::Unwrap;

constexpr size_t kHeldOutStride = 4;
// Every trial runs these, and more would change the measured error little.
constexpr size_t kMaxHeldOut = 32;
constexpr size_t kMaxTestSamples = 1024;
constexpr unsigned kSyntheticSamples = 4;

constexpr const char* kOverBudget = "quantizing it would put the error over the budget";
constexpr const char* kRefusesSynthetic =
    "expected a sample to measure the error on, found none, and the model refuses synthetic ones; "
    "give samples, or set the maximum error to inf: ";
constexpr const char* kSamplesShowNothing =
    "expected samples that show the error; give others, or set the maximum error to inf: ";

void Check(const Status& status) {
  if (!status.ok()) lowering::Throw(status);
}

void Require(bool holds, const std::string& message) {
  if (!holds) throw Failure{StatusCode::kInvalidArgument, message};
}

void RequireWork(const std::vector<Layer>& layers) {
  std::set<std::string> reasons;
  for (const Layer& layer : layers) reasons.insert(layer.outcome.reason);
  std::string listed;
  for (const std::string& reason : reasons) listed += (listed.empty() ? ": " : "; ") + reason;
  Require(reasons.contains(""), "expected a MatMul or Conv with weights to quantize, found " +
                                    (layers.empty() ? "none" : "a reason against each" + listed));
}

format::FileImage Compile(graph::Graph& graph, Precision precision) {
  Check(graph::Optimize(graph));
  return Unwrap(format::FileImage::Encode(graph, precision));
}

std::span<const float> FloatsIn(const OwnedTensor& tensor) {
  return {static_cast<const float*>(tiercel_tensor_data(tensor.get())),
          tiercel_tensor_element_count(tensor.get())};
}

void Reach(const Quantizer::Report& report, size_t done, size_t total) {
  if (!report(done, total)) throw Failure{StatusCode::kCancelled, "quantizing was cancelled"};
}

void AddDrifts(const KeptSample& sample, const std::vector<OwnedTensor>& found, Candidate& to) {
  for (size_t i = 0; i < found.size(); ++i)
    to.drifts[i].Add(sample.exact()[i].get(), found[i].get());
  ++to.test_samples;
}

void RequireMeasured(const Candidate& candidate, const std::string& advice) {
  if (const Drift* blank = FindUnmeasured(candidate.drifts)) {
    Require(false, advice + "output '" + blank->name +
                       "' has nothing to compare, as it is empty, masked or not finite on each");
  }
}

}  // namespace

Quantizer::Quantizer(std::function<Result<graph::Graph>()> import, Options options)
    : import_(std::move(import)),
      options_(std::move(options)),
      held_out_(kHeldOutStride, kMaxHeldOut),
      tests_(1, kMaxTestSamples) {
  const Source& source = spare_.emplace(TakeSource());
  is_language_model_ = IsLanguageModel(source.graph);
  no_drifts_ = DriftsOf(source.graph, source.layers);
  Require(!no_drifts_.empty() || std::isinf(options_.max_error),
          "expected an output of numbers to measure the error on, found none; set the maximum "
          "error to inf to do without");
  std::string prefix = "probe";
  for (const graph::Port& output : source.graph.outputs()) {
    if (output.name.starts_with(prefix)) prefix = output.name + "_";
  }
  std::map<const graph::Value*, int> indices;
  for (const Layer& layer : source.layers) {
    int& probe = probe_of_.emplace_back(-1);
    if (options_.method != Method::kStaticInt8 || !layer.IsWanted() || layer.IsTable()) continue;
    const auto [entry, added] = indices.try_emplace(layer.node->input(0), probes_.size());
    probe = entry->second;
    if (added) probes_.push_back({prefix + std::to_string(probe), layer.outcome.name});
  }
  calibration_.statistics.resize(probes_.size());
}

Quantizer::Source Quantizer::TakeSource() {
  if (spare_) return *std::exchange(spare_, std::nullopt);
  graph::Graph graph = Unwrap(import_());
  Check(graph::Simplify(graph));
  std::vector<Layer> layers = FindLayers(graph, options_);
  RequireWork(layers);
  Require(probe_of_.empty() || probe_of_.size() == layers.size(),
          "the model changed while it was being quantized");
  return {std::move(graph), std::move(layers)};
}

SampleRunner& Quantizer::FloatModel() {
  if (float_model_) return *float_model_;
  Source source = TakeSource();
  is_random_ = SeedRandomOperators(source.graph).draws;
  graph::Builder builder(source.graph);
  for (size_t i = 0, next = 0; i < source.layers.size(); ++i) {
    if (std::cmp_not_equal(probe_of_[i], next)) continue;
    source.graph.AddOutput(probes_[next++].output,
                           Unwrap(builder.Cast(source.layers[i].node->input(0), DType::kFloat32)));
  }
  return float_model_.emplace(Compile(source.graph, Precision::kFp32), options_.threads);
}

std::vector<OwnedTensor> Quantizer::RunProbes(const Sample& sample) {
  std::vector<std::string> names;
  for (const Probe& probe : probes_) names.push_back(probe.output);
  std::vector<OwnedTensor> inputs = FloatModel().Run(sample, names);
  for (size_t i = 0; i < probes_.size(); ++i) {
    Require(std::ranges::all_of(FloatsIn(inputs[i]), [](float x) { return std::isfinite(x); }),
            "expected finite values, found others at the input of '" + probes_[i].layer + "'");
  }
  return inputs;
}

void Quantizer::Observe(const Sample& sample, Calibration& calibration) {
  const std::vector<OwnedTensor> inputs = RunProbes(sample);
  for (size_t i = 0; i < probes_.size(); ++i)
    calibration.statistics[i].Add(FloatsIn(inputs[i]), ShapeOf(inputs[i].get()).back());
  ++calibration.samples;
}

std::vector<std::string> Quantizer::MeasuredOutputs() const {
  std::vector<std::string> names;
  for (const Drift& drift : no_drifts_) names.push_back(drift.name);
  return names;
}

KeptSample Quantizer::Keep(const Sample& sample) {
  SampleRunner& model = FloatModel();
  const auto series = is_random_ ? std::optional(last_series_ + 1) : std::nullopt;
  KeptSample kept(sample, model.Run(sample, MeasuredOutputs(), series));
  kept.random_series = series;
  ++last_series_;
  return kept;
}

void Quantizer::Calibrate(const Sample& sample) {
  Require(options_.method == Method::kStaticInt8, "only static-int8 is calibrated");
  Require(!result_, "expected calibration before the quantizer is finished, found it after");
  if (!held_out_.WantsNext()) {
    Observe(sample, calibration_);
    return held_out_.SkipNext();
  }
  RunProbes(sample);  // It may yet calibrate, and only now can the caller tell which one failed.
  for (const KeptSample& freed : held_out_.AddNext(Keep(sample)))
    Observe(freed.inputs(), calibration_);
}

void Quantizer::AddTestSample(const Sample& sample) {
  Require(!result_, "expected test samples before the quantizer is finished, found one after");
  KeptSample kept = Keep(sample);
  if (!tests_.WantsNext()) return tests_.SkipNext();
  tests_.AddNext(std::move(kept));
}

// Calibrates on half of its batch and returns the other, or else calibrates on all of it and
// returns that: a flattering measure still shows a step that ruins the model.
Quantizer::Samples Quantizer::SplitLoneSample(Calibration& calibration, bool& is_seen) {
  const KeptSample& lone = held_out_.samples()[0];
  Samples tests;
  if (const auto halves = lone.Halves()) {
    try {
      tests.push_back(Keep(halves->second.inputs()));
      Observe(halves->first.inputs(), calibration);
      return tests;
    } catch (const Failure&) {
      tests.clear();  // The model takes only the whole.
    }
  }
  Observe(lone.inputs(), calibration);
  tests.push_back(Keep(lone.inputs()));
  is_seen = true;
  return tests;
}

Quantizer::Samples Quantizer::SyntheticSamples() try {
  Samples samples;
  for (unsigned draw = 0; draw < kSyntheticSamples; ++draw) {
    const auto inputs = FloatModel().SyntheticInputs(draw);
    std::vector<const char*> names;
    std::vector<const tiercel_tensor*> tensors;
    for (const auto& [name, tensor] : inputs) {
      names.push_back(name);
      tensors.push_back(tensor.get());
    }
    samples.push_back(Keep({names.data(), tensors.data(), names.size()}));
  }
  return samples;
} catch (const Failure& failure) {
  throw Failure{failure.code, kRefusesSynthetic + failure.message};
}

std::vector<Outcome> Quantizer::Rewrite(Source& source, const Calibration& calibration,
                                        const std::vector<bool>& spared, const Tick& tick) {
  std::vector<Layer>& layers = source.layers;
  const auto seen = [&](size_t layer) {
    return probe_of_[layer] < 0 ? nullptr : &calibration.statistics[probe_of_[layer]];
  };
  for (size_t i = 0; i < layers.size(); ++i) {
    if (spared[i]) layers[i].outcome.reason = kOverBudget;
    if (seen(i) != nullptr && !seen(i)->HasRange())
      layers[i].outcome.reason = "its input was zero or empty in every sample";
  }
  RequireWork(layers);
  Balance(source.graph, importances_, layers);
  LayerRewriter rewriter(source.graph, options_, layers);
  std::vector<Outcome> outcomes;
  tick(0);
  for (size_t i = 0; i < layers.size(); tick(++i)) {
    if (layers[i].IsWanted()) rewriter.Replace(layers[i], seen(i));
    outcomes.push_back(layers[i].outcome);
  }
  return outcomes;
}

// A plainly rounded model shows them as well as the float one, in a fraction of the memory.
std::vector<Importance> Quantizer::FindImportances(const Tick& tick) {
  std::vector<std::string> probes;
  SampleRunner model = [&] {
    Source source = TakeSource();
    probes = AddImportanceProbes(source.graph, source.layers);
    Rewrite(source, calibration_, std::vector(source.layers.size(), false), tick);
    return SampleRunner(Compile(source.graph, Precision::kFp32), options_.threads);
  }();
  return MeasureImportance(model, probes);
}

Candidate Quantizer::Try(const Calibration& calibration, const std::vector<bool>& spared,
                         const Samples& tests, const Tick& tick) {
  Candidate made = {.drifts = no_drifts_};
  bool lacks_seeds = false;
  {
    Source source = TakeSource();
    made.outcomes = Rewrite(source, calibration, spared, tick);
    made.image = Compile(source.graph, options_.precision);
    // The image is made, so this only asks.
    lacks_seeds = SeedRandomOperators(source.graph).lacked_seeds;
  }
  if (lacks_seeds) {
    Source source = TakeSource();
    SeedRandomOperators(source.graph);
    Rewrite(source, calibration, spared, [&](size_t) { tick(spared.size()); });
    made.seeded_image = Compile(source.graph, options_.precision);
  }
  std::optional<SampleRunner> model;
  for (const KeptSample& sample : tests) {
    if (!model) model.emplace(made.measured_image(), options_.threads);
    AddDrifts(sample, model->Run(sample.inputs(), MeasuredOutputs(), sample.random_series), made);
    tick(spared.size());
  }
  return made;
}

Candidate Quantizer::Fit(const Candidate& start, const Calibration& calibration,
                         const Samples& tests, const Report& report) {
  std::vector<size_t> layers;
  std::vector<double> guesses;
  std::vector<bool> spared;
  for (const Outcome& outcome : start.outcomes) {
    if (outcome.reason[0] == '\0') {
      layers.push_back(spared.size());
      guesses.push_back(std::hypot(outcome.weight_error, outcome.input_error));
    }
    spared.push_back(std::string_view(outcome.reason) == kOverBudget);
  }
  const size_t total = MostTrials(layers.size());
  size_t done = 0;
  std::optional<Candidate> best;
  ptrdiff_t most_quantized = 0;
  double least_error = WorstOf(start.drifts);
  const Trial trial = [&](const std::vector<bool>& quantized) {
    for (size_t i = 0; i < layers.size(); ++i) spared[layers[i]] = !quantized[i];
    Candidate made = Try(calibration, spared, tests, [&](size_t) { Reach(report, done, total); });
    ++done;
    const double error = WorstOf(made.drifts);
    least_error = std::min(least_error, error);
    const ptrdiff_t count = std::ranges::count(quantized, true);
    if (error <= options_.max_error && count > most_quantized) {
      most_quantized = count;
      best = std::move(made);
    }
    return error;
  };
  const std::vector<double> errors =
      SearchForLossySteps(guesses, WorstOf(start.drifts), options_.max_error, trial);
  if (!best) {
    lowering::Throw(
        Error(StatusCode::kInvalidArgument,
              "expected an error of at most %g, found %.3g or more whichever steps were "
              "left in float; try another method, or raise the maximum error",
              options_.max_error, least_error));
  }
  Reach(report, total, total);
  for (size_t i = 0; i < start.outcomes.size(); ++i)
    best->outcomes[i].output_error = start.outcomes[i].output_error;
  for (size_t i = 0; i < layers.size(); ++i) {
    Outcome& outcome = best->outcomes[layers[i]];
    if (outcome.reason[0] != '\0') outcome.output_error = errors[i];
  }
  best->first_error = start.first_error;
  best->seen_samples = start.seen_samples;
  return *std::move(best);
}

void Quantizer::Finish(const Report& report) {
  Require(!result_, "the quantizer is finished already");
  Require(!held_out_.samples().empty() || options_.method != Method::kStaticInt8,
          "static-int8 needs samples to calibrate with, found none");
  Calibration calibration = calibration_;
  Samples half;
  bool is_seen = false;
  const Samples* tests = &held_out_.samples();
  if (!tests_.samples().empty()) {
    for (const KeptSample& freed : held_out_.samples()) Observe(freed.inputs(), calibration);
    tests = &tests_.samples();
  } else if (calibration.samples == 0 && !tests->empty()) {
    half = SplitLoneSample(calibration, is_seen);
    tests = &half;
  }
  // The last part is optimizing and measuring. Finding importances takes a pass of its own.
  const bool weighs =
      options_.method == Method::kInt4 && is_language_model_ && importances_.empty();
  const size_t first = weighs ? probe_of_.size() : 0;
  const size_t parts = first + probe_of_.size() + 1;
  if (weighs) importances_ = FindImportances([&](size_t done) { Reach(report, done, parts); });
  Candidate made = Try(calibration, std::vector(probe_of_.size(), false), *tests,
                       [&](size_t done) { Reach(report, first + done, parts); });
  Reach(report, parts, parts);
  if (!tests->empty() && !std::isinf(options_.max_error))
    RequireMeasured(made, kSamplesShowNothing);
  made.seen_samples = is_seen ? 1 : 0;
  const bool is_measured = !tests->empty() && FindUnmeasured(made.drifts) == nullptr;
  made.first_error = is_measured ? WorstOf(made.drifts) : NAN;
  if (made.first_error > options_.max_error) made = Fit(made, calibration, *tests, report);
  result_ = std::move(made);
  calibration_ = std::move(calibration);
  held_out_ = {kHeldOutStride, kMaxHeldOut};
  tests_ = {1, kMaxTestSamples};
}

const Candidate& Quantizer::result() const {
  Require(result_.has_value(), "expected a finished quantizer, found one that is not");
  return *result_;
}

void Quantizer::Compare(const Sample& sample) {
  if (!quantized_model_) quantized_model_.emplace(result().measured_image(), options_.threads);
  KeptSample kept = Keep(sample);
  const std::vector<OwnedTensor> found =
      quantized_model_->Run(sample, MeasuredOutputs(), kept.random_series);
  if (tests_.samples().empty()) {
    result_->drifts = no_drifts_;
    result_->test_samples = 0;
    result_->seen_samples = 0;
  }
  AddDrifts(kept, found, *result_);
  if (!tests_.WantsNext()) return tests_.SkipNext();
  tests_.AddNext(std::move(kept));
}

void Quantizer::HoldBudget() {
  const Candidate& now = result();
  if (now.test_samples == 0) {
    if (std::isinf(options_.max_error) || options_.may_go_unmeasured) return;
    // Their error says little of real inputs', so it is not reported.
    const Samples tests = SyntheticSamples();
    Candidate tried = Try(calibration_, std::vector(probe_of_.size(), false), tests, [](size_t) {});
    RequireMeasured(tried, kRefusesSynthetic);
    if (WorstOf(tried.drifts) <= options_.max_error) return;
    tried.first_error = WorstOf(tried.drifts);
    result_ = Fit(tried, calibration_, tests, [](size_t, size_t) { return true; });
    result_->drifts = no_drifts_;
    result_->test_samples = 0;
    quantized_model_.reset();
    return;
  }
  if (!std::isinf(options_.max_error)) RequireMeasured(now, kSamplesShowNothing);
  if (WorstOf(now.drifts) <= options_.max_error) return;
  Candidate fitted = Fit(now, calibration_, tests_.samples(), [](size_t, size_t) { return true; });
  // Unless finishing had to leave steps in float, these samples are the first to need it.
  if (std::isnan(now.first_error) || now.first_error <= options_.max_error)
    fitted.first_error = WorstOf(now.drifts);
  result_ = std::move(fitted);
  quantized_model_.reset();
}

}  // namespace tiercel::quantize
