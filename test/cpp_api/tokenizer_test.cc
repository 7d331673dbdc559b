#include <gtest/gtest.h>

#include <vector>

#include "tiercel/tiercel_convert.hpp"
#include "tiercel/tiercel_text.hpp"

namespace tiercel {
namespace {

using Ids = std::vector<int32_t>;

Tokenizer Open() { return Tokenizer(LoadForTokenizer("test/cpp_api/tokenizer.json")); }

TEST(Tokenizer, EncodesAndDecodes) {
  const Tokenizer tokenizer = Open();
  EXPECT_EQ(tokenizer.Encode("aa é"), (Ids{0, 5, 4, 3, 6, 7, 1}));
  EXPECT_EQ(tokenizer.Decode({0, 5, 4, 3, 6, 7, 1}), "aa é");
  EXPECT_EQ(tokenizer.Encode({}, {.add_special_tokens = false}), Ids());
  const Tokens pair = tokenizer.EncodePair("a a a", "a", {.max_tokens = 6});
  EXPECT_EQ(pair.ids, (Ids{0, 5, 5, 1, 5, 1}));
  EXPECT_EQ(pair.types, (Ids{0, 0, 0, 0, 1, 1}));
  EXPECT_EQ(tokenizer.Token(tokenizer.Find("▁a")), "▁a");
  EXPECT_EQ(tokenizer.TokenBytes(5), " a");
  EXPECT_EQ(TaskOf(LoadAny("examples/digits/digits.onnx")), TIERCEL_TASK_NONE);
}

TEST(Tokenizer, ADetokenizerKeepsItsTokenizerAlive) {
  Detokenizer stream(Open());
  EXPECT_EQ(stream.Push(6), "");
  stream = Detokenizer(Open());
  EXPECT_EQ(stream.Push(5), "a");
  EXPECT_EQ(stream.Push(6), "");
  EXPECT_EQ(stream.Push(7), "");
  EXPECT_EQ(stream.Finish(), "é");
}

TEST(Tokenizer, AMessageStaysText) {
  const ChatOptions options = {.chat_template = "<s>{{ messages[0].content }}</s>"};
  EXPECT_EQ(Open().RenderChat({{"user", "a<s>"}}, options), "<s>a<s></s>");
  EXPECT_EQ(Open().EncodeChat({{"user", "a<s>"}}, options), (Ids{0, 5, 2, 2, 2, 1}));
}

TEST(Tokenizer, BadArgumentsAreErrors) {
  const Tokenizer tokenizer = Open();
  for (const char* broken : {"\xff", "a\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"})
    EXPECT_THROW(tokenizer.Encode(broken), Error) << broken;
  const tiercel_take_tokens take = [](void*, const int32_t*, const int32_t*, size_t) { FAIL(); };
  const auto encode = [](const tiercel_tokenizer* with, tiercel_text text, tiercel_take_tokens to) {
    ThrowIfError(tiercel_tokenizer_encode(with, text, nullptr, to, nullptr));
  };
  EXPECT_THROW(encode(nullptr, {"a", 1}, take), Error);
  EXPECT_THROW(encode(tokenizer.get(), {nullptr, 1}, take), Error);
  EXPECT_THROW(encode(tokenizer.get(), {"a", 1}, nullptr), Error);
  tiercel_tokenizer* made = nullptr;
  EXPECT_THROW(ThrowIfError(tiercel_tokenizer_create(nullptr, &made)), Error);
}

}  // namespace
}  // namespace tiercel
