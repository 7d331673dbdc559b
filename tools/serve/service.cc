#include "tools/serve/service.h"

#include <algorithm>
#include <utility>

#include "tools/serve/log.h"

namespace tiercel::serve {

Service::Service(Options options) : text_(options), options_(std::move(options)) {
  for (const ModelSource& source : options_.models)
    models_.push_back(std::make_unique<ServedModel>(source, options_));
}

Metrics::States Service::States() const {
  Metrics::States states;
  for (const auto& model : models_) states.emplace_back(model->name(), model->state());
  for (const auto& model : text_.models()) states.emplace_back(model->name(), model->state());
  return states;
}

void Service::Submit(const Route& route, const std::shared_ptr<Job>& job) {
  route.model ? model(route).Submit(job) : text_.Submit(route.endpoint, job);
}

void Service::Cancel(const Route& route, const std::shared_ptr<Job>& job) {
  route.model ? model(route).Cancel(job) : text_.Cancel(*job);
}

Response Service::Answer(const Route& route) const {
  if (route.endpoint == Endpoint::kMetadata) return model(route).metadata();
  if (route.endpoint == Endpoint::kTextModels) return text_.Describe(route.text_model);
  if (route.endpoint == Endpoint::kMetrics)
    return metrics_.Report(States(), connection_count_, buffered_bytes_);
  if (route.endpoint != Endpoint::kReady) return route.answer;
  const Metrics::States states = States();
  for (size_t i = 0; i < states.size(); ++i) {
    if (route.model.value_or(i) == i && !states[i].second.is_ready)
      return ErrorResponse(kUnavailable, "the device or the file of a model has failed");
  }
  return {kOk, R"({"ready":true})"};
}

void Service::Record(const Route& route, int status, double seconds) {
  std::string name;
  if (route.takes_job()) name = route.model ? model(route).name() : route.text_model;
  metrics_.CountRequest(name, status, seconds);
  if (options_.log_requests || status == kInternalError) {
    Log(status == kInternalError ? "error" : "info", "request",
        {{"model", name}, {"status", status}, {"seconds", seconds}});
  }
}

void Service::Reload() {
  const auto reload = [](const auto& model) {
    try {
      model->Reload();
      Log("info", "reloaded", {{"model", model->name()}});
    } catch (const std::exception& error) {
      Log("error", "reload_failed", {{"model", model->name()}, {"cause", error.what()}});
    }
  };
  std::ranges::for_each(models_, reload);
  std::ranges::for_each(text_.models(), reload);
}

bool Service::Reserve(size_t& held, size_t size) {
  const size_t needed = size > kSmallBody ? std::min(size, options_.max_buffered) : 0;
  if (needed == held) return true;
  size_t total = buffered_bytes_;
  do {
    if (total - held + needed > options_.max_buffered) return false;
  } while (!buffered_bytes_.compare_exchange_weak(total, total - held + needed));
  held = needed;
  return true;
}

}  // namespace tiercel::serve
