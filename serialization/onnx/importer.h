#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

// Reads an ONNX model into core operators. A failure names the original node with its operator and
// opset, but leaves naming the file to the caller. Only std::bad_alloc is thrown.

namespace tiercel::onnx {

// The graph maps the model's external data, which must not change while it lives.
Result<graph::Graph> ImportFile(const std::string& path);
// Keeps no pointer into `file`. Refuses external data.
Result<graph::Graph> ImportMemory(std::span<const std::byte> file);

}  // namespace tiercel::onnx
