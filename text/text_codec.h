#pragma once

#include "text/settings/attachments.h"
#include "text/tokenizer/decode_stream.h"
#include "text/tokenizer/tokenizer.h"
#include "tiercel/tiercel_text.h"

namespace tiercel::text {

// All that a model's file says about text. Thread-safe, and independent of the Model.
class TextCodec {
 public:
  static Result<Owned<TextCodec>> Open(const tiercel_model* model, Allocator& allocator);

  explicit TextCodec(Allocator& allocator) : allocator_(allocator) {}

  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const Settings& settings() const { return settings_; }

  // `chat` is a caller's, unchecked. `guarded` receives a byte for each of the text's, which is
  // nonzero if that came from the caller and not from the template.
  // Gives the template that it took.
  Result<std::string_view> RenderChat(const tiercel_chat* chat, TextBuffer& text,
                                      TextBuffer& guarded) const;
  // Appends to `ids`, with the `limits` on tokens and bytes.
  Status EncodeChat(const tiercel_chat* chat, Vector<int32_t>& ids,
                    EncodeOptions limits = {}) const;

 private:
  Allocator& allocator_;
  Settings settings_;
  Owned<Tokenizer> tokenizer_;
  Attachment chat_template_;
  Attachment tool_template_;  // If there is one, it is for the chats that have tools.
};

}  // namespace tiercel::text
