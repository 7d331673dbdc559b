#include "dnn/cuda/runtime/patched_graph.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

namespace tiercel::cuda {
namespace {

constexpr int64_t kLeastPenalty = 8;
constexpr int64_t kMostPenalty = 1024;
// Spare capacity, for arguments to use one more axis.
constexpr size_t kSpareBytes = 96;

Status Unpatchable() { return Error(StatusCode::kInternal, "the graph has other nodes"); }

auto SizesOf(const CUlaunchConfig& c) {
  return std::tuple(c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY, c.blockDimZ,
                    c.sharedMemBytes);
}

// Of an entry's arguments, less the zeros at their end: mostly axes that a walk does not have.
size_t UsedBytes(const KernelLaunch& kernel) {
  const auto* second = static_cast<const std::byte*>(kernel.arguments[1]);
  constexpr std::byte kZeros[32] = {};
  size_t bytes = kernel.entry_bytes[1];
  while (bytes >= sizeof(kZeros) &&
         std::memcmp(second + bytes - sizeof(kZeros), kZeros, sizeof(kZeros)) == 0) {
    bytes -= sizeof(kZeros);
  }
  return kernel.entry_bytes[0] + bytes;
}

}  // namespace

Status PatchedGraph::Run(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) {
  const auto back_off = [&] {
    Reset();
    plain_runs_left_ =
        std::exchange(penalty_, std::min(2 * penalty_ + kLeastPenalty, kMostPenalty));
  };
  if (stream_.IsCapturedByCaller()) {
    Reset();
    plain_runs_left_ = 1;
  } else if (executable_ != nullptr && Patch(changed, launch)) {
    penalty_ = std::max<int64_t>(penalty_ - 1, 0);
  } else if (executable_ != nullptr) {
    back_off();
  }
  if (executable_ == nullptr && plain_runs_left_-- <= 0 && !Record(changed, launch)) {
    back_off();
  }
  if (executable_ != nullptr) {
    if (std::exchange(is_staged_, false)) {
      TIERCEL_TRY(stream_.Copy(arguments_.data(), staged_.data(), staged_.size(),
                               CopyDirection::kToDevice));
    }
    return driver_.Check(driver_.cuGraphLaunch(executable_, stream_.handle()), "launch a graph");
  }
  for (size_t i = 0; i < changed.size(); ++i) TIERCEL_TRY(launch(i));
  return {};
}

// Lists the nodes, and starts compiling the indirect ones.
Status PatchedGraph::Survey(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) {
  size_t bytes = 0;
  for (size_t i = 0; i < changed.size(); ++i) {
    const auto list = [&](const KernelLaunch& kernel) -> Status {
      Node node = {kernel.function, kernel.cluster, kernel.config};
      if (changed[i] && kernel.entry_bytes[0] != 0) {
        TIERCEL_ASSIGN(node.indirect, stream_.device().functions().CompileIndirect(*node.function));
        node.bytes = RoundUp(UsedBytes(kernel) + kSpareBytes, sizeof(uint64_t));
        node.offset = std::exchange(bytes, bytes + node.bytes);
      }
      return nodes_.Append(node);
    };
    TIERCEL_TRY(stream_.Intercept([&] { return launch(i); }, list));
  }
  staged_.clear();
  return staged_.Resize(bytes);
}

Status PatchedGraph::RecordSteps(size_t count, FunctionRef<Status(size_t)> launch) {
  size_t next = 0;
  const auto add = [&](const KernelLaunch& kernel) -> Status {
    if (next == nodes_.size()) return Unpatchable();
    Node& node = nodes_[next++];
    // The arguments take shared memory, which a kernel may not have to spare.
    if (node.indirect != nullptr && (node.indirect->handle == nullptr || !Stage(node, kernel))) {
      node.indirect = nullptr;
    }
    TIERCEL_TRY(AsRecorded(node, kernel, [&](const KernelLaunch& k) { return stream_.Submit(k); }));
    return Captured(&node.handle).status();
  };
  size_t others = 0;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = next;
    TIERCEL_TRY(stream_.Intercept([&] { return launch(i); }, add));
    TIERCEL_ASSIGN(const size_t all, CapturedNodeCount());
    TIERCEL_TRY(steps_.Append({first, next, all - next != others}));
    others = all - next;
  }
  return {};
}

bool PatchedGraph::Record(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) {
  nodes_.clear();
  steps_.clear();
  CUgraph libraries = stream_.Capture([&] { return Survey(changed, launch); });
  static_cast<void>(stream_.device().FinishPreparing());  // RecordSteps sees what failed.
  if (libraries == nullptr) return false;
  driver_.cuGraphDestroy(libraries);
  if (staged_.size() > arguments_.size() &&
      !(stream_.Synchronize().ok() &&
        arguments_.Reserve(stream_.device().memory(), staged_.size()).ok())) {
    return false;
  }
  graph_ = stream_.Capture([&] { return RecordSteps(changed.size(), launch); });
  if (graph_ != nullptr &&
      driver_.cuGraphInstantiateWithFlags(&executable_, graph_, 0) != CUDA_SUCCESS) {
    executable_ = nullptr;
  }
  return executable_ != nullptr;
}

bool PatchedGraph::Stage(const Node& node, const KernelLaunch& kernel) {
  if (UsedBytes(kernel) > node.bytes) return false;
  const auto [first, second] = kernel.entry_bytes;
  std::byte* target = staged_.data() + node.offset;
  std::memcpy(target, kernel.arguments[0], first);
  std::memcpy(target + first, kernel.arguments[1], std::min(second, node.bytes - first));
  is_staged_ = true;
  return true;
}

Status PatchedGraph::AsRecorded(const Node& node, const KernelLaunch& kernel,
                                FunctionRef<Status(const KernelLaunch&)> use) const {
  if (node.indirect == nullptr) return use(kernel);
  std::byte* stored = arguments_.data() + node.offset;
  int words = static_cast<int>(node.bytes / sizeof(uint64_t));
  void* arguments[] = {static_cast<void*>(&stored), &words};
  return use({node.indirect, kernel.config, kernel.cluster, arguments, {}});
}

// The capture only catches what a step queues by other means than our launcher, lest it run.
bool PatchedGraph::Patch(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) {
  if (std::ranges::none_of(changed, std::identity())) return true;
  CUgraph empty = stream_.Capture([&]() -> Status {
    for (size_t i = 0; i < changed.size(); ++i) {
      if (changed[i]) TIERCEL_TRY(PatchStep(i, launch));
    }
    TIERCEL_ASSIGN(const size_t caught, CapturedNodeCount());
    return caught == 0 ? Status() : Unpatchable();
  });
  if (empty != nullptr) driver_.cuGraphDestroy(empty);
  return empty != nullptr;
}

Status PatchedGraph::PatchStep(size_t index, FunctionRef<Status(size_t)> launch) {
  const StepNodes& step = steps_[index];
  if (step.has_other_nodes) return Unpatchable();
  size_t next = step.first_node;
  const auto patch = [&](const KernelLaunch& kernel) {
    return next == step.end_node ? Unpatchable() : PatchNode(nodes_[next++], kernel);
  };
  TIERCEL_TRY(stream_.Intercept([&] { return launch(index); }, patch));
  return next == step.end_node ? Status() : Unpatchable();
}

Status PatchedGraph::PatchNode(Node& node, const KernelLaunch& kernel) {
  if (node.function != kernel.function || node.cluster.x != kernel.cluster.x ||
      node.cluster.y != kernel.cluster.y || node.cluster.z != kernel.cluster.z ||
      (node.indirect != nullptr && !Stage(node, kernel))) {
    return Unpatchable();
  }
  if (node.indirect != nullptr && SizesOf(node.config) == SizesOf(kernel.config)) return {};
  node.config = kernel.config;
  return AsRecorded(node, kernel, [&](const KernelLaunch& recorded) {
    CUDA_KERNEL_NODE_PARAMS p = {};
    p.func = recorded.function->handle;
    std::tie(p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ,
             p.sharedMemBytes) = SizesOf(recorded.config);
    p.kernelParams = recorded.arguments;
    return driver_.Check(driver_.cuGraphExecKernelNodeSetParams(executable_, node.handle, &p),
                         "patch a graph");
  });
}

Result<CUgraph> PatchedGraph::Captured(CUgraphNode* last) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  const CUgraphNode* ends = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  TIERCEL_TRY(driver_.Check(driver_.cuStreamGetCaptureInfo(stream_.handle(), &status, nullptr,
                                                           &graph, &ends, &edges, &count),
                            "describe a capture"));
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE || (last != nullptr && count != 1)) {
    return Unpatchable();
  }
  if (last != nullptr) *last = ends[0];
  return graph;
}

Result<size_t> PatchedGraph::CapturedNodeCount() const {
  TIERCEL_ASSIGN(CUgraph graph, Captured());
  size_t count = 0;
  TIERCEL_TRY(driver_.Check(driver_.cuGraphGetNodes(graph, nullptr, &count), "describe a graph"));
  return count;
}

void PatchedGraph::Reset() {
  if (graph_ == nullptr) return;
  const ContextScope scope(driver_, stream_.device().context());
  if (executable_ != nullptr) driver_.cuGraphExecDestroy(std::exchange(executable_, nullptr));
  driver_.cuGraphDestroy(std::exchange(graph_, nullptr));
}

}  // namespace tiercel::cuda
