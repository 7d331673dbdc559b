// Tokenizers, chats and encoders. Text crosses as UTF-8 in bytes, since it may hold a zero.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "python/native/bindings.h"
#include "python/native/gil.h"
#include "tiercel/tiercel_convert.hpp"
#include "tiercel/tiercel_text.hpp"

namespace tiercel::python {
namespace {

std::string_view View(const nb::bytes& text) { return {text.c_str(), text.size()}; }
nb::bytes ToBytes(std::string_view text) { return nb::bytes(text.data(), text.size()); }

template <typename Call>
auto Unlocked(const Call& call) {
  const WithoutGil released;
  return call();
}

void InitValue(ChatValue* self, tiercel_chat_kind kind, const nb::bytes& key, int64_t integer,
               double real, const nb::bytes& text, std::vector<ChatValue> items) {
  new (self) ChatValue{kind, std::string(View(key)),  integer,
                       real, std::string(View(text)), std::move(items)};
}

void InitMessage(ChatMessage* self, const nb::bytes& role, const nb::bytes& content,
                 std::vector<ChatValue> fields) {
  new (self) ChatMessage{std::string(View(role)), std::string(View(content)), std::move(fields)};
}

void InitOptions(ChatOptions* self, std::vector<ChatValue> variables, bool add_generation_prompt,
                 const std::optional<nb::bytes>& chat_template, bool continue_final_message) {
  new (self) ChatOptions{std::move(variables), add_generation_prompt, {}, continue_final_message};
  if (chat_template) self->chat_template = View(*chat_template);
}

void BindChats(nb::module_& module) {
  nb::class_<ChatValue>(module, "ChatValue")
      .def("__init__", InitValue, "kind"_a, "key"_a, "integer"_a, "real"_a, "text"_a, "items"_a);
  nb::class_<ChatMessage>(module, "ChatMessage")
      .def("__init__", InitMessage, "role"_a, "content"_a, "fields"_a);
  nb::class_<ChatOptions>(module, "ChatOptions")
      .def("__init__", InitOptions, "variables"_a, "add_generation_prompt"_a,
           "chat_template"_a.none(), "continue_final_message"_a);
}

Tokenizer OfFile(const std::string& path) { return Tokenizer(LoadForTokenizer(path)); }

std::vector<int32_t> Encode(const Tokenizer& self, const nb::bytes& text,
                            const TokenizeOptions& options) {
  return Unlocked([&, view = View(text)] { return self.Encode(view, options); });
}

std::pair<std::vector<int32_t>, std::vector<int32_t>> EncodePair(const Tokenizer& self,
                                                                 const nb::bytes& first,
                                                                 const nb::bytes& second,
                                                                 const TokenizeOptions& options) {
  Tokens tokens =
      Unlocked([&, a = View(first), b = View(second)] { return self.EncodePair(a, b, options); });
  return {std::move(tokens.ids), std::move(tokens.types)};
}

nb::bytes Decode(const Tokenizer& self, const std::vector<int32_t>& ids, bool keep_special_tokens) {
  return ToBytes(Unlocked([&] { return self.Decode(ids, keep_special_tokens); }));
}

nb::bytes RenderChat(const Tokenizer& self, const std::vector<ChatMessage>& messages,
                     const ChatOptions& options) {
  return ToBytes(Unlocked([&] { return self.RenderChat(messages, options); }));
}

int32_t Find(const Tokenizer& self, const nb::bytes& token) { return self.Find(View(token)); }
nb::bytes Token(const Tokenizer& self, int32_t id) { return ToBytes(self.Token(id)); }
nb::bytes TokenBytes(const Tokenizer& self, int32_t id) { return ToBytes(self.TokenBytes(id)); }
nb::bytes Push(Detokenizer& self, int32_t id) { return ToBytes(self.Push(id)); }
nb::bytes Finish(Detokenizer& self) { return ToBytes(self.Finish()); }

std::vector<std::string> ToStrings(const std::vector<nb::bytes>& texts) {
  std::vector<std::string> strings;
  strings.reserve(texts.size());
  for (const nb::bytes& text : texts) strings.emplace_back(View(text));
  return strings;
}

// Vectors can be as large as a GPU is fast, so they go straight to the caller's array.
void Embed(const Embedder& self, const std::vector<nb::bytes>& texts,
           const std::optional<std::string>& prompt_name,
           const nb::ndarray<float, nb::c_contig, nb::device::cpu>& vectors) {
  if (vectors.size() != texts.size() * self.dimensions())
    throw nb::value_error("expected room for a vector of each text");
  std::vector<tiercel_text> views;
  for (const nb::bytes& text : texts) views.push_back({text.c_str(), text.size()});
  const char* name = prompt_name ? prompt_name->c_str() : nullptr;
  ThrowIfError(Unlocked([&] {
    return tiercel_embedder_embed(self.get(), views.data(), views.size(), name, vectors.data(),
                                  nullptr);
  }));
}

std::vector<float> Score(const Reranker& self, const nb::bytes& query,
                         const std::vector<nb::bytes>& passages) {
  return Unlocked([&, view = View(query), strings = ToStrings(passages)] {
    return self.Score(view, strings).values;
  });
}

void BindEncoders(nb::module_& module) {
  nb::class_<EncoderOptions>(module, "EncoderOptions")
      .def(nb::init<size_t, size_t>(), "max_tokens"_a, "batch_tokens"_a);
  nb::class_<Embedder>(module, "Embedder")
      .def(nb::init<const Model&, const EncoderOptions&>(), "model"_a, "options"_a)
      .def_prop_ro("dimensions", &Embedder::dimensions)
      .def("embed", Embed, "texts"_a, "prompt_name"_a.none(), "vectors"_a.noconvert());
  nb::class_<Reranker>(module, "Reranker")
      .def(nb::init<const Model&, const EncoderOptions&>(), "model"_a, "options"_a)
      .def("score", Score, "query"_a, "passages"_a);
}

}  // namespace

void BindTokenizer(nb::module_& module) {
  BindChats(module);
  BindEncoders(module);
  nb::class_<TokenizeOptions>(module, "TokenizeOptions")
      .def(nb::init<bool, bool, size_t>(), "add_special_tokens"_a, "plain_text"_a, "max_tokens"_a);

  nb::class_<Tokenizer>(module, "Tokenizer")
      .def(nb::init<const Model&>(), "model"_a)
      .def_static("of_file", OfFile, "path"_a, ReleasesGil())
      .def_prop_ro("size", &Tokenizer::size)
      .def("find", Find, "token"_a)
      .def("token", Token, "id"_a)
      .def("token_bytes", TokenBytes, "id"_a)
      .def("encode", Encode, "text"_a, "options"_a)
      .def("encode_pair", EncodePair, "first"_a, "second"_a, "options"_a)
      .def("decode", Decode, "ids"_a, "keep_special_tokens"_a)
      .def("render_chat", RenderChat, "messages"_a, "options"_a)
      .def("encode_chat", &Tokenizer::EncodeChat, "messages"_a, "options"_a, ReleasesGil());

  // The GIL keeps two threads out of one.
  nb::class_<Detokenizer>(module, "Detokenizer")
      .def(nb::init<const Tokenizer&, bool>(), "tokenizer"_a, "keep_special_tokens"_a)
      .def("push", Push, "id"_a)
      .def("finish", Finish);
}

}  // namespace tiercel::python
