// An embedder or a reranker behind its endpoint.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "tools/serve/openai_requests.h"
#include "tools/serve/text_model.h"

namespace tiercel::serve {

// Each replica takes about a run's worth of the waiting texts, and a request that has had a run
// goes to the back. So an idle model answers at once, and a large request can use every replica,
// yet holds up a small one for only one run.
class ServedEncoder final : public TextModel {
 public:
  ServedEncoder(ModelSource source, Options options, const Model& model);

  bool reranks() const { return reranks_; }
  // If it throws, the job is still the caller's.
  void Submit(const std::shared_ptr<Job>& job, openai::EncoderRequest request);

  ServedModel::State state() const override;
  void NoticeCancelling() override {}  // Each run looks first.

 private:
  struct Version;
  struct Task;
  // The texts of one request that are in one run.
  struct Share {
    std::shared_ptr<Task> task;
    size_t first;
    size_t count;
    bool is_wanted;
  };

  void Replace(const Model& model) override;
  void Work(const std::stop_token& stop);
  // Empty on stopping.
  std::vector<Share> TakeBatch(const std::stop_token& stop);
  void Run(std::span<const Share> shares);
  // Runs it unless it `has_run`, and answers the request if this was the last of its shares.
  void Conclude(const Share& share, bool has_run);

  const bool reranks_;
  const size_t batch_tokens_;
  std::atomic<uint64_t> runs_ = 0;
  std::atomic<uint64_t> requests_run_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<Version> version_;
  std::deque<std::shared_ptr<Task>> queue_;  // Those with texts that no replica has taken.
  std::vector<std::jthread> replicas_;
};

}  // namespace tiercel::serve
