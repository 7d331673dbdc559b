#pragma once

#include <cstdint>

#include "dnn/vulkan/shader/shader.h"

// Attention with a running softmax. A team of threads has a few queries of one head, and goes
// through the keys a tile at a time. Its lanes first score a key or two each. Then they divide
// the values' columns among them, and the tile's keys too if there are lanes to spare.

namespace tiercel::vulkan {

struct AttentionLayout {
  int threads() const { return teams * lanes; }
  int queries_in_group() const { return teams * queries; }

  int teams;
  int lanes;
  int queries;  // Of a team.
  int keys;     // Of a lane, in each tile.
};

// Offers `prepare` the layouts that suit sequences of so many queries, until it accepts one.
Prepared WithBestLayout(Problem& problem, int64_t queries,
                        FunctionRef<Prepared(Shader&, const AttentionLayout&)> prepare);

// How the elements of one head of one token lie in a tensor.
struct HeadRows {
  // Of an input whose last dimension is the head's.
  static HeadRows Input(Shader& shader, int index);

  Tensor tensor;
  int64_t size = 0;
  int64_t step = 1;
  int run = 1;  // Elements that one access can move.
};

// Where a workgroup finds its head. Its queries are numbered from 0. It is also asked about queries
// that do not exist and keys from `end` on, and then gives rows that are safe to read.
class AttentionSource {
 public:
  virtual Value QueryRow(const Value& query) = 0;
  virtual Value KeyRow(const Value& key) = 0;
  virtual Value ValueRow(const Value& key) = 0;
  virtual Value OutputRow(const Value& query) = 0;
  virtual Value Exists(const Value& query) = 0;
  // Minus infinity for a key that the query does not see.
  virtual Value Score(const Value& product, const Value& query, const Value& key) = 0;

  HeadRows q;
  HeadRows k;
  HeadRows v;
  // The keys that any of the queries may see. They are the same for all threads.
  Value begin = 0;
  Value end = 0;

 protected:
  ~AttentionSource() = default;
};

// False if a thread would have more sums than registers.
bool WriteAttention(Shader& shader, const AttentionLayout& layout, AttentionSource& source);

}  // namespace tiercel::vulkan
