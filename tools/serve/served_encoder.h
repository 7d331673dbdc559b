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

// One thread takes a share of texts from each waiting request in turn, and runs them together. So
// an idle model answers at once, and a large request holds up a small one for only one run.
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
  struct Task {
    std::shared_ptr<Job> job;
    openai::EncoderRequest request;
    std::shared_ptr<Version> version;
    size_t done = 0;   // Texts.
    size_t share = 0;  // Those after them that are in the present run.
    size_t tokens = 0;
    std::vector<float> results = {};
  };

  void Replace(const Model& model) override;
  void Work(const std::stop_token& stop);
  std::vector<Task> TakeBatch();
  void Run(std::span<Task> tasks);
  // Runs its share unless that `has_run`. False if it has more to do.
  bool Conclude(Task& task, bool has_run);

  const bool reranks_;
  std::atomic<uint64_t> runs_ = 0;
  std::atomic<uint64_t> requests_run_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::shared_ptr<Version> version_;
  std::deque<Task> queue_;
  std::jthread worker_;
};

}  // namespace tiercel::serve
