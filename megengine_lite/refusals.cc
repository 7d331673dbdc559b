// The calls that cannot be honoured. Wrappers look all of them up on loading, so each must exist.

#include "lite-c/global_c.h"
#include "megengine_lite/errors.h"

using tiercel::megengine_lite::Report;

namespace {

constexpr const char* kTensorRt = "Tiercel has CUDA kernels of its own, and does not use TensorRT";
constexpr const char* kProfile =
    "Tiercel does not write Lite's reports: use `tiercel bench --profile`";
constexpr const char* kDump = "Tiercel does not write Lite's dumps: use its own API's `observe`";
constexpr const char* kPairs = "no device of Tiercel's takes physical addresses";

}  // namespace

// NOLINTBEGIN(readability-named-parameter): none is read.

int LITE_use_tensorrt(LiteNetwork) { return Report(__func__, kTensorRt); }
int LITE_set_tensor_rt_cache(const char*) { return Report(__func__, kTensorRt); }
int LITE_dump_tensor_rt_cache() { return Report(__func__, kTensorRt); }

int LITE_enable_profile_performance(LiteNetwork, const char*) { return Report(__func__, kProfile); }
int LITE_get_static_memory_alloc_info(LiteNetwork, const char*) {
  return Report(__func__, kProfile);
}
int LITE_enable_io_txt_dump(LiteNetwork, const char*) { return Report(__func__, kDump); }
int LITE_enable_io_bin_dump(LiteNetwork, const char*) { return Report(__func__, kDump); }

int LITE_dump_layout_transform_model(LiteNetwork, const char*) {
  return Report(__func__, "Tiercel does not write .mge files: use `tiercel convert`");
}

int LITE_dump_persistent_cache(const char*) {
  return Report(__func__, "Tiercel chooses kernels without timing them, so there is no cache");
}

int LITE_set_runtime_thread_affinity(LiteNetwork, LiteThreadAffinityCallback) {
  return Report(__func__, "Tiercel does not lend out its threads: set the process's affinity");
}

int LITE_get_discrete_tensor(LiteNetwork, const char*, size_t, LiteTensorPhase, LiteTensor*) {
  return Report(__func__, "discrete inputs are not supported: put the samples in one tensor");
}

int LITE_set_loader_lib_path(const char*) {
  return Report(__func__, "Tiercel does not run vendors' plug-ins: use the model from before them");
}

int LITE_register_memory_pair(void*, void*, size_t, LiteDeviceType, LiteBackend) {
  return Report(__func__, kPairs);
}
int LITE_clear_memory_pair(void*, void*, LiteDeviceType, LiteBackend) {
  return Report(__func__, kPairs);
}
int LITE_lookup_physic_ptr(void*, void**, LiteDeviceType, LiteBackend) {
  return Report(__func__, kPairs);
}

// NOLINTEND(readability-named-parameter)
