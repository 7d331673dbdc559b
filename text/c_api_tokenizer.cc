#include <new>

#include "lite/c_error.h"
#include "text/text_codec.h"
#include "tiercel/tiercel_attachments.h"
#include "tiercel/tiercel_text.h"

struct tiercel_tokenizer {
  const tiercel::text::Tokenizer& tokenizer() const { return codec->tokenizer(); }

  mutable tiercel::Allocator allocator;
  tiercel::Owned<tiercel::text::TextCodec> codec;
};

struct tiercel_decode_stream {
  tiercel::text::DecodeStream stream;
};

namespace tiercel::text {
namespace {

Status OutOfMemory() { return Error(StatusCode::kOutOfMemory, "out of host memory"); }

tiercel_text ToC(std::string_view text) { return {text.empty() ? "" : text.data(), text.size()}; }

Result<std::string_view> FromC(tiercel_text text, const char* name) {
  if (text.size == 0) return "";
  TIERCEL_TRY(RequireArgument(text.data, name));
  return std::string_view(text.data, text.size);
}

template <class Take>
Status RequireCall(const tiercel_tokenizer* handle, Take take) {
  TIERCEL_TRY(RequireArgument(handle, "tokenizer"));
  return RequireArgument(reinterpret_cast<const void*>(take), "take");
}

Status ReadTask(const tiercel_model* model, tiercel_task* out) {
  TIERCEL_TRY(RequireArgument(out, "out"));
  *out = TIERCEL_TASK_NONE;
  size_t size = 0;
  TIERCEL_TRY(FromCError(tiercel_model_read_attachment(model, "text_settings", nullptr, 0, &size)));
  if (size == 0) return {};
  Allocator allocator;
  TIERCEL_ASSIGN(const Settings settings, Settings::Read(model, allocator));
  if (settings->task() <= schema::Task::MAX) *out = static_cast<tiercel_task>(settings->task());
  return {};
}

Status Create(const tiercel_model* model, tiercel_tokenizer** out) {
  TIERCEL_TRY(RequireArgument(out, "out"));
  *out = nullptr;
  auto* handle = new (std::nothrow) tiercel_tokenizer();
  if (handle == nullptr) return OutOfMemory();
  Result<Owned<TextCodec>> codec = TextCodec::Open(model, handle->allocator);
  if (!codec.ok()) {
    delete handle;
    return std::move(codec).status();
  }
  handle->codec = *std::move(codec);
  *out = handle;
  return {};
}

Status Encode(const tiercel_tokenizer* handle, tiercel_text given_text,
              const tiercel_encode_options* given, tiercel_take_tokens take, void* context) {
  TIERCEL_TRY(RequireCall(handle, take));
  TIERCEL_ASSIGN(const std::string_view text, FromC(given_text, "text"));
  TIERCEL_ASSIGN(const tiercel_encode_options read, ReadOptions(given));
  EncodeOptions options = {.add_special_tokens = read.omit_special_tokens == 0,
                           .plain_text = read.plain_text != 0,
                           .max_tokens = read.max_tokens};
  if (read.pair != nullptr) {
    TIERCEL_ASSIGN(options.pair, FromC(*read.pair, "pair"));
  }
  Vector<int32_t> ids(handle->allocator);
  Vector<int32_t> types(handle->allocator);
  TIERCEL_TRY(handle->tokenizer().Encode(text, options, ids, &types));
  take(context, ids.data(), types.data(), ids.size());
  return {};
}

Status Decode(const tiercel_tokenizer* handle, const int32_t* ids, size_t count,
              bool keep_special_tokens, tiercel_take_text take, void* context) {
  TIERCEL_TRY(RequireCall(handle, take));
  if (count != 0) TIERCEL_TRY(RequireArgument(ids, "ids"));
  DecodeStream stream(handle->tokenizer(), keep_special_tokens);
  TextBuffer text(handle->allocator);
  for (size_t i = 0; i <= count; ++i) {
    TIERCEL_ASSIGN(const std::string_view piece, i < count ? stream.Push(ids[i]) : stream.Finish());
    text.Append(piece);
  }
  TIERCEL_TRY(text.status());
  take(context, ToC(text.view()));
  return {};
}

Status TokenBytes(const tiercel_tokenizer* handle, int32_t id, tiercel_take_text take,
                  void* context) {
  TIERCEL_TRY(RequireCall(handle, take));
  TextBuffer bytes(handle->allocator);
  TIERCEL_TRY(DecodeStream::AppendBytes(handle->tokenizer(), id, bytes));
  take(context, ToC(bytes.view()));
  return {};
}

Status CreateStream(const tiercel_tokenizer* handle, bool keep_special_tokens,
                    tiercel_decode_stream** out) {
  TIERCEL_TRY(RequireArgument(out, "out"));
  *out = nullptr;
  TIERCEL_TRY(RequireArgument(handle, "tokenizer"));
  *out = new (std::nothrow) tiercel_decode_stream{{handle->tokenizer(), keep_special_tokens}};
  return *out != nullptr ? Status() : OutOfMemory();
}

// With no id, it finishes.
Status Advance(tiercel_decode_stream* handle, std::optional<int32_t> id, tiercel_text* piece) {
  TIERCEL_TRY(RequireArgument(handle, "stream"));
  TIERCEL_TRY(RequireArgument(piece, "piece"));
  TIERCEL_ASSIGN(const std::string_view text,
                 id ? handle->stream.Push(*id) : handle->stream.Finish());
  *piece = ToC(text);
  return {};
}

Status RenderChat(const tiercel_tokenizer* handle, const tiercel_chat* chat, tiercel_take_text take,
                  void* context) {
  TIERCEL_TRY(RequireCall(handle, take));
  TextBuffer text(handle->allocator);
  TextBuffer guarded(handle->allocator);
  TIERCEL_TRY(handle->codec->RenderChat(chat, text, guarded).status());
  take(context, ToC(text.view()));
  return {};
}

Status EncodeChat(const tiercel_tokenizer* handle, const tiercel_chat* chat,
                  tiercel_take_tokens take, void* context) {
  TIERCEL_TRY(RequireCall(handle, take));
  Vector<int32_t> ids(handle->allocator);
  Vector<int32_t> types(handle->allocator);
  TIERCEL_TRY(handle->codec->EncodeChat(chat, ids));
  TIERCEL_TRY(types.Resize(ids.size()));
  take(context, ids.data(), types.data(), ids.size());
  return {};
}

}  // namespace
}  // namespace tiercel::text

using tiercel::ToCError;
namespace text = tiercel::text;

tiercel_error* tiercel_model_task(const tiercel_model* model, tiercel_task* out) {
  return ToCError(text::ReadTask(model, out));
}

tiercel_error* tiercel_tokenizer_create(const tiercel_model* model, tiercel_tokenizer** out) {
  return ToCError(text::Create(model, out));
}

void tiercel_tokenizer_free(tiercel_tokenizer* tokenizer) { delete tokenizer; }

int32_t tiercel_tokenizer_size(const tiercel_tokenizer* tokenizer) {
  return tokenizer != nullptr ? tokenizer->tokenizer().vocabulary().size() : 0;
}

int32_t tiercel_tokenizer_find(const tiercel_tokenizer* tokenizer, tiercel_text token) {
  if (tokenizer == nullptr || token.data == nullptr) return -1;
  return tokenizer->tokenizer().vocabulary().Find({token.data, token.size});
}

tiercel_text tiercel_tokenizer_token(const tiercel_tokenizer* tokenizer, int32_t id) {
  if (id < 0 || id >= tiercel_tokenizer_size(tokenizer)) return text::ToC("");
  return text::ToC(tokenizer->tokenizer().vocabulary().spelling(id));
}

tiercel_error* tiercel_tokenizer_encode(const tiercel_tokenizer* tokenizer, tiercel_text text,
                                        const tiercel_encode_options* options,
                                        tiercel_take_tokens take, void* context) {
  return ToCError(text::Encode(tokenizer, text, options, take, context));
}

tiercel_error* tiercel_tokenizer_decode(const tiercel_tokenizer* tokenizer, const int32_t* ids,
                                        size_t count, int keep_special_tokens,
                                        tiercel_take_text take, void* context) {
  return ToCError(text::Decode(tokenizer, ids, count, keep_special_tokens != 0, take, context));
}

tiercel_error* tiercel_tokenizer_token_bytes(const tiercel_tokenizer* tokenizer, int32_t id,
                                             tiercel_take_text take, void* context) {
  return ToCError(text::TokenBytes(tokenizer, id, take, context));
}

tiercel_error* tiercel_decode_stream_create(const tiercel_tokenizer* tokenizer,
                                            int keep_special_tokens, tiercel_decode_stream** out) {
  return ToCError(text::CreateStream(tokenizer, keep_special_tokens != 0, out));
}

void tiercel_decode_stream_free(tiercel_decode_stream* stream) { delete stream; }

tiercel_error* tiercel_decode_stream_push(tiercel_decode_stream* stream, int32_t id,
                                          tiercel_text* piece) {
  return ToCError(text::Advance(stream, id, piece));
}

tiercel_error* tiercel_decode_stream_finish(tiercel_decode_stream* stream, tiercel_text* piece) {
  return ToCError(text::Advance(stream, std::nullopt, piece));
}

tiercel_error* tiercel_tokenizer_render_chat(const tiercel_tokenizer* tokenizer,
                                             const tiercel_chat* chat, tiercel_take_text take,
                                             void* context) {
  return ToCError(text::RenderChat(tokenizer, chat, take, context));
}

tiercel_error* tiercel_tokenizer_encode_chat(const tiercel_tokenizer* tokenizer,
                                             const tiercel_chat* chat, tiercel_take_tokens take,
                                             void* context) {
  return ToCError(text::EncodeChat(tokenizer, chat, take, context));
}
