#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"
#include "serialization/lowering/watched_files.h"

// Builds a packed decoder or encoder (docs/decoders.md) from a Hugging Face folder's config.json
// and safetensors. A failure names the file within the folder, but leaves naming the folder to the
// caller. It is kUnsupported if the model is sound but not one that can be built. Only
// std::bad_alloc is thrown.

namespace tiercel::huggingface {

// The graph does not depend on the files afterwards. Fails if they change while they are read.
Result<graph::Graph> ImportFolder(const std::string& folder, lowering::WatchedFiles& files);
// From the contents of those two files.
Result<graph::Graph> ImportMemory(std::string_view config, std::span<const std::byte> safetensors);

// The path of the folder's ONNX export, or "" if it has none or several to choose from.
std::string FindOnnxExport(const std::string& folder);

// How many tokens the folder's model takes, by its config.json or by onnxruntime-genai's. Zero
// unless it is a causal language model.
Result<int64_t> ReadDecoderContextLength(const std::string& folder, lowering::WatchedFiles& files);

}  // namespace tiercel::huggingface
