// What only a C caller or a failing allocator can cause. test/text holds the engine to jinja2.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "text/template/chat.h"
#include "text/template/interpreter.h"

namespace tiercel::text::jinja {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr tiercel_message kHello = {"user", {"Hi, you", 7}};
constexpr const char* kTemplate =
    "{% macro f(a, b='\\x21') %}{{ a|upper ~ b }}{% endmacro %}{% set ns = namespace(all=[]) %}"
    "{% for m in messages * 2 if m.role %}{% set ns.all = ns.all + m.content.split(', ') %}"
    "{% set line %}{{ f(**{'a': m.role}) }}{{ loop.last }}{% endset %}{{ line }} {% endfor %}"
    "{{ dict(words=ns.all|unique|sort(true), n=1.5)|tojson(sort_keys=true) }}";
constexpr const char* kExpected = R"(USER!False USER!True {"n": 1.5, "words": ["you", "Hi"]})";

// The text, or the failure's message after "error: ".
std::string Rendered(const tiercel_message& message, const Limits& limits = {},
                     size_t memory = SIZE_MAX) {
  Allocator allocator(SystemMemory(), memory);
  Context context(allocator, {}, limits);
  Value variables = Value::Of(Kind::kMap);
  Status added = AddChat(context, {sizeof(tiercel_chat), &message, 1}, variables);
  const Result<Value> text = added.ok() ? Render(context, kTemplate, variables) : std::move(added);
  return text.ok() ? std::string(text->text()) : std::string("error: ") + text.status().message();
}

TEST(Template, MayRunOutOfStepsDepthOrMemoryAnywhere) {
  const auto raise_until_it_works = [](size_t stride, const char* words, const auto& render) {
    size_t limit = 0;
    for (std::string text; (text = render(limit)) != kExpected; limit += stride) {
      ASSERT_THAT(text, StartsWith("error: ")) << limit;
      ASSERT_THAT(text, HasSubstr(words)) << limit;
      ASSERT_LT(limit, 1 << 20);
    }
    EXPECT_GT(limit, 0) << words;
  };
  raise_until_it_works(1, "steps", [](size_t n) { return Rendered(kHello, {.steps = n}); });
  raise_until_it_works(1, "deeper", [](int n) { return Rendered(kHello, {.depth = n}); });
  raise_until_it_works(16, "bytes", [](size_t n) { return Rendered(kHello, {.bytes = n}); });
  raise_until_it_works(1024, "memory", [](size_t n) { return Rendered(kHello, {}, n); });
}

TEST(Template, RefusesAMalformedChat) {
  const auto with_field = [](const tiercel_chat_value& field) {
    return Rendered({"user", {}, &field, 1});
  };
  EXPECT_EQ(Rendered({nullptr}), "error: message 0: expected a role, found NULL");
  EXPECT_THAT(Rendered({"user", {nullptr, 3}}), HasSubstr("found NULL"));
  EXPECT_THAT(Rendered({"user", {}, nullptr, 1}), HasSubstr("found NULL"));
  EXPECT_THAT(Rendered({"user", {"\xc3", 1}}), HasSubstr("expected UTF-8"));
  EXPECT_THAT(Rendered({"\xff"}), HasSubstr("expected UTF-8"));
  EXPECT_THAT(with_field({.key = {"\xff", 1}}), HasSubstr("expected UTF-8"));
  EXPECT_THAT(with_field({.kind = 99}), HasSubstr("found 99"));
  EXPECT_THAT(with_field({.kind = TIERCEL_CHAT_ABSENT}), HasSubstr("found 7"));
  tiercel_chat_value cycle = {.kind = TIERCEL_CHAT_LIST, .item_count = 1};
  cycle.items = &cycle;
  EXPECT_THAT(with_field(cycle), HasSubstr("nests deeper"));
}

}  // namespace
}  // namespace tiercel::text::jinja
