#pragma once

#include <functional>
#include <optional>
#include <string>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"
#include "serialization/lowering/watched_files.h"

// Gives a graph the attachments "tokenizer", "text_settings", "chat_template" and
// "tool_chat_template". A failure names the file within the folder, but leaves naming the folder to
// the caller.

namespace tiercel::text {

// The contents of a folder's file, or nothing if it has none of that name.
using ReadFile = std::function<std::optional<std::string>(const std::string& name)>;

// Both attach nothing if there is no tokenizer.json.
Status AttachFiles(const ReadFile& read, graph::Graph& graph);
Status AttachFolder(const std::string& folder, lowering::WatchedFiles& files, graph::Graph& graph);

// A graph with no steps, from a folder or from a tokenizer.json alone.
Result<graph::Graph> ImportTokenizer(const std::string& path);

}  // namespace tiercel::text
