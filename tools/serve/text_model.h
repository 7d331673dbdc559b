// What the served models of text have in common.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "tiercel/tiercel.hpp"
#include "tools/serve/options.h"
#include "tools/serve/served_model.h"

namespace tiercel::serve {

// Any thread may call any method.
class TextModel {
 public:
  TextModel(ModelSource source, Options options);
  virtual ~TextModel() = default;

  // Of the CPU, for all of a model's runs.
  static int32_t ThreadCount(const Options& options);
  // Converts the model if need be, and checks its weights.
  static Model Load(const std::string& path, const Options& options);

  const std::string& name() const { return source_.name; }
  virtual ServedModel::State state() const = 0;
  // Tells it that a job's `is_cancelled` may have been set.
  virtual void NoticeCancelling() = 0;
  // Loads the file again. Requests that have begun keep the old model, as all do if this throws.
  void Reload();

 protected:
  virtual void Replace(const Model& model) = 0;

  const Options& options() const { return options_; }
  ServedModel::State StateWith(uint64_t runs, uint64_t requests_run, const Model& model) const;
  // Gives a job its places in the queue, or throws a Refusal if that is full.
  void Admit(size_t places = 1);
  void Vacate(size_t places) { held_ -= places; }
  // Also vacates the job's last places.
  void Finish(Job& job, Response response, size_t places = 1);
  void CountTokens(size_t input, size_t output);
  // An ErrorResponse. A failed device also ends the model's readiness.
  Response Failure(const std::exception& error);

 private:
  const ModelSource source_;
  const Options options_;
  std::atomic<size_t> held_ = 0;
  std::atomic<uint64_t> loads_ = 1;
  std::atomic<uint64_t> input_tokens_ = 0;
  std::atomic<uint64_t> output_tokens_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace tiercel::serve
