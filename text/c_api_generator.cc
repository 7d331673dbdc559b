#include "lite/c_error.h"
#include "text/generation/generator.h"
#include "text/generation/request.h"
#include "tiercel/tiercel_generator.h"

namespace tiercel::text {
namespace {

using lite::Shared;

// The Generator outlives the Request, whose memory is its own.
struct Generation : lite::Counted {
  Shared<Generator> generator;
  Shared<Request> request;
};

Generator* Of(const tiercel_generator* handle) {
  return reinterpret_cast<Generator*>(const_cast<tiercel_generator*>(handle));
}
Generation* Of(tiercel_generation* handle) { return reinterpret_cast<Generation*>(handle); }

Status Create(const tiercel_model* model, const tiercel_generator_options* given,
              tiercel_generator** out) {
  TIERCEL_TRY(RequireArgument(model, "model"));
  TIERCEL_TRY(RequireArgument(out, "out"));
  TIERCEL_ASSIGN(const tiercel_generator_options options, ReadOptions(given));
  TIERCEL_ASSIGN(Shared<Generator> generator, Shared<Generator>::Make(SystemMemory()));
  TIERCEL_TRY(generator->Open(model, options));
  *out = reinterpret_cast<tiercel_generator*>(generator.Release());
  return {};
}

// A prompt that is somewhat too long is still counted in full, for the error.
EncodeOptions LimitsOf(const Generator& generator) {
  const size_t context = generator.context_length();
  return {.max_tokens = 2 * context, .max_bytes = MaxBytesFor(context + 1)};
}

Status Start(tiercel_generator* handle, const void* prompt, size_t size, bool continues,
             const tiercel_generate_options* given, tiercel_generation** out,
             FunctionRef<Status(const Generator&, Vector<int32_t>&)> tokenize) {
  TIERCEL_TRY(RequireArgument(handle, "generator"));
  TIERCEL_TRY(RequireArgument(out, "out"));
  if (size > 0) TIERCEL_TRY(RequireArgument(prompt, "prompt"));
  TIERCEL_ASSIGN(const tiercel_generate_options options, ReadOptions(given));
  Generator& generator = *Of(handle);
  TIERCEL_ASSIGN(Shared<Generation> generation, Shared<Generation>::Make(SystemMemory()));
  generation->generator = Shared(&generator);
  TIERCEL_ASSIGN(generation->request, Shared<Request>::Make(SystemMemory(), generator, continues));
  TIERCEL_TRY(tokenize(generator, generation->request->tokens));
  if (const size_t most = LimitsOf(generator).max_tokens;
      generation->request->tokens.size() == most)
    return generator.TooLong(most, "tokens or more");
  TIERCEL_TRY(generation->request->Configure(options));
  TIERCEL_TRY(generator.Submit(generation->request));
  *out = reinterpret_cast<tiercel_generation*>(generation.Release());
  return {};
}

// Refuses, without tokenizing it, text that is far too long. Real tokens average a few bytes.
Status CheckBytes(const Generator& generator, size_t bytes) {
  constexpr size_t kMostBytesPerToken = 64;
  if (bytes / kMostBytesPerToken <= generator.context_length()) return {};
  return generator.TooLong(bytes, "bytes");
}

Status EncodeChat(const Generator& generator, const tiercel_chat* given, Vector<int32_t>& tokens) {
  TIERCEL_ASSIGN(const tiercel_chat chat, ReadOptions(given));
  size_t bytes = 0;
  for (size_t i = 0; chat.messages != nullptr && i < chat.message_count; ++i)
    bytes += chat.messages[i].content.size;
  TIERCEL_TRY(CheckBytes(generator, bytes));
  return generator.codec().EncodeChat(given, tokens, LimitsOf(generator));
}

Status Read(tiercel_generation* handle, bool until_end, double seconds, const tiercel_reply** out) {
  TIERCEL_TRY(RequireArgument(handle, "generation"));
  TIERCEL_TRY(RequireArgument(out, "out"));
  TIERCEL_ASSIGN(*out, Of(handle)->request->Read(until_end, seconds));
  return {};
}

}  // namespace
}  // namespace tiercel::text

using tiercel::Status;
using tiercel::ToCError;
using tiercel::Vector;
namespace text = tiercel::text;

tiercel_error* tiercel_generator_create(const tiercel_model* model,
                                        const tiercel_generator_options* options,
                                        tiercel_generator** out) {
  return ToCError(text::Create(model, options, out));
}

void tiercel_generator_free(tiercel_generator* generator) {
  text::Shared<text::Generator>::Drop(text::Of(generator));
}

size_t tiercel_generator_context_length(const tiercel_generator* generator) {
  return text::Of(generator)->context_length();
}

size_t tiercel_generator_vocabulary_size(const tiercel_generator* generator) {
  return text::Of(generator)->vocabulary();
}

tiercel_generator_counts tiercel_generator_count(const tiercel_generator* generator) {
  return text::Of(generator)->counts();
}

tiercel_error* tiercel_generator_start_text(tiercel_generator* generator, const char* text,
                                            size_t size, const tiercel_generate_options* options,
                                            tiercel_generation** out) {
  const auto tokenize = [&](const text::Generator& self, Vector<int32_t>& tokens) -> Status {
    TIERCEL_TRY(text::CheckBytes(self, size));
    return self.codec().tokenizer().Encode({text, size}, text::LimitsOf(self), tokens);
  };
  return ToCError(text::Start(generator, text, size, true, options, out, tokenize));
}

tiercel_error* tiercel_generator_start_chat(tiercel_generator* generator, const tiercel_chat* chat,
                                            const tiercel_generate_options* options,
                                            tiercel_generation** out) {
  const auto tokenize = [&](const text::Generator& self, Vector<int32_t>& tokens) -> Status {
    return text::EncodeChat(self, chat, tokens);
  };
  return ToCError(text::Start(generator, chat, 1, false, options, out, tokenize));
}

tiercel_error* tiercel_generator_start_tokens(tiercel_generator* generator, const int32_t* tokens,
                                              size_t count, const tiercel_generate_options* options,
                                              tiercel_generation** out) {
  const auto copy = [&](const text::Generator& self, Vector<int32_t>& prompt) -> Status {
    if (count > self.context_length()) return self.TooLong(count);
    TIERCEL_TRY(prompt.Resize(count));
    std::copy_n(tokens, count, prompt.begin());
    return {};
  };
  return ToCError(text::Start(generator, tokens, count, true, options, out, copy));
}

tiercel_error* tiercel_generation_next(tiercel_generation* generation, double seconds,
                                       const tiercel_reply** out) {
  return ToCError(text::Read(generation, false, seconds, out));
}

tiercel_error* tiercel_generation_finish(tiercel_generation* generation, double seconds,
                                         const tiercel_reply** out) {
  return ToCError(text::Read(generation, true, seconds, out));
}

void tiercel_generation_cancel(tiercel_generation* generation) {
  text::Of(generation)->request->Cancel();
}

void tiercel_generation_free(tiercel_generation* generation) {
  if (generation == nullptr) return;
  text::Of(generation)->request->Detach();
  text::Shared<text::Generation>::Drop(text::Of(generation));
}
