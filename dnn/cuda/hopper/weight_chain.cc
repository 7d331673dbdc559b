#include "dnn/cuda/hopper/weight_chain.h"

namespace tiercel::cuda::hopper {

WeightChains::Link::Link(WeightChains& chains, const Pool& pool, ByteRange weights)
    : chains_(chains), pool_(&pool) {
  const MutexLock lock(chains.mutex_);
  for (Link** end = &chains.ends_; *end != nullptr; end = &(*end)->other_end_) {
    if ((*end)->pool_ != pool_) continue;
    (*end)->next_weights_ = weights;
    is_odd_ = !(*end)->is_odd_;
    *end = (*end)->other_end_;
    break;
  }
  other_end_ = std::exchange(chains.ends_, this);
}

WeightChains::Link::~Link() {
  const MutexLock lock(chains_.mutex_);
  for (Link** end = &chains_.ends_; *end != nullptr; end = &(*end)->other_end_) {
    if (*end != this) continue;
    *end = other_end_;
    break;
  }
}

}  // namespace tiercel::cuda::hopper
