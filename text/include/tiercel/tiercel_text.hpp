// Tokenizers, chats and encoders for C++17 and later. tiercel_text.h has the contracts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tiercel/tiercel_text.h"

namespace tiercel {
inline namespace v1 {

// See tiercel_chat_value.
struct ChatValue {
  tiercel_chat_kind kind = TIERCEL_CHAT_NONE;
  std::string key = {};
  int64_t integer = 0;
  double real = 0;
  std::string text = {};
  std::vector<ChatValue> items = {};
};

struct ChatMessage {
  std::string role;
  std::string content;
  std::vector<ChatValue> fields = {};
};

// See tiercel_chat.
struct ChatOptions {
  std::vector<ChatValue> variables = {};
  bool add_generation_prompt = true;
  std::optional<std::string> chat_template = {};
  bool continue_final_message = false;
};

// See tiercel_encode_options.
struct TokenizeOptions {
  bool add_special_tokens = true;
  bool plain_text = false;
  size_t max_tokens = 0;
};

struct Tokens {
  std::vector<int32_t> ids;
  std::vector<int32_t> types;
};

namespace text_detail {

inline tiercel_text ToC(std::string_view text) { return {text.data(), text.size()}; }

inline std::vector<tiercel_text> ToC(const std::vector<std::string>& texts) {
  std::vector<tiercel_text> list;
  list.reserve(texts.size());
  for (const std::string& text : texts) list.push_back(ToC(text));
  return list;
}

// The C API's form of a chat, which borrows the texts.
class CChat {
 public:
  CChat(const std::vector<ChatMessage>& messages, const ChatOptions& options) {
    for (const ChatMessage& message : messages) {
      messages_.push_back({Terminated(message.role, "role"), ToC(message.content),
                           Keep(message.fields), message.fields.size()});
    }
    chat_ = {sizeof(chat_),
             messages_.data(),
             messages_.size(),
             Keep(options.variables),
             options.variables.size(),
             options.add_generation_prompt ? 0 : 1,
             options.chat_template ? Terminated(*options.chat_template, "chat_template") : nullptr,
             options.continue_final_message ? 1 : 0};
  }
  CChat(const CChat&) = delete;
  CChat& operator=(const CChat&) = delete;

  const tiercel_chat* get() const { return &chat_; }

 private:
  static const char* Terminated(const std::string& text, const std::string& name) {
    if (text.find('\0') == std::string::npos) return text.c_str();
    throw Error(TIERCEL_INVALID_ARGUMENT, name + ": expected no zero byte, found one");
  }

  const tiercel_chat_value* Keep(const std::vector<ChatValue>& values) {
    if (values.empty()) return nullptr;
    std::vector<tiercel_chat_value>& list = lists_.emplace_back();
    for (const ChatValue& value : values) {
      list.push_back({value.kind, ToC(value.key), value.integer, value.real, ToC(value.text),
                      Keep(value.items), value.items.size()});
    }
    return list.data();
  }

  std::deque<std::vector<tiercel_chat_value>> lists_;
  std::vector<tiercel_message> messages_;
  tiercel_chat chat_ = {};
};

// Calls call(take, context), and gives what `take` received. No exception crosses the library.
template <typename Call>
std::string ReceiveText(const Call& call) {
  std::optional<std::string> received;
  const tiercel_take_text take = [](void* context, tiercel_text text) {
    auto& target = *static_cast<std::optional<std::string>*>(context);
    try {
      target.emplace(text.data, text.size);
    } catch (const std::bad_alloc&) {
      target.reset();
    }
  };
  ThrowIfError(call(take, &received));
  if (!received) throw std::bad_alloc();
  return *std::move(received);
}

template <typename Call>
Tokens ReceiveTokens(const Call& call) {
  std::optional<Tokens> received;
  const tiercel_take_tokens take = [](void* context, const int32_t* ids, const int32_t* types,
                                      size_t count) {
    auto& target = *static_cast<std::optional<Tokens>*>(context);
    try {
      target = Tokens{{ids, ids + count}, {types, types + count}};
    } catch (const std::bad_alloc&) {
      target.reset();
    }
  };
  ThrowIfError(call(take, &received));
  if (!received) throw std::bad_alloc();
  return *std::move(received);
}

}  // namespace text_detail

inline tiercel_task TaskOf(const Model& model) {
  tiercel_task task = TIERCEL_TASK_NONE;
  ThrowIfError(tiercel_model_task(model.get(), &task));
  return task;
}

// A shared handle, which any number of threads may use.
class Tokenizer {
 public:
  explicit Tokenizer(const Model& model) {
    tiercel_tokenizer* handle = nullptr;
    ThrowIfError(tiercel_tokenizer_create(model.get(), &handle));
    handle_ = {handle, tiercel_tokenizer_free};
  }

  tiercel_tokenizer* get() const { return handle_.get(); }
  int32_t size() const { return tiercel_tokenizer_size(get()); }
  // Or -1.
  int32_t Find(std::string_view token) const {
    return tiercel_tokenizer_find(get(), text_detail::ToC(token));
  }
  std::string_view Token(int32_t id) const {
    const tiercel_text token = tiercel_tokenizer_token(get(), id);
    return {token.data, token.size};
  }
  std::string TokenBytes(int32_t id) const {
    return text_detail::ReceiveText([&](tiercel_take_text take, void* context) {
      return tiercel_tokenizer_token_bytes(get(), id, take, context);
    });
  }

  std::vector<int32_t> Encode(std::string_view text, const TokenizeOptions& options = {}) const {
    return Tokenize(text, nullptr, options).ids;
  }
  Tokens EncodePair(std::string_view first, std::string_view second,
                    const TokenizeOptions& options = {}) const {
    const tiercel_text pair = text_detail::ToC(second);
    return Tokenize(first, &pair, options);
  }
  std::string Decode(const std::vector<int32_t>& ids, bool keep_special_tokens = false) const {
    return text_detail::ReceiveText([&](tiercel_take_text take, void* context) {
      return tiercel_tokenizer_decode(get(), ids.data(), ids.size(), keep_special_tokens, take,
                                      context);
    });
  }

  std::string RenderChat(const std::vector<ChatMessage>& messages,
                         const ChatOptions& options = {}) const {
    const text_detail::CChat chat(messages, options);
    return text_detail::ReceiveText([&](tiercel_take_text take, void* context) {
      return tiercel_tokenizer_render_chat(get(), chat.get(), take, context);
    });
  }
  std::vector<int32_t> EncodeChat(const std::vector<ChatMessage>& messages,
                                  const ChatOptions& options = {}) const {
    const text_detail::CChat chat(messages, options);
    const auto call = [&](tiercel_take_tokens take, void* context) {
      return tiercel_tokenizer_encode_chat(get(), chat.get(), take, context);
    };
    return text_detail::ReceiveTokens(call).ids;
  }

 private:
  Tokens Tokenize(std::string_view text, const tiercel_text* pair,
                  const TokenizeOptions& options) const {
    const tiercel_encode_options c_options = {sizeof(c_options), !options.add_special_tokens,
                                              options.plain_text, options.max_tokens, pair};
    return text_detail::ReceiveTokens([&](tiercel_take_tokens take, void* context) {
      return tiercel_tokenizer_encode(get(), text_detail::ToC(text), &c_options, take, context);
    });
  }

  std::shared_ptr<tiercel_tokenizer> handle_;
};

// Decodes tokens as they come, for one thread at a time. A piece is valid until the next call.
class Detokenizer {
 public:
  explicit Detokenizer(const Tokenizer& tokenizer, bool keep_special_tokens = false)
      : handle_(nullptr, Free{tokenizer}) {
    tiercel_decode_stream* handle = nullptr;
    ThrowIfError(tiercel_decode_stream_create(tokenizer.get(), keep_special_tokens, &handle));
    handle_.reset(handle);
  }

  std::string_view Push(int32_t id) {
    tiercel_text piece = {};
    ThrowIfError(tiercel_decode_stream_push(handle_.get(), id, &piece));
    return {piece.data, piece.size};
  }
  std::string_view Finish() {
    tiercel_text piece = {};
    ThrowIfError(tiercel_decode_stream_finish(handle_.get(), &piece));
    return {piece.data, piece.size};
  }

 private:
  struct Free {
    void operator()(tiercel_decode_stream* stream) const { tiercel_decode_stream_free(stream); }

    Tokenizer tokenizer;  // Here it outlives the stream, also in an assignment.
  };

  std::unique_ptr<tiercel_decode_stream, Free> handle_;
};

// See tiercel_encoder_options.
struct EncoderOptions {
  size_t max_tokens = 0;
  size_t batch_tokens = 0;
};

struct EncoderResult {
  std::vector<float> values;  // Each text's vector in turn, or each pair's score.
  std::vector<size_t> token_counts;
};

// A shared handle, which any number of threads may use. So is a Reranker.
class Embedder {
 public:
  explicit Embedder(const Model& model, const EncoderOptions& options = {}) {
    const tiercel_encoder_options c_options = {sizeof(c_options), options.max_tokens,
                                               options.batch_tokens};
    tiercel_embedder* handle = nullptr;
    ThrowIfError(tiercel_embedder_create(model.get(), &c_options, &handle));
    handle_ = {handle, tiercel_embedder_free};
  }

  tiercel_embedder* get() const { return handle_.get(); }
  size_t dimensions() const { return tiercel_embedder_dimensions(get()); }

  EncoderResult Embed(const std::vector<std::string>& texts,
                      const char* prompt_name = nullptr) const {
    EncoderResult result = {std::vector<float>(texts.size() * dimensions()),
                            std::vector<size_t>(texts.size())};
    ThrowIfError(tiercel_embedder_embed(get(), text_detail::ToC(texts).data(), texts.size(),
                                        prompt_name, result.values.data(),
                                        result.token_counts.data()));
    return result;
  }

 private:
  std::shared_ptr<tiercel_embedder> handle_;
};

class Reranker {
 public:
  explicit Reranker(const Model& model, const EncoderOptions& options = {}) {
    const tiercel_encoder_options c_options = {sizeof(c_options), options.max_tokens,
                                               options.batch_tokens};
    tiercel_reranker* handle = nullptr;
    ThrowIfError(tiercel_reranker_create(model.get(), &c_options, &handle));
    handle_ = {handle, tiercel_reranker_free};
  }

  tiercel_reranker* get() const { return handle_.get(); }

  EncoderResult Score(std::string_view query, const std::vector<std::string>& passages) const {
    return ScoreEach(std::vector(passages.size(), text_detail::ToC(query)), passages);
  }
  // Each query against the passage at the same index.
  EncoderResult Score(const std::vector<std::string>& queries,
                      const std::vector<std::string>& passages) const {
    if (queries.size() != passages.size())
      throw Error(TIERCEL_INVALID_ARGUMENT, "expected as many queries as passages");
    return ScoreEach(text_detail::ToC(queries), passages);
  }

 private:
  EncoderResult ScoreEach(const std::vector<tiercel_text>& queries,
                          const std::vector<std::string>& passages) const {
    EncoderResult result = {std::vector<float>(passages.size()),
                            std::vector<size_t>(passages.size())};
    ThrowIfError(tiercel_reranker_score(get(), queries.data(), text_detail::ToC(passages).data(),
                                        passages.size(), result.values.data(),
                                        result.token_counts.data()));
    return result;
  }

  std::shared_ptr<tiercel_reranker> handle_;
};

}  // namespace v1
}  // namespace tiercel
