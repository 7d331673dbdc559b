// Which pages of the KV cache are in use, and which tokens the full ones hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"
#include "dnn/core/vector.h"

namespace tiercel::text {

// Names all the tokens of a sequence up to the end of a page. No two texts ever share one, since a
// page is found by the hash of its tokens and of the prefix before it, and then compared with both.
using PrefixId = uint64_t;
inline constexpr PrefixId kEmptyPrefix = 0;

inline constexpr int32_t kNoPage = -1;

// A page that nobody holds is idle if it can still be found, and otherwise free.
class PagePool {
 public:
  struct Options {
    size_t page_count;
    size_t page_size;  // In tokens.
    // With this many idle pages, one of them is reused before a page that was never used. That
    // keeps the memory that is touched within the most ever held at once, plus this.
    size_t idle_limit = SIZE_MAX;
  };

  PagePool(Allocator& memory, const Options& options)
      : options_(options), pages_(memory), tokens_(memory), buckets_(memory) {}
  Status Initialize();

  size_t available() const { return options_.page_count - held_; }
  size_t ever_used() const { return used_; }

  // Holds a page to write to. One must be available.
  int32_t Take();
  // Release a sequence's pages from the last to the first, so that its start is kept longest.
  void Release(int32_t page);

  // The page that holds `tokens` after `prefix`, or kNoPage. Moves `prefix` on if there is one.
  int32_t Find(PrefixId& prefix, std::span<const int32_t> tokens) const;
  bool IsHeld(int32_t page) const { return pages_[page].holders > 0; }
  // Holds a page that was found, which must not be written to.
  void Share(int32_t page);
  // Lets a full page be found, unless another has the same. Moves `prefix` on.
  void Publish(int32_t page, PrefixId& prefix, std::span<const int32_t> tokens);

 private:
  struct Page {
    int32_t holders = 0;
    int32_t next_in_bucket = kNoPage;
    int32_t older = kNoPage;  // Among the idle pages.
    int32_t newer = kNoPage;  // Likewise, or the next free page.
    PrefixId before = kEmptyPrefix;
    PrefixId through = kEmptyPrefix;  // Stays so unless it is published.
  };

  std::span<int32_t> TokensOf(int32_t page) const;
  int32_t& Bucket(PrefixId prefix, std::span<const int32_t> tokens) const;
  void LeaveIdle(int32_t page);
  void Unpublish(int32_t page);

  Options options_;
  Vector<Page> pages_;
  Vector<int32_t> tokens_;
  Vector<int32_t> buckets_;
  size_t used_ = 0;
  size_t held_ = 0;
  size_t idle_ = 0;
  int32_t first_free_ = kNoPage;
  int32_t oldest_idle_ = kNoPage;
  int32_t newest_idle_ = kNoPage;
  PrefixId last_prefix_ = kEmptyPrefix;
};

}  // namespace tiercel::text
