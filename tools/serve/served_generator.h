// A language model behind the endpoints for completions.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "tiercel/generator.hpp"
#include "tools/serve/openai_requests.h"
#include "tools/serve/text_model.h"

namespace tiercel::serve {

// The Generator batches the requests. One thread turns its tokens into answers for all of them.
class ServedGenerator final : public TextModel {
 public:
  ServedGenerator(ModelSource source, Options options, const Model& model);
  // First finishes its jobs.
  ~ServedGenerator() override;

  // Tokenizes the prompts on the caller's thread. If it throws, the job is still the caller's.
  void Submit(const std::shared_ptr<Job>& job, openai::CompletionRequest request);

  ServedModel::State state() const override;
  void NoticeCancelling() override { Wake(); }

 private:
  struct Completion;
  struct Version {
    Model model;
    Generator generator;
    Tokenizer tokenizer;
  };

  void Replace(const Model& model) override;
  Version version() const;
  void Wake();
  void Relay();
  // Passes on what is new. Gives the answer, or its end, once there is one.
  std::optional<Response> Poll(Completion& completion);

  mutable std::mutex mutex_;
  std::optional<Version> version_;
  tiercel_generator_counts retired_ = {};  // Of earlier versions.
  std::list<Completion> arrived_;
  bool is_stopping_ = false;
  std::atomic<bool> has_news_ = false;
  std::thread relay_;
};

}  // namespace tiercel::serve
