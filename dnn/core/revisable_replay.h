#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/backend.h"

namespace tiercel {

// Every Replay that Stream::NewReplay gives is one of these. A plan calls only one of its methods.
class RevisableReplay : public Replay {
 public:
  // Has the effect of launch(0), launch(1) and so on, which only queue work, for each entry of
  // `changed`. Where that is false, the work is what it was on the last call, addresses included.
  virtual Status RunRevised(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) = 0;
};

}  // namespace tiercel
