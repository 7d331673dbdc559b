// The endpoints for text. A request names its model in its body, so they share one way in.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tools/serve/router.h"
#include "tools/serve/text_model.h"

namespace tiercel::serve {

// Any thread may call any method.
class TextService {
 public:
  // Loads those of the models that work on text, and takes them out of `options`. Sets its
  // `memory_limit`, whose default depends on how many there were.
  explicit TextService(Options& options);

  const std::vector<std::unique_ptr<TextModel>>& models() const { return models_; }
  // Of all of them if `name` is empty.
  Response Describe(const std::string& name) const;

  // Never waits: a full queue refuses the job.
  void Submit(Endpoint endpoint, const std::shared_ptr<Job>& job);
  void Cancel(Job& job);

 private:
  void Read(const std::stop_token& stop);
  void Dispatch(Endpoint endpoint, const std::shared_ptr<Job>& job) const;
  template <typename Kind>
  Kind& Find(const std::string& name, const char* purpose, const auto& suits, Job& job) const;

  const int64_t started_;
  std::vector<std::unique_ptr<TextModel>> models_;
  size_t max_unread_;
  const Response full_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::pair<Endpoint, std::shared_ptr<Job>>> unread_;
  std::vector<std::jthread> readers_;
};

}  // namespace tiercel::serve
