#pragma once

#include <cstdint>

#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {

// Reads, in a shader, the operands that dnn/core/ops/sequences.h describes. Whatever they hold,
// what it gives stays inside the tensors.
class SequenceReader {
 public:
  // Null, or the reason to decline.
  static const char* Obstacle(const Problem& problem);
  static int64_t Count(const Problem& problem);

  explicit SequenceReader(Shader& shader);

  // Makes this the shader that reports each offset, length and page that is out of range.
  void WriteCheck() const;

  struct Row {
    Value is_token;  // False for padding, and in a sequence that is out of range.
    Value sequence;
    Value first_row;
    Value position;
    Value length;
    Value number;
    Value end;  // A block has no rows from this one on.
  };
  Row Locate(const Value& row) const;

  // Each sequence's rows, and then the padding, are cut into blocks of `size`. Some are empty.
  int64_t Blocks(int size) const { return size == 1 ? rows_ : rows_ / size + count_ + 1; }
  // The block's first row. Its number may be anything if an offset is out of range.
  Row LocateBlock(const Value& block, int size) const;

  // Null for packed attention.
  const TensorDesc* pages() const { return pages_; }
  struct Slot {
    Value exists;  // Otherwise it is a slot of page 0.
    Value key;     // The offsets of their first elements.
    Value value;
  };
  // `token` is below the length of a Row that is a token.
  Slot SlotOf(const Value& sequence, const Value& token, const Value& head) const;

 private:
  Value Read(int input, const Value& index) const;
  Value FirstRow(const Value& sequence) const { return Read(offsets_, sequence); }
  // The last of the first `count` sequences that has been reached, or 0.
  Value Bisect(int64_t count, FunctionRef<Value(Value sequence)> is_reached) const;
  Row RowIn(const Value& sequence, const Value& row) const;
  Value Page(const Value& sequence, const Value& entry) const;
  // The tokens that a row of the table has room for.
  int64_t capacity() const;

  Shader& shader_;
  const Problem& problem_;
  const TensorDesc* pages_;
  int offsets_;  // Which input they are. The lengths and the table follow.
  int64_t rows_;
  int64_t count_;
};

}  // namespace tiercel::vulkan
