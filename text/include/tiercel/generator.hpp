// Text generation for C++17 and later. tiercel_generator.h has the contracts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tiercel/tiercel_generator.h"
#include "tiercel/tiercel_text.hpp"

namespace tiercel {
inline namespace v1 {

// See tiercel_generator_options. Zero means the default.
struct GeneratorOptions {
  size_t cache_tokens = 0;
  int32_t step_tokens = 0;
  int32_t max_running = 0;
  bool drafts = true;
};

// See tiercel_generate_options. What is left empty is as the model sets it.
struct GenerateOptions {
  std::optional<int32_t> max_tokens = {};
  std::optional<float> temperature = {};
  std::optional<int32_t> top_k = {};
  std::optional<float> top_p = {};
  std::optional<float> min_p = {};
  std::optional<float> repetition_penalty = {};
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::map<int32_t, float> logit_bias = {};
  std::optional<uint64_t> seed = {};
  std::vector<std::string> stop = {};
  bool ignore_eos = false;
  std::optional<int32_t> logprobs = {};  // Gives them, with so many of the likeliest tokens.
  bool prompt_logprobs = false;
  ChatOptions chat = {};  // For the template, if the prompt is a chat.
  // What it throws passes through Generation::Next or Finish.
  std::function<void(const std::vector<int32_t>& reply, uint8_t* allowed, size_t size)> mask = {};
  std::function<void(bool has_ended)> on_progress = {};  // It must not throw.
};

// See tiercel_reply.
struct Reply {
  std::string text;
  std::vector<int32_t> tokens;
  std::vector<float> logprobs;
  std::vector<std::vector<std::pair<int32_t, float>>> top_logprobs;
  std::vector<float> prompt_logprobs;
  size_t prompt_tokens = 0;
  size_t cached_tokens = 0;
  tiercel_finish_reason finish_reason = TIERCEL_UNFINISHED;
};

// One request. Destroying it cancels it.
class Generation {
 public:
  // Each gives what has not been read, or nothing if `seconds` pass first.
  Reply Next(double seconds = -1) { return Read(tiercel_generation_next, seconds); }
  Reply Finish(double seconds = -1) { return Read(tiercel_generation_finish, seconds); }
  // From any thread.
  void Cancel() { tiercel_generation_cancel(state_->handle); }

 private:
  friend class Generator;

  struct State {
    ~State() { tiercel_generation_free(handle); }

    Model model;  // It holds the functions of its options.
    decltype(GenerateOptions::mask) mask;
    decltype(GenerateOptions::on_progress) on_progress;
    bool has_logprobs;
    std::exception_ptr thrown = {};
    tiercel_generation* handle = nullptr;
  };

  Generation(const Model& model, const GenerateOptions& options)
      : state_(new State{model, options.mask, options.on_progress, options.logprobs.has_value()}) {}

  static tiercel_error* Mask(void* context, const int32_t* reply, size_t count, uint8_t* allowed,
                             size_t size) {
    State& state = *static_cast<State*>(context);
    try {
      state.mask({reply, reply + count}, allowed, size);
      return nullptr;
    } catch (...) {
      state.thrown = std::current_exception();
      return tiercel_error_create(TIERCEL_CANCELLED, "the mask failed");
    }
  }

  Reply Read(decltype(tiercel_generation_next)* read, double seconds) {
    const tiercel_reply* part = nullptr;
    tiercel_error* error = read(state_->handle, seconds, &part);
    if (state_->thrown) {
      tiercel_error_free(error);
      std::rethrow_exception(std::exchange(state_->thrown, nullptr));
    }
    ThrowIfError(error);
    const size_t scored = state_->has_logprobs ? part->token_count : 0;
    Reply reply = {{part->text, part->text_size},
                   {part->tokens, part->tokens + part->token_count},
                   {part->logprobs, part->logprobs + scored},
                   {},
                   {part->prompt_logprobs, part->prompt_logprobs + part->prompt_logprob_count},
                   part->prompt_tokens,
                   part->cached_tokens,
                   part->finish_reason};
    reply.top_logprobs.resize(scored);
    const tiercel_token_score* next = part->top_logprobs;
    for (auto& likeliest : reply.top_logprobs) {
      for (; likeliest.size() < part->top_logprob_count; ++next)
        likeliest.emplace_back(next->token, next->score);
    }
    return reply;
  }

  std::unique_ptr<State> state_;
};

// A shared handle, which any number of threads may use.
class Generator {
 public:
  explicit Generator(Model model, const GeneratorOptions& options = {}) : model_(std::move(model)) {
    const tiercel_generator_options c_options = {sizeof(c_options), options.cache_tokens,
                                                 options.step_tokens, options.max_running,
                                                 options.drafts ? 0 : 1};
    tiercel_generator* handle = nullptr;
    ThrowIfError(tiercel_generator_create(model_.get(), &c_options, &handle));
    handle_ = {handle, tiercel_generator_free};
  }

  tiercel_generator* get() const { return handle_.get(); }
  size_t context_length() const { return tiercel_generator_context_length(get()); }
  size_t vocabulary_size() const { return tiercel_generator_vocabulary_size(get()); }
  tiercel_generator_counts counts() const { return tiercel_generator_count(get()); }

  Generation Start(const std::string& text, const GenerateOptions& options = {}) const {
    return StartWith(options, tiercel_generator_start_text, text.data(), text.size());
  }
  Generation Start(const std::vector<int32_t>& tokens, const GenerateOptions& options = {}) const {
    return StartWith(options, tiercel_generator_start_tokens, tokens.data(), tokens.size());
  }
  Generation Start(const std::vector<ChatMessage>& chat,
                   const GenerateOptions& options = {}) const {
    const text_detail::CChat c_chat(chat, options.chat);
    return StartWith(options, tiercel_generator_start_chat, c_chat.get());
  }
  // Without this, {{"user", "Hello"}} would also fit the others, as a pair of iterators.
  Generation Start(std::initializer_list<ChatMessage> chat,
                   const GenerateOptions& options = {}) const {
    return Start(std::vector<ChatMessage>(chat), options);
  }

  // Takes what Start does, and waits for the whole reply.
  template <typename Prompt = std::vector<ChatMessage>>
  Reply Generate(const Prompt& prompt, const GenerateOptions& options = {}) const {
    return Start(prompt, options).Finish();
  }

 private:
  template <typename Function, typename... Prompt>
  Generation StartWith(const GenerateOptions& options, Function start, Prompt... prompt) const {
    const auto address = [](const auto& value) { return value ? &*value : nullptr; };
    std::vector<tiercel_token_score> biases;
    for (const auto& [token, bias] : options.logit_bias) biases.push_back({token, bias});
    std::vector<const char*> stops;
    for (const std::string& stop : options.stop) {
      if (stop.find('\0') != std::string::npos)
        throw Error(TIERCEL_INVALID_ARGUMENT, "stop: expected no zero byte, found one");
      stops.push_back(stop.c_str());
    }
    Generation generation(model_, options);
    tiercel_generate_options c_options = {};
    c_options.struct_size = sizeof(c_options);
    c_options.max_tokens = address(options.max_tokens);
    c_options.repetition_penalty = address(options.repetition_penalty);
    c_options.presence_penalty = options.presence_penalty;
    c_options.frequency_penalty = options.frequency_penalty;
    c_options.logit_bias = biases.data();
    c_options.logit_bias_count = biases.size();
    c_options.mask = options.mask ? Generation::Mask : nullptr;
    c_options.mask_context = c_options.progress_context = generation.state_.get();
    c_options.temperature = address(options.temperature);
    c_options.top_k = address(options.top_k);
    c_options.top_p = address(options.top_p);
    c_options.min_p = address(options.min_p);
    c_options.seed = address(options.seed);
    c_options.stop = stops.data();
    c_options.stop_count = stops.size();
    c_options.ignore_eos = options.ignore_eos;
    c_options.logprobs = options.logprobs.has_value();
    c_options.top_logprobs = options.logprobs.value_or(0);
    c_options.prompt_logprobs = options.prompt_logprobs;
    if (options.on_progress) {
      c_options.on_progress = [](void* state, int has_ended) {
        static_cast<Generation::State*>(state)->on_progress(has_ended != 0);
      };
    }
    ThrowIfError(start(get(), prompt..., &c_options, &generation.state_->handle));
    return generation;
  }

  Model model_;
  std::shared_ptr<tiercel_generator> handle_;
};

}  // namespace v1
}  // namespace tiercel
