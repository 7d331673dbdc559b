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

// An empty one is absent.
struct ChatTemplates {
  std::string plain;
  std::string with_tools;
};

ChatTemplates TemplatesIn(const Object& settings) {
  const Object::Json* given = settings.Find("chat_template");
  if (given == nullptr || !given->is_array()) return {settings.Text("chat_template", ""), ""};
  ChatTemplates found;
  for (const Object& each : settings.Children("chat_template")) {
    if (each.Text("name") == "default") found.plain = each.Text("template");
    if (each.Text("name") == "tool_use") found.with_tools = each.Text("template");
  }
  return found;
}

std::string ReadTemplateFile(const ReadFile& read, const char* name) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string text = Within(name, [&] { return read(name).value_or(""); });
  return text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

ChatTemplates ReadChatTemplates(const ReadFile& read, const Object& tokenizer_config) {
  ChatTemplates files = {ReadTemplateFile(read, "chat_template.jinja"),
                         ReadTemplateFile(read, "additional_chat_templates/tool_use.jinja")};
  if (!files.plain.empty() || !files.with_tools.empty()) return files;
  if (tokenizer_config.Has("chat_template"))
    return Within(kTokenizerConfig, [&] { return TemplatesIn(tokenizer_config); });
  constexpr const char* kJson = "chat_template.json";
  const Object separate = ReadObject(read, kJson);
  return Within(kJson, [&] { return TemplatesIn(separate); });
}

}  // namespace

Status AttachFiles(const ReadFile& read, graph::Graph& graph) try {
  const std::optional<std::string> text = Within(kTokenizer, [&] { return read(kTokenizer); });
  if (!text) return {};
  const Object tokenizer = Within(kTokenizer, [&] { return Object::Parse(*text); });
  const Object config = ReadObject(read, kTokenizerConfig);
  const SpecialTokens special = ReadSpecialTokens(read, tokenizer, config);
  TokenList tokens = Within(kTokenizer, [&] { return TokenList(tokenizer); });
  Within(kTokenizerConfig, [&] { tokens.AddMissing(config); });
  tokens.MarkSpecial(special);
  format::Attach(graph, "tokenizer",
                 Within(kTokenizer, [&] { return WriteTables(tokenizer, tokens); }));
  format::Attach(graph, "text_settings", WriteSettings(read, config, special, tokens, graph));
  ChatTemplates chat = ReadChatTemplates(read, config);
  if (!chat.plain.empty()) format::Attach(graph, "chat_template", std::move(chat.plain));
  if (!chat.with_tools.empty())
    format::Attach(graph, "tool_chat_template", std::move(chat.with_tools));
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
