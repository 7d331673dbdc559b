#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "dnn/core/bump_allocator.h"

namespace tiercel::text {

// Maps byte strings to numbers. A node's children are consecutive, so it takes nine bytes.
class Trie {
 public:
  struct Entry {
    std::string_view key;
    int32_t value;
  };
  using Node = int32_t;
  static constexpr Node kRoot = 0;
  static constexpr Node kNowhere = -1;

  // Reorders the entries, and does not need them afterwards. Of equal keys, the greatest value
  // wins.
  Status Build(std::span<Entry> entries, BumpAllocator& pool);

  bool empty() const { return nodes_.size() <= 2; }
  int32_t value(Node node) const { return nodes_[node].value; }  // Or -1.

  Node Child(Node node, char byte) const {
    if (node == kRoot) return roots_[static_cast<uint8_t>(byte)];
    const Node begin = nodes_[node].children;
    const Node end = nodes_[node + 1].children;
    if (end - begin > 4) {
      const void* found = std::memchr(&labels_[begin], byte, end - begin);
      return found != nullptr ? static_cast<const char*>(found) - labels_.data() : kNowhere;
    }
    for (Node child = begin; child < end; ++child) {
      if (labels_[child] == byte) return child;
    }
    return kNowhere;
  }

  Node Walk(Node node, std::string_view text) const {
    for (size_t i = 0; i < text.size() && node != kNowhere; ++i) node = Child(node, text[i]);
    return node;
  }

  int32_t Find(std::string_view text, Node from = kRoot) const {
    const Node node = Walk(from, text);
    return node != kNowhere ? value(node) : -1;
  }

  // Calls visit(size, value) for each key that begins `text`, shortest first.
  template <class Visit>
  void Prefixes(Node node, std::string_view text, const Visit& visit) const {
    for (size_t size = 0; size < text.size() && node != kNowhere;) {
      node = Child(node, text[size++]);
      if (node != kNowhere && value(node) >= 0) visit(size, value(node));
    }
  }

 private:
  struct Stored {
    Node children;
    int32_t value;
  };

  std::span<Stored> nodes_;  // And one more, which ends the last one's children.
  std::span<char> labels_;
  Node roots_[256] = {};
};

}  // namespace tiercel::text
