#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "dnn/core/dtype.h"
#include "serialization/lowering/watched_files.h"

namespace tiercel::huggingface {

// The tensors of one or more safetensors files, which are read when they are asked for.
class Checkpoint {
 public:
  struct Entry {
    std::string type;  // As the file spells it.
    std::vector<int64_t> shape;
    size_t file = 0;
    size_t offset = 0;
    size_t bytes = 0;
    bool was_read = false;
  };

  // Reads and checks the file's header. `name` is for messages.
  void Add(const std::string& name, lowering::InputFile file);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  bool Has(const std::string& name) const { return entries_.contains(name); }

  // Fails unless the tensor holds floats of that shape, and gives their type.
  DType Require(const std::string& name, const std::vector<int64_t>& shape) const;
  // Rows of such a tensor, from `first_row` on, until `target` is full.
  void Read(const std::string& name, int64_t first_row, std::span<float> target);

 private:
  struct File {
    std::string name;
    lowering::InputFile contents;
  };

  std::deque<File> files_;
  std::map<std::string, Entry> entries_;
};

}  // namespace tiercel::huggingface
