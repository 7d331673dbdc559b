#include "dnn/platform/calendar.h"
#include "lite/c_error.h"
#include "text/template/chat.h"
#include "text/template/interpreter.h"
#include "text/template/operators.h"
#include "text/text_codec.h"
#include "text/unicode/characters.h"

namespace tiercel::text {

Result<std::string_view> TextCodec::RenderChat(const tiercel_chat* chat, TextBuffer& text,
                                               TextBuffer& guarded) const {
  using jinja::Value;
  TIERCEL_TRY(RequireArgument(chat, "chat"));
  TIERCEL_ASSIGN(const tiercel_chat given, ReadOptions(chat));

  jinja::Context context(allocator_, platform::LocalTime());
  Value variables = Value::Of(jinja::Kind::kMap);
  if (const auto* tokens = settings_->special_tokens()) {
    for (const schema::Named* token : *tokens) {
      TIERCEL_TRY(RequireUtf8(TextOf(token->text())).As(StatusCode::kInvalidModel));
      jinja::Insert(context, variables, Value::Text(TextOf(token->name())),
                    Value::Text(TextOf(token->text())));
    }
  }
  TIERCEL_TRY(jinja::AddChat(context, given, variables));

  const Value* tools = jinja::Lookup(context, variables, Value::Text("tools"));
  const bool is_for_tools = tool_template_.size != 0 && tools != nullptr && tools->is_given();
  const std::string_view own = (is_for_tools ? tool_template_ : chat_template_).text();
  if (given.chat_template == nullptr && own.empty()) {
    return Error(StatusCode::kInvalidArgument,
                 "the model has no chat template: give one, or give text instead of messages");
  }
  const std::string_view source = given.chat_template != nullptr ? given.chat_template : own;
  Result<Value> rendered = jinja::Render(context, source, variables);
  if (!rendered.ok()) return std::move(rendered).status().In("the chat template");
  if (given.continue_final_message != 0) TIERCEL_TRY(jinja::CutAfterFinalMessage(*rendered));
  text.Append(rendered->text());
  for (size_t at = 0; at < rendered->size; ++at)
    guarded.AppendByte(rendered->IsGuarded(at) ? 1 : 0);
  TIERCEL_TRY(text.status());
  TIERCEL_TRY(guarded.status());
  return source;
}

}  // namespace tiercel::text
