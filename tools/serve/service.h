// All that the server does for a request, apart from reading it and writing the answer.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "tools/serve/metrics.h"
#include "tools/serve/options.h"
#include "tools/serve/router.h"
#include "tools/serve/served_model.h"
#include "tools/serve/text_service.h"

namespace tiercel::serve {

// Any thread may call any method.
class Service {
 public:
  // Loads the models, or throws an Error.
  explicit Service(Options options);

  // Its `models` are only those of tensors.
  const Options& options() const { return options_; }
  const TextService& text() const { return text_; }
  ServedModel& model(const Route& route) const { return *models_[*route.model]; }

  // For an endpoint that takes no Job.
  Response Answer(const Route& route) const;
  // For the others. Neither waits.
  void Submit(const Route& route, const std::shared_ptr<Job>& job);
  void Cancel(const Route& route, const std::shared_ptr<Job>& job);
  // Counts and logs a request that has ended.
  void Record(const Route& route, int status, double seconds);
  // Loads each model's file again, and logs how that went.
  void Reload();

  // Changes a body's share of --max-buffered from `held` to what `size` bytes need. False, with no
  // change, if there is no room. A small body needs none, so that large ones cannot shut it out.
  static constexpr size_t kSmallBody = size_t{64} << 10;
  bool Reserve(size_t& held, size_t size);

  std::atomic<size_t>& connection_count() { return connection_count_; }

 private:
  Metrics::States States() const;

  TextService text_;
  const Options options_;
  std::vector<std::unique_ptr<ServedModel>> models_;
  Metrics metrics_;
  std::atomic<size_t> buffered_bytes_ = 0;
  std::atomic<size_t> connection_count_ = 0;
};

}  // namespace tiercel::serve
