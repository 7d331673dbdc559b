#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::format {

// The contents of a .tier file, as pieces. It shares the weights with the graph, so that writing a
// model does not hold it twice.
class FileImage {
 public:
  // Encodes a scheduled graph. `precision` becomes the file's default, and under fp16 or bf16 the
  // float32 weights are stored in that type, but for those that would lose by it.
  static Result<FileImage> Encode(const graph::Graph& graph, Precision precision);

  FileImage() = default;
  FileImage(FileImage&&) = default;
  FileImage& operator=(FileImage&&) = default;

  size_t size() const;
  std::span<const std::span<const std::byte>> pieces() const { return pieces_; }
  // `target` has room for size() bytes.
  void CopyTo(std::byte* target) const;
  // Replaces `path` whole or, after a failure or a crash, not at all. Errors name the path.
  Status WriteAtomically(const std::string& path) const;

 private:
  std::vector<std::byte> front_;  // The header and the graph.
  std::vector<graph::Bytes> weights_;
  std::vector<std::span<const std::byte>> pieces_;
};

}  // namespace tiercel::format
