#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/core/vector.h"
#include "dnn/cuda/runtime/patched_graph.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda {

// A CUDA graph that is ready to launch, or none.
class ExecutableGraph {
 public:
  ExecutableGraph() = default;
  ExecutableGraph(const ExecutableGraph&) = delete;
  ExecutableGraph& operator=(const ExecutableGraph&) = delete;
  ~ExecutableGraph() { Reset(); }

  // Replaces the graph by what `launch` queues, without running it. False leaves none.
  bool Record(CudaStream& stream, FunctionRef<Status()> launch);
  Status Launch(CudaStream& stream) const;
  bool empty() const { return graph_ == nullptr; }

 private:
  void Reset();

  CudaDevice* device_ = nullptr;
  CUgraphExec graph_ = nullptr;
};

// Launches plainly the first time, since many shapes never come again, and as a graph from then
// on. A graph holds addresses, so there is one for each of the last few sets of them.
class GraphReplay final : public Replay {
 public:
  explicit GraphReplay(CudaStream& stream)
      : stream_(stream), addresses_(stream.device().host()), patched_(stream) {}

  Status Run(std::span<const void* const> addresses, FunctionRef<Status()> launch) override;
  Status RunRevised(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) override {
    return patched_.Run(changed, launch);
  }

 private:
  // Callers that allocate their results cycle through two or three blocks.
  static constexpr size_t kSlots = 8;

  struct Slot {
    ExecutableGraph graph;
    uint64_t last_run = 0;
  };

  CudaStream& stream_;
  Slot slots_[kSlots];
  Vector<const void*> addresses_;  // Those of each slot in turn.
  uint64_t runs_ = 0;
  PatchedGraph patched_;
};

}  // namespace tiercel::cuda
