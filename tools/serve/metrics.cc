#include "tools/serve/metrics.h"

#include <algorithm>
#include <format>
#include <vector>

namespace tiercel::serve {
namespace {

std::string Heading(const char* name, const char* type, const char* about) {
  return std::format("# HELP tiercel_{0} {1}\n# TYPE tiercel_{0} {2}\n", name, about, type);
}

}  // namespace

void Metrics::CountRequest(const std::string& model, int status, double seconds) {
  const std::lock_guard lock(mutex_);
  Requests& requests = requests_[model];
  ++requests.by_status[status];
  ++requests.by_duration[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  requests.seconds += seconds;
}

// A model's name has no character that a label would have to escape.
Response Metrics::Report(std::span<const std::unique_ptr<ServedModel>> models, size_t connections,
                         size_t buffered_bytes) const {
  std::string text =
      Heading("connections", "gauge", "Open connections.") +
      std::format("tiercel_connections {}\n", connections) +
      Heading("buffered_bytes", "gauge", "Bytes that count towards --max-buffered.") +
      std::format("tiercel_buffered_bytes {}\n", buffered_bytes);

  using State = ServedModel::State;
  std::vector<State> states;
  for (const auto& model : models) states.push_back(model->state());
  const auto add = [&](const char* name, const char* type, const char* about, auto member) {
    text += Heading(name, type, about);
    for (size_t i = 0; i < states.size(); ++i)
      text += std::format("tiercel_{}{{model=\"{}\"}} {:d}\n", name, models[i]->name(),
                          states[i].*member);
  };
  add("model_ready", "gauge", "Whether the model can run.", &State::is_ready);
  add("model_memory_bytes", "gauge", "Bytes that count towards --memory-limit.",
      &State::host_bytes);
  add("model_loads_total", "counter", "Times that the file was loaded.", &State::loads);
  add("queue_size", "gauge", "Requests that wait or run.", &State::held);
  add("runs_total", "counter", "Runs of the model.", &State::runs);
  add("run_requests_total", "counter", "Requests in those runs.", &State::requests_run);

  const std::lock_guard lock(mutex_);
  text += Heading("requests_total", "counter", "Requests that have ended.");
  for (const auto& [model, requests] : requests_) {
    for (const auto& [status, count] : requests.by_status)
      text += std::format("tiercel_requests_total{{model=\"{}\",status=\"{}\"}} {}\n", model,
                          status, count);
  }
  text += Heading("request_duration_seconds", "histogram", "From the headers to the answer.");
  for (const auto& [model, requests] : requests_) {
    constexpr const char* kName = "tiercel_request_duration_seconds";
    uint64_t count = 0;
    for (size_t i = 0; i <= kBounds.size(); ++i) {
      count += requests.by_duration[i];
      const std::string bound = i < kBounds.size() ? std::format("{:g}", kBounds[i]) : "+Inf";
      text += std::format("{}_bucket{{model=\"{}\",le=\"{}\"}} {}\n", kName, model, bound, count);
    }
    text += std::format("{0}_sum{{model=\"{1}\"}} {2}\n{0}_count{{model=\"{1}\"}} {3}\n", kName,
                        model, requests.seconds, count);
  }
  return {kOk, std::move(text), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace tiercel::serve
