#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/vector.h"
#include "lite/plan/plan.h"

namespace tiercel::lite {

// One segment's plans, each under the words that describe its inputs. It keeps those most recently
// used.
class PlanCache {
 public:
  explicit PlanCache(Allocator& host) : host_(host), entries_(host) {}

  size_t size() const { return entries_.size(); }
  // Null if there is none. A plan that is found becomes the most recent.
  Plan* Find(std::span<const int64_t> key);
  Status Insert(std::span<const int64_t> key, Owned<Plan> plan);
  const Plan& oldest() const { return *entries_.back()->plan; }
  void DropOldest() { entries_.pop_back(); }

 private:
  struct Entry {
    Vector<int64_t> key;
    Owned<Plan> plan;
  };

  Allocator& host_;
  Vector<Owned<Entry>> entries_;  // The most recent first.
};

}  // namespace tiercel::lite
