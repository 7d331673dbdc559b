#include "dnn/cuda/runtime/device.h"

#include <cerrno>
#include <cstdio>

#include "dnn/cuda/runtime/empty_kernel.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda {
namespace {

// Larger clusters exist but are not portable.
constexpr int kPortableClusterBlocks = 8;

template <class Entry>
Status Select(std::span<const Offer<Entry>> offers, int real, int capped, Vector<Entry>& selected) {
  for (const Offer<Entry>& offer : offers) {
    if (offer.family.Serves(real) && offer.family.Serves(capped)) {
      TIERCEL_TRY(selected.Append(offer.algorithm));
    }
  }
  return {};
}

}  // namespace

Result<Owned<CudaDevice>> CudaDevice::Open(const DriverApi& driver, int ordinal,
                                           const Settings& settings, const AlgorithmList& list,
                                           Allocator& host) {
  TIERCEL_ASSIGN(Owned<CudaDevice> device, MakeOwned<CudaDevice>(host, driver, settings, host));
  TIERCEL_TRY(device->Initialize(ordinal, list));
  return device;
}

CudaDevice::CudaDevice(const DriverApi& driver, const Settings& settings, Allocator& host)
    : driver_(driver),
      settings_(settings),
      host_(host),
      memory_({"GPU", this, Allocate, Free}),
      pinned_({"pinned host", this, AllocatePinned, FreePinned}),
      algorithms_(host),
      group_algorithms_(host),
      extensions_(host) {}

CudaDevice::~CudaDevice() {
  if (context_ == nullptr) return;
  {
    const ContextScope scope(driver_, context_);
    extensions_.clear();
    functions_ = {};
    if (transfers_ != nullptr) driver_.cuStreamDestroy(transfers_);
  }
  caller_graphs_->Release({Resource::Kind::kContext, static_cast<uint64_t>(device_), 0});
}

void* CudaDevice::Allocate(void* self, size_t bytes) {
  auto& device = *static_cast<CudaDevice*>(self);
  CUdeviceptr block = 0;
  CUresult state = CUDA_SUCCESS;
  {
    const ContextScope scope(device.driver_, device.context_);
    // In a forked child, a thread that is gone may hold the lock.
    if (!device.driver_.disowned) block = device.blocks_->Allocate(bytes);
    // After a kernel's fault, ours or the application's, every call fails.
    if (block == 0) state = device.driver_.cuStreamSynchronize(device.transfers_);
  }
  if (state != CUDA_SUCCESS) errno = ENOTRECOVERABLE;
  return reinterpret_cast<void*>(block);  // NOLINT(*-no-int-to-ptr)
}

void CudaDevice::Free(void* self, void* block, size_t /*bytes*/) {
  auto& device = *static_cast<CudaDevice*>(self);
  if (device.driver_.disowned) return;
  const ContextScope scope(device.driver_, device.context_);
  device.blocks_->Free(reinterpret_cast<CUdeviceptr>(block));
}

void* CudaDevice::AllocatePinned(void* self, size_t bytes) {
  const auto& device = *static_cast<CudaDevice*>(self);
  const ContextScope scope(device.driver_, device.context_);
  void* block = nullptr;
  // Portable, so that a Model on another GPU copies it directly too.
  const CUresult result = device.driver_.cuMemHostAlloc(&block, bytes, CU_MEMHOSTALLOC_PORTABLE);
  return result == CUDA_SUCCESS ? block : nullptr;
}

// No graph of the caller's holds it, since a copy to or from the host is never captured.
void CudaDevice::FreePinned(void* self, void* block, size_t /*bytes*/) {
  const auto& device = *static_cast<CudaDevice*>(self);
  const ContextScope scope(device.driver_, device.context_);
  device.driver_.cuMemFreeHost(block);
}

Status CudaDevice::Initialize(int ordinal, const AlgorithmList& list) {
  std::snprintf(name_, sizeof(name_), "cuda:%d", ordinal);
  int count = 0;
  if (const CUresult result = driver_.cuInit(0); result != CUDA_ERROR_NO_DEVICE) {
    TIERCEL_TRY(driver_.Check(result, "start"));
    TIERCEL_TRY(driver_.Check(driver_.cuDeviceGetCount(&count), "count the GPUs"));
  }
  if (ordinal < 0 || ordinal >= count) {
    return Error(StatusCode::kDevice, "there is no GPU %s: the NVIDIA driver sees %d", name_,
                 count);
  }
  TIERCEL_TRY(driver_.Check(driver_.cuDeviceGet(&device_, ordinal), "find the GPU"));
  TIERCEL_TRY(ReadLimits());
  if (limits_.capability < kLowestCapability) {
    return Error(StatusCode::kDevice, "%s has compute capability %d.%d, and %d.%d is needed", name_,
                 limits_.capability / 10, limits_.capability % 10, kLowestCapability / 10,
                 kLowestCapability % 10);
  }
  settings_.dependent_launch = settings_.dependent_launch && capability() >= 90;
  TIERCEL_TRY(Select(list.algorithms, limits_.capability, capability(), algorithms_));
  TIERCEL_TRY(Select(list.group_algorithms, limits_.capability, capability(), group_algorithms_));

  CUcontext context = nullptr;
  TIERCEL_TRY(driver_.Check(driver_.cuDevicePrimaryCtxRetain(&context, device_), "open the GPU"));
  context_ = context;
  blocks_.emplace(driver_, caller_graphs_.emplace(driver_, context_), host_);
  TIERCEL_ASSIGN(functions_, MakeOwned<Functions>(host_, driver_, context_, *caller_graphs_,
                                                  limits_, list.includes, settings_, host_));
  TIERCEL_ASSIGN(
      tuning_, MakeOwned<gpu::Tuning>(host_, functions_->cache(), limits_.multiprocessors, host_));
  const ContextScope scope(driver_, context_);
  if (limits_.max_cluster_blocks > 1) limits_.max_cluster_blocks = LargestCluster();
  return driver_.Check(driver_.cuStreamCreate(&transfers_, CU_STREAM_NON_BLOCKING),
                       "create a stream");
}

Status CudaDevice::ReadLimits() {
  CUresult result = CUDA_SUCCESS;
  const auto read = [&](CUdevice_attribute attribute) {
    int value = 0;
    if (result == CUDA_SUCCESS) result = driver_.cuDeviceGetAttribute(&value, attribute, device_);
    return value;
  };
  limits_ = {
      .capability = 10 * read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                    read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .multiprocessors = read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .max_grid = {read(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                   read(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y),
                   read(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)},
      .max_block = {read(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X),
                    read(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y),
                    read(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)},
      .max_block_threads = read(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .max_cluster_blocks =
          read(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) != 0 ? kPortableClusterBlocks : 1,
      .shared_bytes = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
      .opt_in_shared_bytes = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .cache_bytes = read(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
  };
  return driver_.Check(result, "describe the GPU");
}

// A small GPU or a MIG slice has groups of fewer multiprocessors than a portable cluster needs. The
// question is asked for blocks that each fill one, so the answer holds for every kernel.
int CudaDevice::LargestCluster() {
  const Result<const Function*> kernel = functions_->Load(kEmptyKernel, "empty_kernel");
  CUlaunchConfig config = {};
  config.gridDimX = kPortableClusterBlocks;
  config.blockDimX = limits_.max_block_threads;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = static_cast<unsigned>(limits_.opt_in_shared_bytes);
  int size = 1;
  const bool answered = kernel.ok() && driver_.cuOccupancyMaxPotentialClusterSize(
                                           &size, (*kernel)->handle, &config) == CUDA_SUCCESS;
  return answered ? std::clamp(size, 1, kPortableClusterBlocks) : 1;
}

bool CudaDevice::Supports(Precision precision) const {
  return precision == Precision::kFp32 || precision == Precision::kFp16 || capability() >= 80;
}

Status CudaDevice::Upload(void* target, const void* source, size_t bytes) {
  if (bytes == 0) return {};
  const ContextScope scope(driver_, context_);
  TIERCEL_TRY(
      driver_.Check(driver_.cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(target),
                                          reinterpret_cast<CUdeviceptr>(source), bytes, transfers_),
                    "copy memory"));
  return driver_.Check(driver_.cuStreamSynchronize(transfers_), "copy memory");
}

Status CudaDevice::Download(void* target, const void* source, size_t bytes) {
  return Upload(target, source, bytes);  // The driver tells the direction from the addresses.
}

Result<Owned<Stream>> CudaDevice::NewStream(void* borrowed) {
  TIERCEL_ASSIGN(Owned<CudaStream> stream, MakeOwned<CudaStream>(host_, *this));
  TIERCEL_TRY(stream->Initialize(static_cast<CUstream>(borrowed)));
  return Owned<Stream>(std::move(stream));
}

Result<Extension*> CudaDevice::GetExtension(const void* key,
                                            FunctionRef<Result<Owned<Extension>>()> create) {
  const MutexLock lock(extensions_mutex_);
  for (const KeyedExtension& entry : extensions_) {
    if (entry.key == key) return entry.extension.get();
  }
  const ContextScope scope(driver_, context_);
  TIERCEL_ASSIGN(Owned<Extension> extension, create());
  TIERCEL_TRY(extensions_.Append({key, std::move(extension)}));
  return extensions_.back().extension.get();
}

}  // namespace tiercel::cuda
