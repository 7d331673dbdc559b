#pragma once

#include <cstdint>
#include <map>

#include "graph/ir/graph.h"

namespace tiercel {

// What an attention of a decoder does with a step's new tokens.
struct CachedAttention {
  // Each has the elements of [tokens, heads, head size], in that order, if every sequence has one
  // new token.
  graph::Value* q;
  graph::Value* k;
  graph::Value* v;
  int64_t heads;
  int64_t key_heads;
  int64_t head_size;
  Scoring scoring;
};

// Reads a decoder whose inputs and outputs have the names that `transformers` gives them. It throws
// lowering::Failure at what it does not know.
class StockDecoder {
 public:
  // Simplifies the graph, for inputs that agree in their batch and in the lengths of their caches.
  StockDecoder(graph::Graph& graph, int64_t context_length);

  graph::Value* ids() const { return ids_; }
  graph::Value* positions() const { return positions_; }  // May be null.
  graph::Value* logits() const { return logits_; }

  // Whether the node sums each row of the attention mask, which gives the sequences' lengths.
  bool CountsTokens(const graph::Node& node) const;
  // Whether it lists the new tokens' positions, from the length of the cache on.
  bool CountsOnFromCache(const graph::Node& node) const;
  // Of an Attention or a PackedAttention.
  CachedAttention Read(const graph::Node& attention);

 private:
  graph::Value* NewPartOf(graph::Value* cache) const;
  int WindowOf(const graph::Node& attention) const;

  graph::Graph& graph_;
  int64_t context_length_;
  graph::Value* ids_;
  graph::Value* positions_;
  graph::Value* mask_;
  const graph::Value* first_cache_ = nullptr;
  graph::Value* logits_;
  std::map<std::pair<const graph::Value*, bool>, int> windows_;  // By mask and causal order.
};

}  // namespace tiercel
