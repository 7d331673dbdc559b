#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "graph/ir/graph.h"

namespace tiercel::graph {

// The nodes that one sweep over a region has left behind.
//
// Every node passes through here on every sweep. Tables that allocate for each entry scatter the
// heap, and then the time for each node grows with the size of the graph.
class SettledNodes {
 public:
  void Add(Node& node);
  bool Contains(const Node& node) const;
  // One that is still in its region, and has the operator, parameters and inputs of `node`.
  Node* FindEquivalent(const Node& node);

 private:
  // Open addressing. An entry replaces an earlier one of its hash.
  class Table {
   public:
    void Insert(size_t hash, Node* node);
    Node* Find(size_t hash, const auto& matches) const;

   private:
    struct Slot {
      size_t hash = 0;
      Node* node = nullptr;
    };
    std::vector<Slot> slots_;  // A power of two of them, at most half used.
    size_t used_ = 0;
  };

  Table by_id_;
  Table by_key_;
  // Kept for their memory.
  std::string key_;
  std::string other_key_;
};

}  // namespace tiercel::graph
