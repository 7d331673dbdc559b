#include "tools/serve/service.h"

#include <algorithm>
#include <utility>

#include "tools/serve/log.h"

namespace tiercel::serve {

Service::Service(Options options) : options_(std::move(options)) {
  for (const ModelSource& source : options_.models)
    models_.push_back(std::make_unique<ServedModel>(source, options_));
}

Response Service::Answer(const Route& route) const {
  if (route.endpoint == Endpoint::kMetadata) return model(route).metadata();
  if (route.endpoint == Endpoint::kMetrics)
    return metrics_.Report(models_, connection_count_, buffered_bytes_);
  if (route.endpoint != Endpoint::kReady) return route.answer;
  for (size_t i = 0; i < models_.size(); ++i) {
    if (route.model.value_or(i) == i && !models_[i]->state().is_ready)
      return ErrorResponse(kUnavailable, "the device or the file of a model has failed");
  }
  return {kOk, R"({"ready":true})"};
}

void Service::Record(const Route& route, int status, double seconds) {
  const std::string name = route.endpoint == Endpoint::kInfer ? model(route).name() : "";
  metrics_.CountRequest(name, status, seconds);
  if (options_.log_requests || status == kInternalError) {
    Log(status == kInternalError ? "error" : "info", "request",
        {{"model", name}, {"status", status}, {"seconds", seconds}});
  }
}

void Service::Reload() {
  for (const std::unique_ptr<ServedModel>& model : models_) {
    try {
      model->Reload();
      Log("info", "reloaded", {{"model", model->name()}});
    } catch (const std::exception& error) {
      Log("error", "reload_failed", {{"model", model->name()}, {"cause", error.what()}});
    }
  }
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
