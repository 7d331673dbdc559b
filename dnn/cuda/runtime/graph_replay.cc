#include "dnn/cuda/runtime/graph_replay.h"

#include <algorithm>

namespace tiercel::cuda {

bool ExecutableGraph::Record(CudaStream& stream, FunctionRef<Status()> launch) {
  device_ = &stream.device();
  const DriverApi& driver = device_->driver();
  CUgraph captured = stream.Capture(launch);
  CUgraphExecUpdateResultInfo update;
  // Updating in place is several times cheaper than instantiating.
  if (captured == nullptr ||
      (graph_ != nullptr && driver.cuGraphExecUpdate(graph_, captured, &update) != CUDA_SUCCESS)) {
    Reset();
  }
  if (captured == nullptr) return false;
  if (graph_ == nullptr &&
      driver.cuGraphInstantiateWithFlags(&graph_, captured, 0) != CUDA_SUCCESS) {
    graph_ = nullptr;
  }
  driver.cuGraphDestroy(captured);
  return graph_ != nullptr;
}

Status ExecutableGraph::Launch(CudaStream& stream) const {
  const DriverApi& driver = device_->driver();
  return driver.Check(driver.cuGraphLaunch(graph_, stream.handle()), "launch a graph");
}

void ExecutableGraph::Reset() {
  if (graph_ == nullptr) return;
  const ContextScope scope(device_->driver(), device_->context());
  device_->driver().cuGraphExecDestroy(std::exchange(graph_, nullptr));
}

Status GraphReplay::Run(std::span<const void* const> addresses, FunctionRef<Status()> launch) {
  TIERCEL_TRY(addresses_.Resize(kSlots * addresses.size()));
  if (runs_++ == 0 || stream_.IsCapturedByCaller()) return launch();
  const auto addresses_of = [&](const Slot* slot) {
    return addresses_.data() + (slot - slots_) * addresses.size();
  };
  Slot* slot = std::ranges::find_if(slots_, [&](const Slot& candidate) {
    return !candidate.graph.empty() &&
           std::equal(addresses.begin(), addresses.end(), addresses_of(&candidate));
  });
  if (slot == std::end(slots_)) {
    slot = std::ranges::min_element(slots_, {}, &Slot::last_run);
    if (!slot->graph.Record(stream_, launch)) return launch();
    std::ranges::copy(addresses, addresses_of(slot));
  }
  slot->last_run = runs_;
  return slot->graph.Launch(stream_);
}

}  // namespace tiercel::cuda
