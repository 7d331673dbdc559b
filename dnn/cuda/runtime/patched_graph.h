#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/vector.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda {

// One CUDA graph for a plan whose launches change a little on each run.
//
// The driver takes microseconds to patch a node, and then longer to launch the graph. So a
// TIERCEL_ENTRY that was changing when the graph was recorded reads its arguments from memory,
// which one copy refreshes. Other nodes of ours, and grids, are patched. Anything more, or a change
// in a library's step, records the graph anew.
class PatchedGraph {
 public:
  explicit PatchedGraph(CudaStream& stream)
      : stream_(stream),
        driver_(stream.device().driver()),
        nodes_(stream.device().host()),
        steps_(stream.device().host()),
        staged_(stream.device().host()) {}
  PatchedGraph(const PatchedGraph&) = delete;
  PatchedGraph& operator=(const PatchedGraph&) = delete;
  ~PatchedGraph() { Reset(); }

  // See Replay::RunRevised.
  Status Run(std::span<const bool> changed, FunctionRef<Status(size_t)> launch);

 private:
  // A kernel of ours.
  struct Node {
    const Function* function;
    Dim3 cluster;
    CUlaunchConfig config;  // Its attributes are gone.
    CUgraphNode handle = nullptr;
    // If not null, this runs instead, on those bytes of arguments_.
    const Function* indirect = nullptr;
    size_t offset = 0;
    size_t bytes = 0;
  };
  struct StepNodes {
    size_t first_node;
    size_t end_node;
    bool has_other_nodes;
  };

  bool Record(std::span<const bool> changed, FunctionRef<Status(size_t)> launch);
  Status Survey(std::span<const bool> changed, FunctionRef<Status(size_t)> launch);
  Status RecordSteps(size_t count, FunctionRef<Status(size_t)> launch);
  // False if the arguments outgrew the node's place.
  bool Stage(const Node& node, const KernelLaunch& kernel);
  // Calls `use` with the launch as the node has it.
  Status AsRecorded(const Node& node, const KernelLaunch& kernel,
                    FunctionRef<Status(const KernelLaunch&)> use) const;
  Status PatchNode(Node& node, const KernelLaunch& kernel);
  bool Patch(std::span<const bool> changed, FunctionRef<Status(size_t)> launch);
  Status PatchStep(size_t index, FunctionRef<Status(size_t)> launch);
  // The graph that is being captured, and the last node in it.
  Result<CUgraph> Captured(CUgraphNode* last = nullptr) const;
  Result<size_t> CapturedNodeCount() const;
  void Reset();

  CudaStream& stream_;
  const DriverApi& driver_;
  CUgraph graph_ = nullptr;  // Kept, because the nodes are named by it.
  CUgraphExec executable_ = nullptr;
  Vector<Node> nodes_;
  Vector<StepNodes> steps_;
  Vector<std::byte> staged_;  // The indirect nodes' arguments.
  Buffer arguments_;          // Their copy on the device.
  bool is_staged_ = false;    // Something new awaits that copy.
  // A plan's first revision moves its temporaries, so only the second shows what keeps changing.
  int64_t plain_runs_left_ = 2;
  // Recording costs several plain runs, so each failure to patch puts the next recording off more.
  int64_t penalty_ = 0;
};

}  // namespace tiercel::cuda
