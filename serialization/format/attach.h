#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "graph/ir/graph.h"

namespace tiercel::format {

// A graph carries its attachments among its metadata, so that every pass keeps them. Their keys
// begin with this, which importers keep out of a source's own keys.
inline constexpr char kAttachmentMark = '\0';

// Has the bytes written to the graph's file under that name.
inline void Attach(graph::Graph& graph, std::string_view name, std::string bytes) {
  graph.metadata.emplace_back(kAttachmentMark + std::string(name), std::move(bytes));
}

}  // namespace tiercel::format
