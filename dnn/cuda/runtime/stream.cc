#include "dnn/cuda/runtime/stream.h"

#include <algorithm>

#include "dnn/cuda/runtime/graph_replay.h"

namespace tiercel::cuda {
namespace {

// Checked before the driver is asked, which would end the caller's capture or, for a copy, record
// the address of host memory that is soon gone.
Status Uncapturable(const char* need) {
  return Error(StatusCode::kUnsupported,
               "the stream is being captured into a CUDA graph, and this call has to %s; capture "
               "only an enqueued run of GPU tensors, in shapes that the Session has run before",
               need);
}

}  // namespace

Status CudaStream::Initialize(CUstream borrowed) {
  const ContextScope scope(driver_, device_.context());
  if (borrowed == nullptr) {
    // A blocking stream waits for the legacy one, on which most applications fill their inputs.
    TIERCEL_TRY(
        driver_.Check(driver_.cuStreamCreate(&owned_, CU_STREAM_DEFAULT), "create a stream"));
  }
  current_ = borrowed != nullptr ? borrowed : owned_;
  TIERCEL_TRY(driver_.Check(driver_.cuStreamCreate(&recording_, CU_STREAM_NON_BLOCKING),
                            "create a stream"));
  void* record = nullptr;
  TIERCEL_TRY(
      driver_.Check(driver_.cuMemHostAlloc(&record, sizeof(FaultRecord), CU_MEMHOSTALLOC_DEVICEMAP),
                    "map host memory"));
  fault_ = new (record) FaultRecord();
  return {};
}

CudaStream::~CudaStream() {
  const ContextScope scope(driver_, device_.context());
  if (fault_ != nullptr) {
    device_.caller_graphs().Release(
        {Resource::Kind::kHostMemory, reinterpret_cast<uintptr_t>(fault_), epoch_});
  }
  for (CUevent fence : fences_) {
    if (fence != nullptr) driver_.cuEventDestroy(fence);
  }
  if (recording_ != nullptr) driver_.cuStreamDestroy(recording_);
  if (owned_ != nullptr) driver_.cuStreamDestroy(owned_);
}

Status CudaStream::Enter() {
  Status status = [&]() -> Status {
    TIERCEL_TRY(
        driver_.Check(scope_.emplace(driver_, device_.context()).result(), "select the GPU"));
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    if (current_ != owned_) driver_.cuStreamIsCapturing(current_, &state);
    if (state != CU_STREAM_CAPTURE_STATUS_ACTIVE) return {};
    TIERCEL_ASSIGN(capture_, device_.caller_graphs().Begin(current_));
    return {};
  }();
  if (!status.ok()) scope_.reset();
  return status;
}

void CudaStream::Leave() {
  if (capture_ != nullptr) CallerGraphs::End(std::exchange(capture_, nullptr));
  scope_.reset();
}

Status CudaStream::Copy(void* target, const void* source, size_t bytes, CopyDirection direction) {
  if (bytes == 0) return {};
  if (IsCapturedByCaller() && direction != CopyDirection::kWithinDevice) {
    return Uncapturable("copy to or from the host");
  }
  return driver_.Check(
      driver_.cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(target),
                            reinterpret_cast<CUdeviceptr>(source), bytes, current_),
      "copy memory");
}

Status CudaStream::Synchronize() {
  if (IsCapturedByCaller()) return Uncapturable("wait for the GPU");
  return driver_.Check(driver_.cuStreamSynchronize(current_), "finish its work");
}

bool CudaStream::IsPageable(const void* host) const {
  // Copy then refuses, before anything has waited.
  if (IsCapturedByCaller()) return false;
  // Unlike its singular, this function takes memory that the driver does not know for no error.
  CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  return driver_.cuPointerGetAttributes(1, &attribute, &answer,
                                        reinterpret_cast<CUdeviceptr>(host)) == CUDA_SUCCESS &&
         type == 0;
}

Status CudaStream::Mark(int fence) {
  CUevent& event = fences_[fence];
  if (event == nullptr) {
    TIERCEL_TRY(
        driver_.Check(driver_.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING), "create an event"));
  }
  return driver_.Check(driver_.cuEventRecordWithFlags(event, current_, CU_EVENT_RECORD_DEFAULT),
                       "record an event");
}

Status CudaStream::Await(int fence) {
  if (fences_[fence] == nullptr) return {};
  return driver_.Check(driver_.cuEventSynchronize(fences_[fence]), "finish its work");
}

std::optional<Fault> CudaStream::TakeFault() {
  if (fault_->claimed == 0) return std::nullopt;
  const FaultRecord record = std::exchange(*fault_, {});
  return Fault{record.step, record.index, record.size};
}

Result<Owned<Replay>> CudaStream::NewReplay() {
  if (!device_.settings().graphs) return Owned<Replay>();
  TIERCEL_ASSIGN(Owned<GraphReplay> replay, MakeOwned<GraphReplay>(device_.host(), *this));
  return Owned<Replay>(std::move(replay));
}

Status CudaStream::LaunchWith(const Function& function, LaunchConfig config, const void** arguments,
                              std::array<size_t, 2> entry_bytes) {
  if (function.handle == nullptr) {
    return Error(StatusCode::kDevice, "a kernel is not ready: %s", function.failure.message());
  }
  config.static_shared_bytes = function.static_shared_bytes;
  if (const char* reason = WhyLaunchUnsupported(config, device_.limits())) {
    return Error(StatusCode::kInternal, "a kernel was launched with %s", reason);
  }
  const auto narrow = [](int64_t size) { return static_cast<unsigned>(size); };
  CUlaunchAttribute attributes[2] = {};
  unsigned count = 0;
  if (device_.settings().dependent_launch) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[count++].value.programmaticStreamSerializationAllowed = 1;
  }
  if (const Dim3& cluster = config.cluster; cluster.x * cluster.y * cluster.z > 1) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count++].value.clusterDim = {narrow(cluster.x), narrow(cluster.y),
                                            narrow(cluster.z)};
  }
  const CUlaunchConfig launch = {narrow(config.grid.x),
                                 narrow(config.grid.y),
                                 narrow(config.grid.z),
                                 narrow(config.block.x),
                                 narrow(config.block.y),
                                 narrow(config.block.z),
                                 narrow(config.dynamic_shared_bytes),
                                 current_,
                                 attributes,
                                 count};
  const KernelLaunch kernel = {&function, launch, config.cluster, const_cast<void**>(arguments),
                               entry_bytes};
  return interceptor_ != nullptr ? (*interceptor_)(kernel) : Submit(kernel);
}

Status CudaStream::Submit(const KernelLaunch& kernel) const {
  return driver_.Check(
      driver_.cuLaunchKernelEx(&kernel.config, kernel.function->handle, kernel.arguments, nullptr),
      "launch a kernel");
}

Status CudaStream::Intercept(FunctionRef<Status()> launch,
                             FunctionRef<Status(const KernelLaunch&)> take) {
  interceptor_ = &take;
  Status status = launch();
  interceptor_ = nullptr;
  return status;
}

CUgraph CudaStream::Capture(FunctionRef<Status()> launch) {
  // The relaxed mode leaves the application's other threads free to allocate meanwhile.
  if (driver_.cuStreamBeginCapture(recording_, CU_STREAM_CAPTURE_MODE_RELAXED) != CUDA_SUCCESS) {
    return nullptr;
  }
  CUstream target = std::exchange(current_, recording_);
  const Status status = launch();
  current_ = target;
  CUgraph graph = nullptr;
  if (driver_.cuStreamEndCapture(recording_, &graph) != CUDA_SUCCESS) return nullptr;
  if (status.ok()) return graph;
  driver_.cuGraphDestroy(graph);
  return nullptr;
}

Status CudaStream::Time(FunctionRef<Status(size_t)> launch, std::span<double> milliseconds) {
  Vector<CUevent> events(device_.host());
  TIERCEL_TRY(events.Resize(milliseconds.size() + 3));
  Status status = TimeWith(events, launch, milliseconds);
  for (CUevent event : events) {
    if (event != nullptr) driver_.cuEventDestroy(event);
  }
  return status;
}

// The steps run as one graph, since the host cannot issue short kernels as fast as they finish.
// Two more events at the end measure what an event itself costs.
Status CudaStream::TimeWith(std::span<CUevent> events, FunctionRef<Status(size_t)> launch,
                            std::span<double> milliseconds) {
  for (CUevent& event : events) {
    TIERCEL_TRY(driver_.Check(driver_.cuEventCreate(&event, CU_EVENT_DEFAULT), "create an event"));
  }
  const auto queue = [&]() -> Status {
    const unsigned flags =
        current_ == recording_ ? CU_EVENT_RECORD_EXTERNAL : CU_EVENT_RECORD_DEFAULT;
    for (size_t i = 0; i < events.size(); ++i) {
      TIERCEL_TRY(driver_.Check(driver_.cuEventRecordWithFlags(events[i], current_, flags),
                                "record an event"));
      if (i < milliseconds.size()) TIERCEL_TRY(launch(i));
    }
    return {};
  };
  ExecutableGraph graph;
  TIERCEL_TRY(graph.Record(*this, queue) ? graph.Launch(*this) : queue());
  TIERCEL_TRY(Synchronize());

  const auto interval = [&](size_t i) -> Result<float> {
    float elapsed = 0;
    TIERCEL_TRY(driver_.Check(driver_.cuEventElapsedTime(&elapsed, events[i], events[i + 1]),
                              "read an event"));
    return elapsed;
  };
  TIERCEL_ASSIGN(const float overhead, interval(events.size() - 2));
  for (size_t i = 0; i < milliseconds.size(); ++i) {
    TIERCEL_ASSIGN(const float elapsed, interval(i));
    milliseconds[i] = std::max(elapsed - overhead, 0.0f);
  }
  return {};
}

}  // namespace tiercel::cuda
