// Proves from a model's graph that the rows of a batch do not affect each other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tiercel::serve {

// The proof is for one set of shapes. It shows that a run on n rows computes the same as n runs on
// one row each, joined along dimension 0, apart from the rounding of kernels. What it does not
// understand, such as control flow or a size that depends on data, is not proved.
class RowProof {
 public:
  // The inputs that are given, by name, without their first dimension.
  using RowShapes = std::map<std::string, std::vector<int64_t>>;

  // Both take a .tier file, which they do not need afterwards. Null if it cannot be read, or has
  // steps that no shapes would let it follow.
  static std::unique_ptr<RowProof> Open(const std::string& path);
  static std::unique_ptr<RowProof> Open(std::span<const std::byte> file);

  struct Graph;
  explicit RowProof(std::unique_ptr<Graph> graph);
  ~RowProof();

  // Tells one file from another.
  uint64_t checksum() const;

  // Any thread may call it.
  bool Holds(const RowShapes& shapes, int64_t rows);

 private:
  const std::unique_ptr<const Graph> graph_;
  std::mutex mutex_;
  std::map<std::pair<RowShapes, int64_t>, bool> known_;
};

}  // namespace tiercel::serve
