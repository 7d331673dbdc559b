#include "dnn/cuda/testing/described_gpu.h"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace tiercel::cuda {
namespace {

struct Description {
  const char* name;
  int capability;
  int multiprocessors;
  int opt_in_shared_kilobytes;
  int cache_megabytes;
};

constexpr Description kDescriptions[] = {
    {"T4", 75, 40, 64, 4},      {"A100", 80, 108, 163, 40},   {"RTX4090", 89, 128, 99, 72},
    {"H100", 90, 132, 227, 50}, {"B200", 100, 148, 227, 126}, {"RTX5090", 120, 170, 99, 96},
};

CUresult GetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const DeviceLimits limits = LimitsOf(kCards[device]);
  const std::pair<CUdevice_attribute, int64_t> attributes[] = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, limits.capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, limits.capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, limits.multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, limits.max_grid.x},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, limits.max_grid.y},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, limits.max_grid.z},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, limits.max_block.x},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, limits.max_block.y},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, limits.max_block.z},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, limits.max_block_threads},
      {CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, limits.max_cluster_blocks > 1},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, limits.shared_bytes},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, limits.opt_in_shared_bytes},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, limits.cache_bytes}};
  for (const auto& [known, answer] : attributes) {
    if (known != attribute) continue;
    *value = static_cast<int>(answer);
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_INVALID_VALUE;
}

// Succeeds, having set what its first argument points at to a handle that leads nowhere.
constexpr auto kGiveHandle = []<class Handle>(Handle* handle, auto...) {
  static char target;
  *handle = reinterpret_cast<Handle>(&target);
  return CUDA_SUCCESS;
};

void* HostAddress(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

const char* NameOf(Card card) { return kDescriptions[static_cast<int>(card)].name; }

DeviceLimits LimitsOf(Card card) {
  const Description& description = kDescriptions[static_cast<int>(card)];
  return {.capability = description.capability,
          .multiprocessors = description.multiprocessors,
          .max_grid = {INT32_MAX, 65535, 65535},
          .max_block = {1024, 1024, 64},
          .max_block_threads = 1024,
          .max_cluster_blocks = description.capability >= 90 ? 8 : 1,
          .shared_bytes = 48 << 10,
          .opt_in_shared_bytes = description.opt_in_shared_kilobytes << 10,
          .cache_bytes = description.cache_megabytes << 20};
}

DriverApi DescribedDriver() {
  DriverApi driver;
#define TIERCEL_DO_NOTHING(name) driver.name = [](auto...) { return CUDA_SUCCESS; };
  TIERCEL_DRIVER_FUNCTIONS(TIERCEL_DO_NOTHING)
#undef TIERCEL_DO_NOTHING
  driver.cuDeviceGetAttribute = GetAttribute;
  driver.cuDevicePrimaryCtxRetain = kGiveHandle;
  driver.cuModuleLoadData = kGiveHandle;
  driver.cuModuleGetFunction = kGiveHandle;
  driver.cuStreamCreate = kGiveHandle;
  driver.cuOccupancyMaxPotentialClusterSize = [](int* size, auto...) {
    *size = LimitsOf(Card::kH100).max_cluster_blocks;
    return CUDA_SUCCESS;
  };
  driver.cuDeviceGetCount = [](int* count) {
    *count = std::size(kCards);
    return CUDA_SUCCESS;
  };
  driver.cuDeviceGet = [](CUdevice* device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
  };
  driver.cuMemAlloc = [](CUdeviceptr* block, size_t bytes) {
    *block = reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, RoundUp(bytes, 256)));
    return CUDA_SUCCESS;
  };
  driver.cuMemFree = [](CUdeviceptr block) {
    std::free(HostAddress(block));
    return CUDA_SUCCESS;
  };
  driver.cuMemHostAlloc = [](void** block, size_t bytes, unsigned /*flags*/) {
    *block = std::malloc(bytes);
    return CUDA_SUCCESS;
  };
  driver.cuMemFreeHost = [](void* block) {
    std::free(block);
    return CUDA_SUCCESS;
  };
  driver.cuMemcpyAsync = [](CUdeviceptr target, CUdeviceptr source, size_t bytes, CUstream) {
    std::memcpy(HostAddress(target), HostAddress(source), bytes);
    return CUDA_SUCCESS;
  };
  return driver;
}

DescribedGpu::DescribedGpu(Card card, const Selection& selection, const Settings& settings) {
  Result<Owned<CudaDevice>> opened =
      CudaDevice::Open(driver_, static_cast<int>(card), settings, selection.list(), host_);
  if (!opened.ok()) throw std::runtime_error(opened.status().message());
  device_ = *std::move(opened);
}

}  // namespace tiercel::cuda
