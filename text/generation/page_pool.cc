#include "text/generation/page_pool.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>

namespace tiercel::text {

Status PagePool::Initialize() {
  TIERCEL_TRY(pages_.Resize(options_.page_count));
  TIERCEL_TRY(tokens_.Reserve(options_.page_count * options_.page_size));
  TIERCEL_TRY(buckets_.Resize(std::bit_ceil(options_.page_count)));
  std::ranges::fill(buckets_, kNoPage);
  return {};
}

std::span<int32_t> PagePool::TokensOf(int32_t page) const {
  return {tokens_.data() + page * options_.page_size, options_.page_size};
}

int32_t& PagePool::Bucket(PrefixId prefix, std::span<const int32_t> tokens) const {
  return buckets_[XXH64(tokens.data(), tokens.size_bytes(), prefix) & (buckets_.size() - 1)];
}

void PagePool::LeaveIdle(int32_t page) {
  const Page& left = pages_[page];
  (left.older != kNoPage ? pages_[left.older].newer : oldest_idle_) = left.newer;
  (left.newer != kNoPage ? pages_[left.newer].older : newest_idle_) = left.older;
  --idle_;
}

void PagePool::Unpublish(int32_t page) {
  int32_t* link = &Bucket(pages_[page].before, TokensOf(page));
  while (*link != page) link = &pages_[*link].next_in_bucket;
  *link = pages_[page].next_in_bucket;
}

int32_t PagePool::Take() {
  int32_t page = first_free_;
  if (page != kNoPage) {
    first_free_ = pages_[page].newer;
  } else if (used_ < options_.page_count && (idle_ == 0 || idle_ < options_.idle_limit)) {
    page = static_cast<int32_t>(used_++);
  } else {
    page = oldest_idle_;
    LeaveIdle(page);
    Unpublish(page);
  }
  pages_[page] = {.holders = 1};
  ++held_;
  return page;
}

void PagePool::Release(int32_t page) {
  Page& released = pages_[page];
  if (--released.holders > 0) return;
  --held_;
  if (released.through == kEmptyPrefix) {
    released.newer = std::exchange(first_free_, page);
    return;
  }
  released.newer = kNoPage;
  released.older = std::exchange(newest_idle_, page);
  (released.older != kNoPage ? pages_[released.older].newer : oldest_idle_) = page;
  ++idle_;
}

int32_t PagePool::Find(PrefixId& prefix, std::span<const int32_t> tokens) const {
  for (int32_t page = Bucket(prefix, tokens); page != kNoPage; page = pages_[page].next_in_bucket) {
    if (pages_[page].before != prefix || !std::ranges::equal(TokensOf(page), tokens)) continue;
    prefix = pages_[page].through;
    return page;
  }
  return kNoPage;
}

void PagePool::Share(int32_t page) {
  if (pages_[page].holders++ > 0) return;
  LeaveIdle(page);
  ++held_;
}

void PagePool::Publish(int32_t page, PrefixId& prefix, std::span<const int32_t> tokens) {
  if (Find(prefix, tokens) != kNoPage) return;
  std::ranges::copy(tokens, TokensOf(page).begin());
  pages_[page].next_in_bucket = std::exchange(Bucket(prefix, tokens), page);
  pages_[page].before = prefix;
  pages_[page].through = prefix = ++last_prefix_;
}

}  // namespace tiercel::text
