#include "text/template/chat.h"

#include <algorithm>
#include <span>
#include <utility>

#include "text/template/operators.h"
#include "text/unicode/characters.h"

namespace tiercel::text::jinja {
namespace {

constexpr std::string_view kUsualRoles[] = {"system", "developer", "user",    "assistant",
                                            "tool",   "function",  "ipython", "observation"};

// Is added to a message that is to be continued, to show where it ends in the template's text. Its
// space tells whether the template trims messages. transformers does the same.
constexpr std::string_view kEndOfMessage = "CONTINUE_FINAL_MESSAGE_TAG ";

template <class T>
std::span<const T> ReadArray(Context& context, const T* items, size_t count) {
  if (items == nullptr && count != 0) context.Fail("expected %zu items, found NULL", count);
  return context.ok() ? std::span(items, count) : std::span<const T>();
}

Value ReadText(Context& context, tiercel_text given) {
  if (given.size > context.limits().bytes) {
    context.Fail("a text's %zu bytes are more than the limit of %zu", given.size,
                 context.limits().bytes);
  }
  const std::span<const char> bytes = ReadArray(context, given.data, given.size);
  if (bytes.empty() || !context.Scan(bytes.size())) return Value::Text();
  const std::string_view text(bytes.data(), bytes.size());
  if (Status valid = RequireUtf8(text); !valid.ok()) {
    context.Fail(std::move(valid));
    return Value::Text();
  }
  return Value::Text(text, true);
}

Value ReadValue(Context& context, const tiercel_chat_value& value) {
  const Context::Nested nested(context);
  switch (value.kind) {
    case TIERCEL_CHAT_NONE:
      return Value::None();
    case TIERCEL_CHAT_BOOL:
      return Value::Bool(value.integer != 0);
    case TIERCEL_CHAT_INTEGER:
      return Value::Integer(value.integer);
    case TIERCEL_CHAT_REAL:
      return Value::Real(value.real);
    case TIERCEL_CHAT_TEXT:
      return ReadText(context, value.text);
    case TIERCEL_CHAT_LIST:
    case TIERCEL_CHAT_MAP:
      break;
    default:
      return context.Fail("expected the tiercel_chat_kind of a value, found %d", value.kind);
  }
  Value items = Value::Of(value.kind == TIERCEL_CHAT_MAP ? Kind::kMap : Kind::kList);
  for (const tiercel_chat_value& item : ReadArray(context, value.items, value.item_count)) {
    if (items.is(Kind::kMap)) context.Push(items, ReadText(context, item.key));
    context.Push(items, ReadValue(context, item));
    if (!context.ok()) return Value::None();
  }
  return items;
}

Value ReadMessage(Context& context, const tiercel_message& message) {
  if (message.role == nullptr) return context.Fail("expected a role, found NULL");
  const std::string_view name = message.role;
  Value role = ReadText(context, {name.data(), name.size()});
  role.guarded = std::ranges::count(kUsualRoles, name) == 0;
  Value map = Value::Of(Kind::kMap);
  Insert(context, map, Value::Text("role"), role);
  const auto fields = ReadArray(context, message.fields, message.field_count);
  const auto denies_content = [&](const tiercel_chat_value& field) {
    return field.kind == TIERCEL_CHAT_ABSENT && ReadText(context, field.key).text() == "content";
  };
  if (std::ranges::none_of(fields, denies_content)) {
    Insert(context, map, Value::Text("content"), ReadText(context, message.content));
  }
  for (const tiercel_chat_value& field : fields) {
    if (denies_content(field)) continue;
    Insert(context, map, ReadText(context, field.key), ReadValue(context, field));
    if (!context.ok()) break;
  }
  return map;
}

// Marks the end of the content, or of the last of its parts that has a "text".
void MarkEnd(Context& context, Value message) {
  Value key = Value::Text("content");
  const Value* content = Lookup(context, message, key);
  if (content != nullptr && content->is(Kind::kList)) {
    const Value parts = *std::exchange(content, nullptr);
    key = Value::Text("text");
    for (size_t i = parts.size; i-- > 0 && content == nullptr;) {
      message = parts[i];
      if (message.is(Kind::kMap)) content = Lookup(context, message, key);
    }
  }
  if (content == nullptr || !content->is(Kind::kText))
    return void(context.Fail("expected some text to continue, found none"));
  Value marked = *content;
  context.Append(marked, kEndOfMessage);  // Not guarded, so no message can spell it.
  Insert(context, message, key, marked);
}

}  // namespace

Status CutAfterFinalMessage(Value& rendered) {
  const std::string_view text = rendered.text();
  const auto find = [&](size_t from) {
    const std::string_view tag = kEndOfMessage.substr(0, kEndOfMessage.size() - 1);
    size_t at = text.find(tag, from);
    while (at != text.npos && rendered.IsGuarded(at)) at = text.find(tag, at + 1);
    return at;
  };
  const size_t end = find(0);
  if (end == text.npos || find(end + 1) != text.npos) {
    return Error(StatusCode::kInvalidArgument, "continue_final_message: the chat template %s",
                 end == text.npos ? "leaves that message out" : "prints that message twice");
  }
  const bool trims = !text.substr(end).starts_with(kEndOfMessage);
  rendered = rendered.Part(0, trims ? SkipSpacesBack(text, end) : end);
  return {};
}

bool IsMarkerOf(std::string_view source, std::string_view token) {
  const auto is_in_token = [&](std::string_view role) {
    return !std::ranges::search(token, role, {}, [](char c) { return c | 0x20; }).empty();
  };
  return source.find(token) != source.npos || std::ranges::any_of(kUsualRoles, is_in_token);
}

Status AddChat(Context& context, const tiercel_chat& chat, Value& variables) {
  Value messages = Value::Of(Kind::kList);
  for (const tiercel_message& message : ReadArray(context, chat.messages, chat.message_count)) {
    context.Push(messages, ReadMessage(context, message));
    if (!context.ok()) return context.TakeStatus().In("message %u", messages.size);
  }
  const bool continues = chat.continue_final_message != 0;
  if (continues) {
    MarkEnd(context, messages.size > 0 ? messages[messages.size - 1] : Value::Of(Kind::kMap));
    if (!context.ok()) return context.TakeStatus().In("continue_final_message");
  }
  Insert(context, variables, Value::Text("messages"), messages);
  Insert(context, variables, Value::Text("add_generation_prompt"),
         Value::Bool(chat.omit_generation_prompt == 0 && !continues));
  Insert(context, variables, Value::Text("tools"), Value::None());
  Insert(context, variables, Value::Text("documents"), Value::None());
  for (const tiercel_chat_value& variable :
       ReadArray(context, chat.variables, chat.variable_count)) {
    const Value name = ReadText(context, variable.key);
    if (name.text() == "messages") context.Fail("a variable may not replace the messages");
    Insert(context, variables, name, ReadValue(context, variable));
    if (!context.ok()) {
      return context.TakeStatus().In("the variable '%.*s'", Quoted(name.text()), name.bytes);
    }
  }
  return context.TakeStatus();
}

}  // namespace tiercel::text::jinja
