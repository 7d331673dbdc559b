#include "tools/serve/text_service.h"

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <utility>

#include "tiercel/tiercel_convert.hpp"
#include "tools/serve/openai_answers.h"
#include "tools/serve/served_encoder.h"
#include "tools/serve/served_generator.h"

namespace tiercel::serve {
namespace {

// So that one long prompt that is being tokenized holds up no other request.
constexpr int kReaders = 2;

bool HasSeveralLabels(const Model& classifier) {
  return std::ranges::any_of(classifier.outputs(), [](const ValueInfo& output) {
    return output.name == "logits" && !output.shape.empty() && output.shape.back() > 1;
  });
}

// Null for a model of tensors.
std::unique_ptr<TextModel> OpenTextModel(const ModelSource& source, const Options& options) {
  if (!std::filesystem::is_directory(source.path) &&
      !(convert_detail::IsTierFile(source.path) &&
        TaskOf(Model::Load(source.path, {.precision = "fp32", .threads = 1})) != TIERCEL_TASK_NONE))
    return nullptr;
  const Model model = TextModel::Load(source.path, options);
  switch (TaskOf(model)) {
    case TIERCEL_TASK_GENERATION:
      return std::make_unique<ServedGenerator>(source, options, model);
    case TIERCEL_TASK_RERANKING:
      if (HasSeveralLabels(model)) return nullptr;
      [[fallthrough]];
    case TIERCEL_TASK_EMBEDDING:
      return std::make_unique<ServedEncoder>(source, options, model);
    default:
      return nullptr;
  }
}

}  // namespace

TextService::TextService(Options& options)
    : started_(std::time(nullptr)), full_(QueueIsFull(options)) {
  options.memory_limit = MemoryLimit(options);
  std::vector<ModelSource> others;
  for (const ModelSource& source : options.models) {
    std::unique_ptr<TextModel> model = OpenTextModel(source, options);
    model ? models_.push_back(std::move(model)) : others.push_back(source);
  }
  options.models = std::move(others);
  max_unread_ = options.max_queue * models_.size();
  for (int i = 0; i < kReaders && !models_.empty(); ++i)
    readers_.emplace_back([this](const std::stop_token& stop) { Read(stop); });
}

Response TextService::Describe(const std::string& name) const {
  std::vector<std::string> descriptions;
  for (const std::unique_ptr<TextModel>& model : models_) {
    descriptions.push_back(openai::DescribeModel(model->name(), started_));
    if (model->name() == name) return {kOk, descriptions.back()};
  }
  return name.empty() ? openai::ListModels(descriptions)
                      : ErrorResponse(kNotFound, "no model of text is named '" + name + "'");
}

void TextService::Submit(Endpoint endpoint, const std::shared_ptr<Job>& job) {
  if (models_.empty())
    return job->End(ErrorResponse(kNotFound, "no model of text is being served"));
  std::unique_lock lock(mutex_);
  // Whichever model the body names, there is then no need to wait for a reader.
  if (unread_.size() < max_unread_ && !std::ranges::all_of(models_, &TextModel::is_full)) {
    unread_.emplace_back(endpoint, job);
    lock.unlock();
    return changed_.notify_one();
  }
  lock.unlock();
  if (models_.size() == 1) job->model = &models_[0]->name();
  job->End(full_);
}

void TextService::Cancel(Job& job) {
  job.is_cancelled = true;
  for (const std::unique_ptr<TextModel>& model : models_) model->NoticeCancelling();
}

// A request that names no model gets the only one that suits it.
template <typename Kind>
Kind& TextService::Find(const std::string& name, const char* purpose, const auto& suits,
                        Job& job) const {
  std::vector<Kind*> found;
  std::string names;
  for (const std::unique_ptr<TextModel>& model : models_) {
    auto* candidate = dynamic_cast<Kind*>(model.get());
    if (candidate == nullptr || !suits(*candidate)) continue;
    names += "'" + model->name() + "', ";
    if (name.empty() || name == model->name()) found.push_back(candidate);
  }
  if (names.empty())
    throw Refusal(std::string("no model for ") + purpose + " is being served", kNotFound);
  if (found.size() != 1) {
    throw Refusal(std::string("'model': expected one of those for ") + purpose + ", " + names +
                      "found '" + name + "'",
                  kNotFound);
  }
  job.model = &found[0]->name();
  return *found[0];
}

void TextService::Dispatch(Endpoint endpoint, const std::shared_ptr<Job>& job) const {
  const std::string body = std::exchange(job->body, {});
  if (job->is_cancelled) throw Refusal("cancelled", kClientClosed);
  if (endpoint == Endpoint::kChat || endpoint == Endpoint::kComplete) {
    openai::CompletionRequest request = endpoint == Endpoint::kChat
                                            ? openai::ParseChatRequest(body)
                                            : openai::ParseCompletionRequest(body);
    const auto any = [](const ServedGenerator& /*model*/) { return true; };
    auto& model = Find<ServedGenerator>(request.model, "completions", any, *job);
    return model.Submit(job, std::move(request));
  }
  const bool reranks = endpoint == Endpoint::kRerank;
  openai::EncoderRequest request =
      reranks ? openai::ParseRerankRequest(body) : openai::ParseEmbeddingRequest(body);
  const auto suits = [&](const ServedEncoder& model) { return model.reranks() == reranks; };
  auto& model =
      Find<ServedEncoder>(request.model, reranks ? "reranking" : "embeddings", suits, *job);
  model.Submit(job, std::move(request));
}

void TextService::Read(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !unread_.empty(); })) {
    auto [endpoint, job] = std::move(unread_.front());
    unread_.pop_front();
    lock.unlock();
    try {
      Dispatch(endpoint, job);
    } catch (const std::exception& error) {
      job->End(ErrorResponse(error));
    }
    lock.lock();
  }
}

}  // namespace tiercel::serve
