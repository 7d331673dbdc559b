#include "tools/serve/served_generator.h"

#include <utility>

#include "tools/serve/openai_answers.h"

namespace tiercel::serve {

struct ServedGenerator::Completion {
  Completion(std::shared_ptr<Job> given, openai::CompletionWriter made)
      : job(std::move(given)), writer(std::move(made)) {}

  void SendEvents() {
    if (events.empty()) return;
    job->send(std::exchange(events, {}));
    has_sent = true;
  }

  std::shared_ptr<Job> job;
  openai::CompletionWriter writer;
  size_t places = 0;   // In the queue: one for each choice that goes on.
  std::string events;  // That have not been sent.
  bool has_sent = false;
  std::atomic<bool> has_news = true;
  // Each is dropped when it ends. Their callbacks use the members above.
  std::vector<std::optional<Generation>> choices;
};

ServedGenerator::ServedGenerator(ModelSource source, Options options, const Model& model)
    : TextModel(std::move(source), std::move(options)) {
  Replace(model);
  relay_ = std::thread([this] { Relay(); });
}

ServedGenerator::~ServedGenerator() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  Wake();
  relay_.join();
}

void ServedGenerator::Replace(const Model& model) {
  const GeneratorOptions limits = {.cache_tokens = options().cache_tokens,
                                   .max_running = options().max_batch};
  std::optional<Version> loaded = Version{model, Generator(model, limits), Tokenizer(model)};
  const std::lock_guard lock(mutex_);
  version_.swap(loaded);
  if (!loaded) return;
  retired_.steps += loaded->generator.counts().steps;
  retired_.step_requests += loaded->generator.counts().step_requests;
}

ServedGenerator::Version ServedGenerator::version() const {
  const std::lock_guard lock(mutex_);
  return *version_;
}

ServedModel::State ServedGenerator::state() const {
  const std::lock_guard lock(mutex_);
  const tiercel_generator_counts counts = version_->generator.counts();
  return StateWith(retired_.steps + counts.steps, retired_.step_requests + counts.step_requests,
                   version_->model);
}

void ServedGenerator::Wake() {
  if (!has_news_.exchange(true)) has_news_.notify_one();
}

void ServedGenerator::Submit(const std::shared_ptr<Job>& job, openai::CompletionRequest request) {
  // Each choice has its own copy of the prompt, and waits for its own turn.
  const size_t places = request.prompts.size() * request.choices_per_prompt;
  Admit(places);
  try {
    const Version current = version();
    std::list<Completion> one;
    Completion& completion =
        one.emplace_back(job, openai::CompletionWriter(request, name(), current.tokenizer));
    completion.places = places;
    GenerateOptions& options = request.options;
    options.on_progress = [this, &completion, streams = request.streams](bool has_ended) {
      if (!streams && !has_ended) return;
      completion.has_news = true;
      Wake();
    };
    const std::optional<uint64_t> seed = options.seed;
    for (const openai::Prompt& prompt : request.prompts) {
      for (size_t i = 0; i < request.choices_per_prompt && !job->is_cancelled; ++i) {
        if (seed) options.seed = *seed + i;
        completion.choices.emplace_back(std::visit(
            [&](const auto& each) { return current.generator.Start(each, options); }, prompt));
      }
    }
    const std::lock_guard lock(mutex_);
    arrived_.splice(arrived_.end(), one);
  } catch (const std::exception& error) {
    Finish(*job, Failure(error), places);
  }
  Wake();
}

std::optional<Response> ServedGenerator::Poll(Completion& completion) try {
  if (completion.job->is_cancelled) return ErrorResponse(kClientClosed, "cancelled");
  if (!completion.has_news.exchange(false)) return std::nullopt;
  size_t going = 0;
  for (size_t i = 0; i < completion.choices.size(); ++i) {
    std::optional<Generation>& choice = completion.choices[i];
    // One notice may stand for both the last tokens and a failure, which take a read each.
    for (int read = 0; read < 2 && choice; ++read) {
      const Reply piece = choice->Next(0);
      completion.events += completion.writer.Add(i, piece);
      const bool ends = piece.finish_reason != TIERCEL_UNFINISHED;
      CountTokens(ends ? piece.prompt_tokens : 0, piece.tokens.size());
      if (ends) choice.reset();
    }
    if (choice) ++going;
    if (completion.writer.held_bytes() > options().max_buffered)
      throw Refusal("the answer is over --max-buffered", kContentTooLarge);
  }
  completion.SendEvents();
  if (going == 0) return completion.writer.Finish();
  Vacate(std::exchange(completion.places, going) - going);
  return std::nullopt;
} catch (const std::exception& error) {
  completion.SendEvents();
  return completion.has_sent ? openai::CompletionWriter::Abort(Failure(error)) : Failure(error);
}

void ServedGenerator::Relay() {
  std::list<Completion> active;
  for (bool is_stopping = false; !is_stopping || !active.empty();) {
    has_news_.wait(false);
    has_news_ = false;
    {
      const std::lock_guard lock(mutex_);
      active.splice(active.end(), arrived_);
      is_stopping = is_stopping_;
    }
    active.remove_if([&](Completion& completion) {
      std::optional<Response> answer = Poll(completion);
      if (!answer) return false;
      Finish(*completion.job, *std::move(answer), completion.places);
      return true;
    });
  }
}

}  // namespace tiercel::serve
