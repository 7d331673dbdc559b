#include "dnn/core/weight_cache.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "dnn/core/elements.h"

namespace tiercel {
namespace {

bool operator==(const Packing& a, const Packing& b) {
  return std::ranges::equal(a.parameters, b.parameters) && std::strcmp(a.name, b.name) == 0;
}

}  // namespace

void WeightCache::SetMappedRange(const void* begin, size_t bytes) {
  mapped_begin_ = reinterpret_cast<uintptr_t>(begin);
  mapped_end_ = mapped_begin_ + bytes;
}

Result<const void*> WeightCache::Get(const Constant& constant, const Packing& packing, size_t bytes,
                                     PackFunction pack) {
  return GetOrFill(constant, packing, bytes, [&](void* packed) -> Status {
    if (on_host()) return pack(packed);
    Buffer staging;
    TIERCEL_TRY(staging.Reserve(host_, bytes));
    TIERCEL_TRY(pack(staging.data()));
    return device_->Upload(packed, staging.data(), bytes);
  });
}

Result<const void*> WeightCache::GetDense(const Constant& constant, DType type) {
  if (constant.type == type && on_host()) return constant.data;
  const Packing packing = {"dense", {static_cast<int64_t>(type)}};
  const size_t bytes = constant.elements * SizeOf(type);
  if (constant.type == type) {
    return GetOrFill(constant, packing, bytes,
                     [&](void* packed) { return device_->Upload(packed, constant.data, bytes); });
  }
  return Get(constant, packing, bytes, [&](void* packed) {
    ConvertElements(constant.data, constant.type, packed, type, constant.elements);
    return Status();
  });
}

Result<const void*> WeightCache::GetOrFill(const Constant& constant, const Packing& packing,
                                           size_t bytes, FunctionRef<Status(void*)> fill) {
  const MutexLock lock(mutex_);
  const Entry* first = std::ranges::lower_bound(entries_, constant.data, std::ranges::less(),
                                                [](const Entry& e) { return e.constant.data; });
  for (const Entry* entry = first; entry != entries_.end() && entry->constant.data == constant.data;
       ++entry) {
    if (entry->constant.elements == constant.elements && entry->constant.type == constant.type &&
        entry->packing == packing) {
      return entry->packed.data();
    }
  }
  const std::ptrdiff_t position = first - entries_.begin();
  Buffer packed;
  TIERCEL_TRY(packed.Reserve(on_host() ? host_ : device_->memory(), bytes));
  TIERCEL_TRY(fill(packed.data()));
  TIERCEL_TRY(entries_.Append({constant, packing, std::move(packed)}));
  std::rotate(entries_.begin() + position, entries_.end() - 1, entries_.end());
  DropPages(constant);
  return entries_[position].packed.data();
}

void WeightCache::DropPages(const Constant& constant) const {
  const auto begin = reinterpret_cast<uintptr_t>(constant.data);
  const uintptr_t end = begin + constant.elements * SizeOf(constant.type);
  if (begin < mapped_begin_ || end > mapped_end_) return;
  // Pages shared with a neighbour go too: the mapping is read-only, so they only fault back in.
  const uintptr_t slack = begin % static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  madvise(static_cast<std::byte*>(const_cast<void*>(constant.data)) - slack, end - begin + slack,
          MADV_DONTNEED);
}

}  // namespace tiercel
