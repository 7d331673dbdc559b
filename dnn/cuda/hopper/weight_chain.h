#pragma once

#include <cstddef>

#include "dnn/core/mutex.h"
#include "dnn/core/pool.h"
#include "dnn/cuda/hopper/launch.h"
#include "dnn/cuda/runtime/device.h"

// Tells each kernel whose weights come after its own, so that it can fetch them into L2. The
// kernels of a plan share a Pool and are prepared in the order in which they run. That order is
// only a hint: a wrong one costs time, and the weights outlive the Pool.

namespace tiercel::cuda::hopper {

class WeightChains final : public Extension {
 public:
  // One kernel's place in its chain.
  class Link {
   public:
    Link(WeightChains& chains, const Pool& pool, ByteRange weights);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link();

    // Empty at the end of the chain.
    ByteRange next_weights() const { return next_weights_; }
    // Kernels take turns to run backward, so that each starts on the rows that are still in L2.
    bool is_odd() const { return is_odd_; }

   private:
    WeightChains& chains_;
    const Pool* pool_;
    ByteRange next_weights_;
    bool is_odd_ = true;
    Link* other_end_ = nullptr;
  };

  static Result<Owned<WeightChains>> Create(CudaDevice& device) {
    return MakeOwned<WeightChains>(device.host());
  }

 private:
  Mutex mutex_;
  Link* ends_ = nullptr;  // The last link of each chain, as a list.
};

}  // namespace tiercel::cuda::hopper
