#include "convert/text/attachments.h"

#include <filesystem>

#include "convert/text/folder.h"
#include "convert/text/settings.h"
#include "convert/text/tables.h"
#include "nlohmann/json.hpp"
#include "serialization/format/attach.h"
#include "serialization/huggingface/files.h"

namespace tiercel::text {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kTokenizerConfig = "tokenizer_config.json";

// Of several, each with a name, the one for plain chats.
std::string TemplateIn(const Object& settings) {
  const Object::Json* given = settings.Find("chat_template");
  if (given == nullptr || !given->is_array()) return settings.Text("chat_template", "");
  for (const Object& each : settings.Children("chat_template")) {
    if (each.Text("name") == "default") return each.Text("template");
  }
  return "";
}

std::string ReadChatTemplate(const ReadFile& read, const Object& tokenizer_config) {
  constexpr const char* kPlain = "chat_template.jinja";
  constexpr const char* kJson = "chat_template.json";
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (const std::optional<std::string> text = Within(kPlain, [&] { return read(kPlain); }))
    return text->substr(text->starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  if (tokenizer_config.Has("chat_template"))
    return Within(kTokenizerConfig, [&] { return TemplateIn(tokenizer_config); });
  const Object separate = ReadObject(read, kJson);
  return Within(kJson, [&] { return TemplateIn(separate); });
}

}  // namespace

Status AttachFiles(const ReadFile& read, graph::Graph& graph) try {
  const std::optional<std::string> text = Within(kTokenizer, [&] { return read(kTokenizer); });
  if (!text) return {};
  const Object tokenizer = Within(kTokenizer, [&] { return Object::Parse(*text); });
  Object config = ReadObject(read, kTokenizerConfig);
  // It may name "eos_token" and the like too.
  if (tokenizer.Has("role_to_token"))
    config = config.Over(Within(kTokenizer, [&] { return tokenizer.Child("role_to_token"); }));
  TokenList tokens = Within(kTokenizer, [&] { return TokenList(tokenizer); });
  Within(kTokenizerConfig, [&] { tokens.AddMissing(config); });
  format::Attach(graph, "tokenizer",
                 Within(kTokenizer, [&] { return WriteTables(tokenizer, tokens); }));
  format::Attach(graph, "text_settings", WriteSettings(read, config, tokens, graph));
  if (std::string chat = ReadChatTemplate(read, config); !chat.empty())
    format::Attach(graph, "chat_template", std::move(chat));
  return {};
} catch (const lowering::Failure& failure) {
  return Error(failure.code, "%s", failure.message.c_str());
}

Status AttachFolder(const std::string& folder, lowering::WatchedFiles& files, graph::Graph& graph) {
  const auto read = [&](const std::string& name) -> std::optional<std::string> {
    if (!huggingface::Exists(fs::path(folder) / name)) return std::nullopt;
    return huggingface::ReadText(fs::path(folder) / name, files);
  };
  Status status = AttachFiles(read, graph);
  TIERCEL_TRY(files.RequireUnchanged());
  return status;
}

Result<graph::Graph> ImportTokenizer(const std::string& path) {
  lowering::WatchedFiles files;
  graph::Graph graph;
  if (std::error_code absent; fs::is_directory(path, absent)) {
    if (!huggingface::Exists(fs::path(path) / kTokenizer)) {
      return Error(StatusCode::kUnsupported,
                   "expected %s in the folder, found none; transformers writes one when it saves a "
                   "tokenizer",
                   kTokenizer);
    }
    TIERCEL_TRY(AttachFolder(path, files, graph));
    return graph;
  }
  const auto read = [&](const std::string& name) -> std::optional<std::string> {
    if (name != kTokenizer) return std::nullopt;
    return huggingface::ReadText(path, files);
  };
  TIERCEL_TRY(AttachFiles(read, graph));
  return graph;
}

}  // namespace tiercel::text
