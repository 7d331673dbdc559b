#include "tools/serve/text_model.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "dnn/platform/processor.h"
#include "tiercel/tiercel_convert.hpp"
#include "tools/serve/log.h"

namespace tiercel::serve {

TextModel::TextModel(ModelSource source, Options options)
    : source_{std::move(source.name), std::filesystem::absolute(source.path)},
      options_(std::move(options)) {}

// One batch on all the threads reads the weights once, where replicas would each read them.
int32_t TextModel::ThreadCount(const Options& options) {
  if (options.threads == 1 && options.replicas == 0) return platform::FastCores();
  const int64_t threads = int64_t{options.threads} * std::max(options.replicas, 1);
  return static_cast<int32_t>(std::min<int64_t>(threads, INT32_MAX));
}

Model TextModel::Load(const std::string& path, const Options& options) {
  return LoadAny(path, {.device = options.device,
                        .precision = options.precision,
                        .threads = ThreadCount(options),
                        .verify_weights = true,
                        .host_memory_limit = options.memory_limit});
}

void TextModel::Reload() {
  Replace(Load(source_.path, options_));
  has_failed_ = false;
  ++loads_;
}

ServedModel::State TextModel::StateWith(uint64_t runs, uint64_t requests_run,
                                        const Model& model) const {
  return {!has_failed_,       held_,         runs,          requests_run, loads_,
          model.host_bytes(), input_tokens_, output_tokens_};
}

void TextModel::CountTokens(size_t input, size_t output) {
  input_tokens_ += input;
  output_tokens_ += output;
}

void TextModel::Admit(size_t places) {
  if (held_.fetch_add(places) < options_.max_queue) return;
  Vacate(places);
  throw Refusal("the queue is full: it holds " + std::to_string(options_.max_queue) +
                    " requests (--max-queue)",
                kUnavailable);
}

void TextModel::Finish(Job& job, Response response, size_t places) {
  Vacate(places);
  job.send = nullptr;
  std::exchange(job.done, {})(std::move(response));
}

Response TextModel::Failure(const std::exception& error) {
  const auto* failure = dynamic_cast<const Error*>(&error);
  if (failure != nullptr &&
      (failure->code() == TIERCEL_DEVICE_ERROR || failure->code() == TIERCEL_IO_ERROR) &&
      !has_failed_.exchange(true))
    Log("error", "model_failed", {{"model", name()}, {"code", failure->code()}});
  return ErrorResponse(error);
}

}  // namespace tiercel::serve
