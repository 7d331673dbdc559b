#include "dnn/cuda/runtime/caller_graphs.h"

#include <atomic>
#include <new>

#include "dnn/core/allocator.h"
#include "dnn/platform/mutex.h"

namespace tiercel::cuda {

struct CallerGraphs::Capture {
  uint64_t device = 0;
  // The last one whose resources the graph may refer to.
  std::atomic<uint64_t> epoch = UINT64_MAX;
  std::atomic<bool> destroyed = false;
  Capture* next = nullptr;
};

namespace {

using Capture = CallerGraphs::Capture;

struct Deferred {
  const DriverApi* driver;
  CUcontext context;
  uint64_t device;
  Resource resource;
  Deferred* next = nullptr;
};

// All of this outlives any Model, and so its allocator. It has no destructor, since the driver may
// report a graph's end while the process exits.
constinit Mutex mutex;
constinit Capture* captures = nullptr;
constinit Deferred* deferred = nullptr;  // Oldest first.
constinit std::atomic<bool> has_captures = false;
constinit std::atomic<uint64_t> current_epoch = 0;
constinit std::atomic<uint64_t> device_count = 0;

template <class T>
T* NewNode() {
  const MemorySource source = SystemMemory();
  void* block = source.allocate(source.context, sizeof(T));
  return block != nullptr ? new (block) T{} : nullptr;
}

template <class T>
void DeleteNode(T* node) {
  const MemorySource source = SystemMemory();
  source.free(source.context, node, sizeof(T));
}

// Deletes the nodes that `is_done` accepts, in order.
template <class T, class Test>
void EraseIf(T*& list, Test is_done) {
  for (T** link = &list; *link != nullptr;) {
    if (is_done(**link)) {
      DeleteNode(std::exchange(*link, (*link)->next));
    } else {
      link = &(*link)->next;
    }
  }
}

bool IsHeld(const Deferred& item) {
  for (const Capture* capture = captures; capture != nullptr; capture = capture->next) {
    if (capture->device == item.device && item.resource.epoch <= capture->epoch) return true;
  }
  return false;
}

void GiveBack(const Deferred& item) {
  const DriverApi& driver = *item.driver;
  const uint64_t handle = item.resource.handle;
  if (item.resource.kind == Resource::Kind::kContext) {
    driver.cuDevicePrimaryCtxRelease(static_cast<CUdevice>(handle));
    return;
  }
  void* pointer = reinterpret_cast<void*>(handle);  // NOLINT(*-no-int-to-ptr)
  const ContextScope scope(driver, item.context);
  if (item.resource.kind == Resource::Kind::kMemory) {
    driver.cuMemFree(handle);
  } else if (item.resource.kind == Resource::Kind::kHostMemory) {
    driver.cuMemFreeHost(pointer);
  } else {
    driver.cuModuleUnload(static_cast<CUmodule>(pointer));
  }
}

}  // namespace

CallerGraphs::CallerGraphs(const DriverApi& driver, CUcontext context)
    : driver_(driver), context_(context), id_(device_count++) {}

uint64_t CallerGraphs::Epoch() { return current_epoch; }

void CallerGraphs::Collect() {
  if (!has_captures) return;
  const MutexLock lock(mutex);
  EraseIf(captures, [](const Capture& one) { return one.destroyed && one.epoch != UINT64_MAX; });
  EraseIf(deferred, [](const Deferred& item) {
    if (IsHeld(item)) return false;
    GiveBack(item);
    return true;
  });
  has_captures = captures != nullptr;
}

Result<Capture*> CallerGraphs::Begin(CUstream stream) const {
  Collect();
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  TIERCEL_TRY(driver_.Check(
      driver_.cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, nullptr, nullptr, nullptr),
      "describe the stream's capture"));
  auto* capture = NewNode<Capture>();
  if (capture == nullptr) return Error(StatusCode::kOutOfMemory, "out of host memory");
  capture->device = id_;
  {
    const MutexLock lock(mutex);
    capture->next = std::exchange(captures, capture);
    has_captures = true;
  }
  const auto on_destruction = [](void* self) { static_cast<Capture*>(self)->destroyed = true; };
  CUuserObject object = nullptr;
  CUresult result = driver_.cuUserObjectCreate(&object, capture, on_destruction, 1,
                                               CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  if (result == CUDA_SUCCESS) {
    result = driver_.cuGraphRetainUserObject(graph, object, 1, 0);
    driver_.cuUserObjectRelease(object, 1);
  } else {
    on_destruction(capture);
  }
  if (result == CUDA_SUCCESS) return capture;
  End(capture);
  return driver_.Check(result, "join the stream's capture");
}

void CallerGraphs::End(Capture* capture) { capture->epoch = current_epoch++; }

void CallerGraphs::Release(const Resource& resource) const {
  if (driver_.disowned) return;
  const Deferred item = {&driver_, context_, id_, resource};
  Collect();
  if (has_captures) {
    const MutexLock lock(mutex);
    if (IsHeld(item)) {
      Deferred** end = &deferred;
      while (*end != nullptr) end = &(*end)->next;
      // With no memory for the note the resource is lost, which at least is safe.
      *end = NewNode<Deferred>();
      if (*end != nullptr) **end = item;
      return;
    }
  }
  GiveBack(item);
}

}  // namespace tiercel::cuda
