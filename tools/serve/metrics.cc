#include "tools/serve/metrics.h"

#include <prometheus/gauge.h>
#include <prometheus/text_serializer.h>

namespace tiercel::serve {

Metrics::Metrics()
    : requests_(prometheus::BuildCounter()
                    .Name("tiercel_requests_total")
                    .Help("Requests that have ended.")
                    .Register(registry_)),
      durations_(prometheus::BuildHistogram()
                     .Name("tiercel_request_duration_seconds")
                     .Help("From the headers to the answer.")
                     .Register(registry_)) {}

void Metrics::CountRequest(const std::string& model, int status, double seconds) {
  static const prometheus::Histogram::BucketBoundaries kBounds = {
      1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05,
      0.1,  0.25,   0.5,  1,    2.5,    5,    10,   30,    60};
  requests_.Add({{"model", model}, {"status", std::to_string(status)}}).Increment();
  durations_.Add({{"model", model}}, kBounds).Observe(seconds);
}

Response Metrics::Report(const States& models, size_t connections, size_t buffered_bytes) const {
  prometheus::Registry now;  // For what is counted elsewhere.
  prometheus::Labels labels;
  const auto add = [&](auto builder, const char* name, const char* about, auto value) {
    auto& family = builder().Name(std::string("tiercel_") + name).Help(about).Register(now);
    family.Add(labels).Increment(static_cast<double>(value));
  };
  const auto gauge = prometheus::BuildGauge;
  const auto counter = prometheus::BuildCounter;
  add(gauge, "connections", "Open connections.", connections);
  add(gauge, "buffered_bytes", "What counts towards --max-buffered.", buffered_bytes);
  for (const auto& [name, state] : models) {
    labels = {{"model", name}};
    add(gauge, "model_ready", "Whether the model can run.", state.is_ready);
    add(gauge, "model_memory_bytes", "What counts towards --memory-limit.", state.host_bytes);
    add(counter, "model_loads_total", "Times that the file was loaded.", state.loads);
    add(gauge, "queue_size", "Requests that wait or run.", state.held);
    add(counter, "runs_total", "Runs of the model.", state.runs);
    add(counter, "run_requests_total", "Requests in those runs.", state.requests_run);
    add(counter, "input_tokens_total", "Tokens of prompts and texts.", state.input_tokens);
    add(counter, "output_tokens_total", "Tokens that were generated.", state.output_tokens);
  }
  const prometheus::TextSerializer serializer;
  return {kOk, serializer.Serialize(now.Collect()) + serializer.Serialize(registry_.Collect()),
          "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace tiercel::serve
