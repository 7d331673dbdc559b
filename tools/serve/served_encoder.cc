#include "tools/serve/served_encoder.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "tiercel/tiercel_text.hpp"
#include "tools/serve/openai_answers.h"

namespace tiercel::serve {

struct ServedEncoder::Version {
  Model model;
  std::optional<Embedder> embedder = {};
  std::optional<Reranker> reranker = {};
};

ServedEncoder::ServedEncoder(ModelSource source, Options options, const Model& model)
    : TextModel(std::move(source), std::move(options)),
      reranks_(TaskOf(model) == TIERCEL_TASK_RERANKING) {
  Replace(model);
  worker_ = std::jthread([this](const std::stop_token& stop) { Work(stop); });
}

void ServedEncoder::Replace(const Model& model) {
  std::shared_ptr<Version> loaded(new Version{model});
  if (reranks_) {
    loaded->reranker.emplace(model);
  } else {
    loaded->embedder.emplace(model);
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
  queue_.push_back({job, std::move(request), version_});
  try {
    Admit();
  } catch (const Refusal&) {
    queue_.pop_back();
    throw;
  }
  changed_.notify_one();
}

std::vector<ServedEncoder::Task> ServedEncoder::TakeBatch() {
  // Enough to fill the device, and yet soon over.
  size_t room = options().device == "cpu" ? 64 : 1024;
  std::vector<Task> batch;
  while (!queue_.empty() && room > 0 &&
         (batch.empty() || batch[0].version == queue_.front().version)) {
    Task& task = batch.emplace_back(std::move(queue_.front()));
    queue_.pop_front();
    task.share = task.job->is_cancelled ? 0 : std::min(room, task.request.texts.size() - task.done);
    room -= task.share;
  }
  return batch;
}

void ServedEncoder::Run(std::span<Task> tasks) {
  std::vector<std::string> texts;
  std::vector<std::string> queries;
  for (const Task& task : tasks) {
    const auto first = task.request.texts.begin() + task.done;
    texts.insert(texts.end(), first, first + task.share);
    if (reranks_) queries.resize(texts.size(), task.request.query);
  }
  if (texts.empty()) return;
  ++runs_;
  requests_run_ += tasks.size();
  Version& version = *tasks[0].version;
  const auto [values, token_counts] =
      reranks_ ? version.reranker->Score(queries, texts) : version.embedder->Embed(texts);
  const size_t width = values.size() / texts.size();
  for (Task& task : tasks) task.results.reserve(task.request.texts.size() * width);
  size_t row = 0;
  for (Task& task : tasks) {
    for (const size_t end = row + task.share; row < end; ++row) {
      task.results.insert(task.results.end(), values.data() + row * width,
                          values.data() + (row + 1) * width);
      task.tokens += token_counts[row];
    }
    task.done += task.share;
  }
}

bool ServedEncoder::Conclude(Task& task, bool has_run) {
  Response response;
  try {
    if (task.job->is_cancelled) throw Refusal("cancelled", kClientClosed);
    if (!has_run) Run({&task, 1});
    if (task.done < task.request.texts.size()) return false;
    const auto encode = reranks_ ? openai::EncodeRanking : openai::EncodeEmbeddings;
    response = encode(name(), task.request, task.results, task.tokens);
  } catch (const std::exception& error) {
    response = Failure(error);
  }
  Finish(*task.job, std::move(response));
  return true;
}

void ServedEncoder::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); })) {
    std::vector<Task> batch = TakeBatch();
    lock.unlock();
    bool has_run = batch.size() > 1;
    try {
      if (has_run) Run(batch);
    } catch (const std::exception&) {
      has_run = false;  // Each runs alone, so that none fails because of another.
    }
    std::erase_if(batch, [&](Task& task) { return Conclude(task, has_run); });
    lock.lock();
    for (Task& task : batch) queue_.push_back(std::move(task));
  }
}

}  // namespace tiercel::serve
