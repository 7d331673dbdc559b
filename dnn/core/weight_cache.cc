#include "dnn/core/weight_cache.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "dnn/core/elements.h"
#include "dnn/core/interrupt.h"
#include "dnn/platform/clock.h"
#include "dnn/platform/threads.h"

namespace tiercel {
namespace {

// Enough that a new Session, or one that gave its memory back, need not read the file again.
constexpr int kIdleFormsKept = 2;
// A thread that finds another packing its weight looks again this often.
constexpr double kSecondsBetweenLooks = 1e-4;

bool operator==(const Packing& a, const Packing& b) {
  return std::ranges::equal(a.parameters, b.parameters) && std::strcmp(a.name, b.name) == 0;
}

}  // namespace

struct WeightCache::Entry {
  Entry(const Constant& source, const Packing& form) : constant(source), packing(form) {}

  Constant constant;
  Packing packing;
  const void* data = nullptr;  // Null until it is made.
  Buffer memory;
  bool is_being_made = false;
  platform::ThreadId maker = 0;
  uint64_t last_use = 0;
  bool is_permanent = false;
  std::atomic<int64_t> leases = 0;
};

class WeightCache::Lease {
 public:
  Lease() = default;
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    if (entry_ != nullptr) entry_->leases.fetch_sub(1, std::memory_order_release);
  }

  void Take(Entry& entry) {
    entry_ = &entry;
    entry.leases.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  Entry* entry_ = nullptr;
};

WeightCache::WeightCache(Device* device, Allocator& host)
    : device_(device),
      host_(host),
      entries_(host),
      fork_guard_(
          &mutex_,
          [](void* self) {
            for (const Owned<Entry>& entry : static_cast<WeightCache*>(self)->entries_) {
              if (entry->maker != platform::CurrentThread()) entry->is_being_made = false;
            }
          },
          this) {}

WeightCache::~WeightCache() = default;

Result<const void*> WeightCache::Get(const Constant& constant, const Packing& packing, size_t bytes,
                                     PackFunction pack, BumpAllocator& user) {
  TIERCEL_ASSIGN(Lease * lease, user.New<Lease>());
  const auto fill = [&](Buffer& memory) {
    return Pack(constant, packing.streams, bytes, pack, memory);
  };
  return GetOrFill(constant, packing, fill, lease);
}

Result<const void*> WeightCache::GetDense(const Constant& constant, DType type) {
  if (constant.type == type && on_host()) return GetOnHost(constant);
  const size_t bytes = constant.elements * SizeOf(type);
  const auto convert = [&](const Constant& source, void* packed) {
    ConvertElements(source.data, source.type, packed, type, source.elements);
    return Status();
  };
  const auto fill = [&](Buffer& memory) -> Result<const void*> {
    if (constant.type != type) return Pack(constant, false, bytes, convert, memory);
    Buffer copy;
    TIERCEL_ASSIGN(const void* elements, Elements(constant, copy));
    TIERCEL_TRY(memory.Reserve(device_->memory(), bytes));
    TIERCEL_TRY(device_->Upload(memory.data(), elements, bytes));
    return memory.data();
  };
  return GetOrFill(constant, {"dense", {static_cast<int64_t>(type)}}, fill, nullptr);
}

Result<const void*> WeightCache::GetOnHost(const Constant& constant) {
  if (constant.data != nullptr) return constant.data;
  const auto fill = [&](Buffer& memory) { return Elements(constant, memory); };
  return GetOrFill(constant, {"as stored"}, fill, nullptr);
}

Result<const void*> WeightCache::Elements(const Constant& constant, Buffer& memory) const {
  if (constant.data != nullptr) return constant.data;
  TIERCEL_ASSIGN(const void* in_place, constant.stored->InPlace());
  if (in_place != nullptr) return in_place;
  TIERCEL_TRY(memory.Reserve(host_, constant.bytes()));
  TIERCEL_TRY(constant.stored->ReadAll(memory.data()));
  return memory.data();
}

Result<const void*> WeightCache::Pack(const Constant& constant, bool streams, size_t bytes,
                                      PackFunction pack, Buffer& memory) const {
  TIERCEL_TRY(memory.Reserve(on_host() ? host_ : device_->memory(), bytes));
  Constant source = constant;
  Buffer copy;
  if (!streams) {
    TIERCEL_ASSIGN(source.data, Elements(constant, copy));
  }
  Buffer staging;
  if (!on_host()) TIERCEL_TRY(staging.Reserve(host_, bytes));
  TIERCEL_TRY(pack(source, on_host() ? memory.data() : staging.data()));
  // An interrupted loop leaves its work unfinished.
  TIERCEL_TRY(CheckInterrupt());
  if (!on_host()) TIERCEL_TRY(device_->Upload(memory.data(), staging.data(), bytes));
  return memory.data();
}

Result<const void*> WeightCache::GetOrFill(const Constant& constant, const Packing& packing,
                                           Fill fill, Lease* lease) {
  const auto use = [&](Entry& entry) {
    entry.last_use = ++uses_;
    entry.is_permanent |= lease == nullptr;
    if (lease != nullptr) lease->Take(entry);
    return entry.data;
  };
  Entry* entry = nullptr;
  Lease while_making;
  while (true) {
    {
      const MutexLock lock(mutex_);
      TIERCEL_ASSIGN(entry, FindOrAdd(constant, packing));
      if (entry->data != nullptr) return use(*entry);
      // A poll may run the Model again on the very thread that is packing.
      if (!entry->is_being_made || entry->maker == platform::CurrentThread()) {
        entry->is_being_made = true;
        entry->maker = platform::CurrentThread();
        while_making.Take(*entry);
        break;
      }
    }
    TIERCEL_TRY(CheckInterrupt());
    platform::Sleep(kSecondsBetweenLooks);
  }
  FreeIdleForms(constant, kIdleFormsKept);
  Buffer memory;
  Result<const void*> made = fill(memory);
  if (made.status().code() == StatusCode::kOutOfMemory && FreeIdleForms(constant, 0)) {
    made = fill(memory);
  }
  const MutexLock lock(mutex_);
  entry->is_being_made = false;
  if (!made.ok()) return made;
  if (entry->data == nullptr) {
    entry->data = *made;
    entry->memory = std::move(memory);
  }
  return use(*entry);
}

std::span<Owned<WeightCache::Entry>> WeightCache::FormsOf(const Constant& constant) const {
  const auto id_of = [](const Owned<Entry>& entry) { return entry->constant.id(); };
  return std::ranges::equal_range(entries_, constant.id(), std::ranges::less(), id_of);
}

Result<WeightCache::Entry*> WeightCache::FindOrAdd(const Constant& constant,
                                                   const Packing& packing) {
  const std::span<Owned<Entry>> forms = FormsOf(constant);
  for (const Owned<Entry>& form : forms) {
    // In a file that is held whole, an empty constant has its neighbour's address.
    if (form->constant.elements == constant.elements && form->constant.type == constant.type &&
        form->packing == packing) {
      return form.get();
    }
  }
  const std::ptrdiff_t position = forms.data() - entries_.begin();
  TIERCEL_ASSIGN(Owned<Entry> entry, MakeOwned<Entry>(host_, constant, packing));
  TIERCEL_TRY(entries_.Append(std::move(entry)));
  std::rotate(entries_.begin() + position, entries_.end() - 1, entries_.end());
  return entries_[position].get();
}

// Each is freed with the mutex released, since a device may wait for its work first.
bool WeightCache::FreeIdleForms(const Constant& constant, int kept) {
  bool freed = false;
  while (TakeIdleForm(constant, kept)) freed = true;
  return freed;
}

Owned<WeightCache::Entry> WeightCache::TakeIdleForm(const Constant& constant, int kept) {
  const MutexLock lock(mutex_);
  Owned<Entry>* oldest = nullptr;
  int idle = 0;
  for (Owned<Entry>& form : FormsOf(constant)) {
    if (form->is_permanent || form->leases.load(std::memory_order_acquire) != 0) {
      continue;
    }
    ++idle;
    if (oldest == nullptr || form->last_use < (*oldest)->last_use) oldest = &form;
  }
  if (idle <= kept) return {};
  std::rotate(oldest, oldest + 1, entries_.end());
  Owned<Entry> taken = std::move(entries_.back());
  entries_.pop_back();
  return taken;
}

}  // namespace tiercel
