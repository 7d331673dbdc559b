#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/vector.h"
#include "serialization/format/program.h"

namespace tiercel::lite {

// Which of a region's values are needed for the results that a caller wants.
class Liveness {
 public:
  Liveness(const format::Region& region, Allocator& host)
      : region_(region), wanted_(host), live_(host) {}

  // `wanted(i)` is about result i. Quick if the answers are those of the last call.
  template <class Wanted>
  Status Select(Wanted wanted) {
    bool changed = live_.empty();
    TIERCEL_TRY(wanted_.Resize(CeilDiv(region_.results.size(), kBitsPerWord)));
    TIERCEL_TRY(live_.Resize(region_.value_count));
    for (size_t i = 0; i < region_.results.size(); ++i) {
      if (wanted(i) == wants_result(i)) continue;
      wanted_[i / kBitsPerWord] ^= int64_t{1} << (i % kBitsPerWord);
      changed = true;
    }
    if (changed) Propagate();
    return {};
  }

  bool wants_result(size_t index) const {
    return ((wanted_[index / kBitsPerWord] >> (index % kBitsPerWord)) & 1) != 0;
  }
  bool needs(uint32_t value) const { return live_[value]; }
  bool needs(const format::Step& step) const;
  // Tells selections apart.
  std::span<const int64_t> key() const { return wanted_; }

 private:
  static constexpr size_t kBitsPerWord = 64;

  void Propagate();

  const format::Region& region_;
  Vector<int64_t> wanted_;
  Vector<bool> live_;
};

}  // namespace tiercel::lite
