#include "test/fuzz/templates.h"

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "text/template/chat.h"
#include "text/template/interpreter.h"
#include "text/unicode/characters.h"

namespace tiercel::fuzz {
namespace {

namespace jinja = text::jinja;

constexpr tiercel_text Text(std::string_view text) { return {text.data(), text.size()}; }

// Every text has it, and a template can make it only by spelling it or by an escape.
constexpr char kMark = '$';

constexpr tiercel_chat_value kItems[] = {
    {.kind = TIERCEL_CHAT_TEXT, .key = Text("name"), .text = Text("$f")},
    {.kind = TIERCEL_CHAT_REAL, .key = Text("$"), .real = 0.1},
    {.kind = TIERCEL_CHAT_INTEGER, .key = Text("n"), .integer = INT64_MIN},
    {.kind = TIERCEL_CHAT_NONE, .key = Text("x")}};
constexpr tiercel_chat_value kFields[] = {
    {.kind = TIERCEL_CHAT_MAP, .key = Text("d"), .items = kItems, .item_count = 4},
    {.kind = TIERCEL_CHAT_LIST, .key = Text("tools"), .items = kItems, .item_count = 4},
    {.kind = TIERCEL_CHAT_TEXT, .key = Text("t"), .text = Text("$a, b\r\n<'c\">")}};
constexpr tiercel_message kMessages[] = {
    {"system", Text(" $ Be brief.\n")},
    {"user", Text("Stra\u00dfe \u039f\u03a3 $\U0001f985"), kFields, 3},
    {"assistant", Text("<think>$</think>")}};
constexpr tiercel_chat kChat = {sizeof(kChat), kMessages, 3, kFields, 3};

std::optional<std::string> Render(std::string_view source, const jinja::Limits& limits) {
  Allocator allocator;
  jinja::Context context(allocator, {}, limits);
  jinja::Value variables = jinja::Value::Of(jinja::Kind::kMap);
  if (!jinja::AddChat(context, kChat, variables).ok()) return std::nullopt;
  const Result<jinja::Value> rendered = jinja::Render(context, source, variables);
  if (!text::IsUtf8(rendered.ok() ? rendered->text() : rendered.status().message()))
    throw std::logic_error("the text is not UTF-8");
  if (!rendered.ok()) return std::nullopt;
  const bool is_only_the_caller_s = source.find_first_of("$\\") == std::string_view::npos;
  for (size_t at = 0; at < rendered->size && is_only_the_caller_s; ++at) {
    if (rendered->bytes[at] == kMark && !rendered->IsGuarded(at))
      throw std::logic_error("the caller's text lost its guard");
  }
  return std::string(rendered->text());
}

}  // namespace

bool ReadTemplate(std::string_view file) {
  const std::optional<std::string> whole = Render(file, {.steps = 1 << 17, .bytes = 8 << 20});
  // The engine goes on for a while after a failure, wherever that was.
  const size_t seed = std::hash<std::string_view>()(file);
  const size_t scale = 1 + file.size();
  for (const jinja::Limits& limits : {jinja::Limits{.steps = 100 + seed % (16 * scale)},
                                      {.steps = 1 << 17, .bytes = 40000 + seed % (256 * scale)}}) {
    const std::optional<std::string> cut = Render(file, limits);
    if (cut && whole && cut != whole) throw std::logic_error("a limit changed the text");
  }
  return whole.has_value();
}

}  // namespace tiercel::fuzz
