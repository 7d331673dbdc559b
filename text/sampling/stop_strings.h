// Ending a reply at a string, which may span tokens and is never shown.
#pragma once

#include <cstddef>
#include <string_view>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"
#include "dnn/core/vector.h"

namespace tiercel::text {

class StopStrings {
 public:
  static constexpr size_t kMaxCount = 64;
  static constexpr size_t kMaxBytes = 256;

  explicit StopStrings(Allocator& memory) : bytes_(memory), ends_(memory) {}

  // Refuses one that is empty or passes a limit.
  Status Add(std::string_view stop);

  struct Match {
    size_t settled;  // So many bytes can be shown. The rest is a stop string, or may become one.
    bool stops;
  };
  // `text` is all of the reply that no earlier call settled.
  Match Find(std::string_view text) const;

 private:
  Vector<char> bytes_;
  Vector<size_t> ends_;
};

}  // namespace tiercel::text
