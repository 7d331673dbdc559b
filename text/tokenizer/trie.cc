#include "text/tokenizer/trie.h"

#include <algorithm>

#include "dnn/core/vector.h"

namespace tiercel::text {

Status Trie::Build(std::span<Entry> entries, BumpAllocator& pool) {
  std::ranges::sort(entries, {}, &Entry::key);
  size_t count = 1;
  std::string_view previous;
  for (const Entry& entry : entries) {
    count += entry.key.end() - std::ranges::mismatch(entry.key, previous).in1;
    previous = entry.key;
  }
  if (count >= INT32_MAX) return Error(StatusCode::kUnsupported, "the tokens are over 2 GiB");
  TIERCEL_ASSIGN(nodes_, pool.NewArray<Stored>(count + 1));
  TIERCEL_ASSIGN(labels_, pool.NewArray<char>(count));
  // The entries below each node, which share their first `depth` bytes.
  struct Below {
    uint32_t begin, end, depth;
  };
  Vector<Below> below(pool.allocator());
  TIERCEL_TRY(below.Resize(count));
  below[kRoot] = {0, static_cast<uint32_t>(entries.size()), 0};
  std::ranges::fill(roots_, kNowhere);
  Node made = 1;
  for (Node node = 0; node < made; ++node) {
    auto [at, end, depth] = below[node];
    nodes_[node] = {made, -1};
    for (; at < end && entries[at].key.size() == depth; ++at) {
      if (node != kRoot) nodes_[node].value = std::max(nodes_[node].value, entries[at].value);
    }
    while (at < end) {
      const uint32_t begin = at;
      const char label = entries[at].key[depth];
      while (at < end && entries[at].key[depth] == label) ++at;
      if (node == kRoot) roots_[static_cast<uint8_t>(label)] = made;
      labels_[made] = label;
      below[made++] = {begin, at, depth + 1};
    }
  }
  nodes_[count] = {made, -1};
  return {};
}

}  // namespace tiercel::text
