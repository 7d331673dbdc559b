#include "tools/serve/served_encoder.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "dnn/platform/processor.h"
#include "tiercel/tiercel_text.hpp"
#include "tools/serve/openai_answers.h"

namespace tiercel::serve {
namespace {

// Tokenizing a batch and writing its answers can take longer than a GPU takes to run it.
size_t ReplicaCount(const Options& options) {
  if (options.replicas > 0) return options.replicas;
  return options.device == "cpu" ? 1 : std::clamp(platform::UsableCores() / 2, 2, 8);
}

// Enough to fill the device, and yet soon over.
size_t BatchTokens(const Options& options) {
  if (options.device != "cpu") return 8192;
  return std::clamp<size_t>(size_t{256} * TextModel::ThreadCount(options), 512, 2048);
}

// They are counted only once the batch is made.
size_t LikelyTokens(const openai::EncoderRequest& request, size_t index) {
  return 2 + (request.query.size() + request.texts[index].size()) / 4;
}

}  // namespace

struct ServedEncoder::Version {
  Model model;
  std::optional<Embedder> embedder = {};
  std::optional<Reranker> reranker = {};
};

struct ServedEncoder::Task {
  const std::shared_ptr<Job> job;
  const openai::EncoderRequest request;
  const std::shared_ptr<Version> version;
  // The mutex guards the rest.
  size_t taken = 0;  // Texts.
  size_t ended = 0;
  size_t tokens = 0;
  std::vector<float> results = {};
  std::optional<Response> failure = {};
};

ServedEncoder::ServedEncoder(ModelSource source, Options given, const Model& model)
    : TextModel(std::move(source), std::move(given)),
      reranks_(TaskOf(model) == TIERCEL_TASK_RERANKING),
      batch_tokens_(BatchTokens(options())) {
  Replace(model);
  while (replicas_.size() < ReplicaCount(options()))
    replicas_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
}

void ServedEncoder::Replace(const Model& model) {
  std::shared_ptr<Version> loaded(new Version{model});
  // This bounds a CPU's arena, with room for more tokens than seemed likely.
  const EncoderOptions limits = {.batch_tokens =
                                     options().device == "cpu" ? batch_tokens_ * 3 / 2 : 0};
  if (reranks_) {
    loaded->reranker.emplace(model, limits);
  } else {
    loaded->embedder.emplace(model, limits);
  }
  const std::lock_guard lock(mutex_);
  version_.swap(loaded);
}

ServedModel::State ServedEncoder::state() const {
  const std::lock_guard lock(mutex_);
  return StateWith(runs_, requests_run_, version_->model);
}

void ServedEncoder::Submit(const std::shared_ptr<Job>& job, openai::EncoderRequest request) {
  if (request.query.size() > options().max_body / request.texts.size()) {
    throw Refusal("'query' is read once for each document, and that is over --max-body",
                  kContentTooLarge);
  }
  const std::lock_guard lock(mutex_);
  if (request.dimensions != 0 && request.dimensions != version_->embedder->dimensions()) {
    throw Refusal("'dimensions': expected the model's, " +
                  std::to_string(version_->embedder->dimensions()));
  }
  queue_.push_back(std::shared_ptr<Task>(new Task{job, std::move(request), version_}));
  try {
    Admit();
  } catch (const Refusal&) {
    queue_.pop_back();
    throw;
  }
  changed_.notify_one();
}

std::vector<ServedEncoder::Share> ServedEncoder::TakeBatch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return !queue_.empty(); });
  std::vector<Share> batch;
  size_t tokens = 0;
  while (!queue_.empty() && tokens < batch_tokens_ &&
         (batch.empty() || batch[0].task->version == queue_.front()->version)) {
    Task& task = *queue_.front();
    const size_t first = task.taken;
    const size_t size = task.request.texts.size();
    const bool is_wanted = !task.job->is_cancelled && !task.failure;
    if (!is_wanted) task.taken = size;
    while (task.taken < size && tokens < batch_tokens_)
      tokens += LikelyTokens(task.request, task.taken++);
    batch.push_back({queue_.front(), first, task.taken - first, is_wanted});
    if (task.taken == size) queue_.pop_front();
  }
  if (!queue_.empty()) changed_.notify_one();
  return batch;
}

void ServedEncoder::Run(std::span<const Share> shares) {
  auto wanted = shares | std::views::filter(&Share::is_wanted);
  std::vector<std::string> texts;
  std::vector<std::string> queries;
  for (const Share& share : wanted) {
    const auto first = share.task->request.texts.begin() + share.first;
    texts.insert(texts.end(), first, first + share.count);
    if (reranks_) queries.resize(texts.size(), share.task->request.query);
    ++requests_run_;
  }
  if (texts.empty()) return;
  ++runs_;
  const Version& version = *shares[0].task->version;
  const auto [values, token_counts] =
      reranks_ ? version.reranker->Score(queries, texts) : version.embedder->Embed(texts);
  CountTokens(std::reduce(token_counts.begin(), token_counts.end()), 0);
  const size_t width = values.size() / texts.size();
  const std::lock_guard lock(mutex_);
  for (const Share& share : wanted)
    share.task->results.resize(share.task->request.texts.size() * width);
  size_t row = 0;
  for (const Share& share : wanted) {
    std::copy_n(&values[row * width], share.count * width,
                &share.task->results[share.first * width]);
    for (const size_t end = row + share.count; row < end; ++row)
      share.task->tokens += token_counts[row];
  }
}

void ServedEncoder::Conclude(const Share& share, bool has_run) {
  Task& task = *share.task;
  std::optional<Response> answer;
  try {
    if (task.job->is_cancelled) throw Refusal("cancelled", kClientClosed);
    if (!has_run) Run({&share, 1});
  } catch (const std::exception& error) {
    answer = Failure(error);
  }
  {
    const std::lock_guard lock(mutex_);
    if (!task.failure) task.failure = std::move(answer);
    if (queue_.size() > 1 && queue_.front() == share.task)
      std::rotate(queue_.begin(), queue_.begin() + 1, queue_.end());
    task.ended += share.count;
    if (task.ended < task.request.texts.size()) return;
  }
  try {
    const auto encode = reranks_ ? openai::EncodeRanking : openai::EncodeEmbeddings;
    answer = task.failure ? *task.failure : encode(name(), task.request, task.results, task.tokens);
  } catch (const std::exception& error) {
    answer = Failure(error);
  }
  Finish(*task.job, *std::move(answer));
}

void ServedEncoder::Work(const std::stop_token& stop) {
  while (true) {
    const std::vector<Share> batch = TakeBatch(stop);
    if (batch.empty()) return;
    bool has_run = batch.size() > 1;
    try {
      if (has_run) Run(batch);
    } catch (const std::exception&) {
      has_run = false;  // Each runs alone, so that none fails because of another.
    }
    for (const Share& share : batch) Conclude(share, has_run);
  }
}

}  // namespace tiercel::serve
