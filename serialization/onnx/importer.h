#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

// Reads an ONNX model into core operators. A failure names the original node with its operator and
// opset, but leaves naming the file to the caller. Only std::bad_alloc is thrown.

namespace tiercel::lowering {
class BlockerCollector;
class WatchedFiles;
}  // namespace tiercel::lowering

namespace tiercel::onnx {

struct ImportOptions {
  // Nodes of these types, such as "com.example.Warp", are left to the caller's own operators.
  std::set<std::string> custom_operators;
  // An input that has an initializer becomes that constant, rather than an input with a default.
  bool freeze_defaults = false;
  // Reads an opset newer than the newest known as that one, rather than refusing it.
  bool allow_newer_opsets = false;
  // Takes inputs' dimensions of one name to be equal where they meet, whatever the model.
  bool trust_dimension_names = false;
  // If set, takes the failures of nodes, inputs and outputs, which then do not end the import.
  lowering::BlockerCollector* collector = nullptr;
  // If set, opens the model's files. Imports that share it fail unless they read the same version.
  lowering::WatchedFiles* files = nullptr;
};

// The graph does not depend on the files afterwards. Fails if they change while they are read.
Result<graph::Graph> ImportFile(const std::string& path, const ImportOptions& options = {});
// Keeps no pointer into `file`. Refuses external data.
Result<graph::Graph> ImportMemory(std::span<const std::byte> file,
                                  const ImportOptions& options = {});

}  // namespace tiercel::onnx
