#include "tools/quantize/quantizer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "dnn/core/elements.h"
#include "graph/ir/builder.h"
#include "graph/optimizer.h"
#include "serialization/lowering/failure.h"
#include "tools/quantize/rewrite.h"

namespace tiercel::quantize {
namespace {

using lowering::Failure;
using lowering::Unwrap;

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
  Require(reasons.contains(""), "expected a product with weights to quantise, found " +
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

void AddDrift(const tiercel_tensor* exact, const tiercel_tensor* found, Drift& drift) {
  if (!std::ranges::equal(ShapeOf(exact), ShapeOf(found))) return;
  ++drift.samples;
  const auto type = static_cast<DType>(tiercel_tensor_type(exact));
  const void* expected = tiercel_tensor_data(exact);
  const void* actual = tiercel_tensor_data(found);
  const auto count = static_cast<int64_t>(tiercel_tensor_element_count(exact));
  for (int64_t i = 0; i < count; ++i) {
    const double a = LoadScalar(expected, type, i).real;
    const double b = LoadScalar(actual, type, i).real;
    // Masked scores are infinite in both.
    if (!std::isfinite(a) && (a == b || (std::isnan(a) && std::isnan(b)))) continue;
    drift.squared_error += (a - b) * (a - b);
    drift.squared_size += a * a;
  }
}

}  // namespace

double Drift::Relative() const {
  if (samples == 0) return NAN;
  return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_size);
}

Quantizer::Quantizer(std::function<Result<graph::Graph>()> import, Options options)
    : import_(std::move(import)), options_(std::move(options)) {
  const Source& source = spare_.emplace(TakeSource());
  std::string prefix = "probe";
  for (size_t i = 0; i < source.graph.outputs().size(); ++i) {
    const std::string& name = source.graph.outputs()[i].name;
    if (name.starts_with(prefix)) prefix = name + "_";
    if (IsFloat(source.graph.main().results()[i]->type())) drifts_.push_back({name});
  }
  std::map<const graph::Value*, int> indices;
  for (const Layer& layer : source.layers) {
    int& probe = probe_of_.emplace_back(-1);
    if (options_.method != Method::kStaticInt8 || !layer.IsWanted() || layer.IsTable()) continue;
    const auto [entry, added] = indices.try_emplace(layer.node->input(0), probes_.size());
    probe = entry->second;
    if (added) probes_.push_back({prefix + std::to_string(probe), layer.outcome.name});
  }
}

Quantizer::Source Quantizer::TakeSource() {
  if (spare_) return *std::exchange(spare_, std::nullopt);
  graph::Graph graph = Unwrap(import_());
  Check(graph::Simplify(graph));
  std::vector<Layer> layers = FindLayers(graph, options_);
  RequireWork(layers);
  Require(probe_of_.empty() || probe_of_.size() == layers.size(),
          "the model changed while it was being quantised");
  return {std::move(graph), std::move(layers)};
}

Runner& Quantizer::FloatModel() {
  if (float_model_) return *float_model_;
  Source source = TakeSource();
  graph::Builder builder(source.graph);
  for (size_t i = 0, next = 0; i < source.layers.size(); ++i) {
    if (std::cmp_not_equal(probe_of_[i], next)) continue;
    source.graph.AddOutput(probes_[next++].output,
                           Unwrap(builder.Cast(source.layers[i].node->input(0), DType::kFloat32)));
  }
  return float_model_.emplace(Compile(source.graph, Precision::kFp32), options_.threads);
}

void Quantizer::Calibrate(const Sample& sample) {
  Require(options_.method == Method::kStaticInt8, "only static-int8 is calibrated");
  Require(!image_, "expected calibration before the quantizer is finished, found it after");
  std::vector<std::string> names;
  for (const Probe& probe : probes_) names.push_back(probe.output);
  const std::vector<OwnedTensor> inputs = FloatModel().Run(sample, names);
  for (size_t i = 0; i < probes_.size(); ++i) {
    Require(std::ranges::all_of(FloatsIn(inputs[i]), [](float x) { return std::isfinite(x); }),
            "expected finite values, found others at the input of '" + probes_[i].layer + "'");
  }
  for (size_t i = 0; i < probes_.size(); ++i)
    probes_[i].statistics.Add(FloatsIn(inputs[i]), ShapeOf(inputs[i].get()).back());
  calibrated_ = true;
}

void Quantizer::Finish(const std::function<bool(size_t, size_t)>& report) {
  Require(!image_, "the quantizer is finished already");
  Require(calibrated_ || options_.method != Method::kStaticInt8,
          "static-int8 needs samples to calibrate with, found none");
  auto [graph, layers] = TakeSource();
  const auto seen = [this](size_t layer) {
    return probe_of_[layer] < 0 ? nullptr : &probes_[probe_of_[layer]].statistics;
  };
  for (size_t i = 0; i < layers.size(); ++i) {
    if (seen(i) != nullptr && !seen(i)->HasRange())
      layers[i].outcome.reason = "its input was zero or empty in every sample";
  }
  RequireWork(layers);
  // The last part is optimizing.
  const size_t parts = layers.size() + 1;
  const auto reach = [&](size_t done) {
    if (!report(done, parts)) throw Failure{StatusCode::kCancelled, "quantising was cancelled"};
  };
  LayerRewriter rewriter(graph, options_, layers);
  std::vector<Outcome> outcomes;
  reach(0);
  for (size_t i = 0; i < layers.size(); reach(++i)) {
    if (layers[i].IsWanted()) rewriter.Replace(layers[i], seen(i));
    outcomes.push_back(layers[i].outcome);
  }
  format::FileImage image = Compile(graph, options_.precision);
  reach(parts);
  image_ = std::move(image);
  outcomes_ = std::move(outcomes);
}

const format::FileImage& Quantizer::image() const {
  Require(image_.has_value(), "expected a finished quantizer, found one that is not");
  return *image_;
}

void Quantizer::Compare(const Sample& sample) {
  if (!quantized_model_) quantized_model_.emplace(image(), options_.threads);
  std::vector<std::string> names;
  for (const Drift& drift : drifts_) names.push_back(drift.name);
  const std::vector<OwnedTensor> exact = FloatModel().Run(sample, names);
  const std::vector<OwnedTensor> found = quantized_model_->Run(sample, names);
  for (size_t i = 0; i < drifts_.size(); ++i) AddDrift(exact[i].get(), found[i].get(), drifts_[i]);
}

}  // namespace tiercel::quantize
