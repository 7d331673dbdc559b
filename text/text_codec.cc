#include "text/text_codec.h"

#include "text/template/chat.h"

namespace tiercel::text {

Result<Owned<TextCodec>> TextCodec::Open(const tiercel_model* model, Allocator& allocator) {
  TIERCEL_ASSIGN(Owned<TextCodec> codec, MakeOwned<TextCodec>(allocator, allocator));
  TIERCEL_ASSIGN(codec->settings_, Settings::Read(model, allocator));
  TIERCEL_ASSIGN(Attachment tables, Attachment::Read(model, "tokenizer", allocator));
  TIERCEL_ASSIGN(codec->tokenizer_,
                 Tokenizer::Create(std::move(tables.bytes), tables.size, allocator));
  TIERCEL_ASSIGN(codec->chat_template_, Attachment::Read(model, "chat_template", allocator));
  TIERCEL_ASSIGN(codec->tool_template_, Attachment::Read(model, "tool_chat_template", allocator));
  return codec;
}

Status TextCodec::EncodeChat(const tiercel_chat* chat, Vector<int32_t>& ids,
                             EncodeOptions limits) const {
  TextBuffer text(allocator_);
  TextBuffer guarded(allocator_);
  TIERCEL_ASSIGN(const std::string_view source, RenderChat(chat, text, guarded));
  const auto test = [&](std::string_view token) { return jinja::IsMarkerOf(source, token); };
  const FunctionRef<bool(std::string_view)> is_marker = test;
  // A template writes the opening token itself.
  return tokenizer_->Encode(text.view(),
                            {.add_special_tokens = false,
                             .guarded = guarded.view(),
                             .is_marker = &is_marker,
                             .max_tokens = limits.max_tokens,
                             .max_bytes = limits.max_bytes},
                            ids);
}

}  // namespace tiercel::text
