#include "dnn/cuda/runtime/nvrtc.h"

#include <nvrtc.h>

#include <algorithm>
#include <cstdio>
#include <iterator>

#include "dnn/core/vector.h"
#include "dnn/cuda/runtime/shared_library.h"

namespace tiercel::cuda {
namespace {

#define TIERCEL_NVRTC_FUNCTIONS(X) \
  X(nvrtcCompileProgram)           \
  X(nvrtcCreateProgram)            \
  X(nvrtcDestroyProgram)           \
  X(nvrtcGetCUBIN)                 \
  X(nvrtcGetCUBINSize)             \
  X(nvrtcGetErrorString)           \
  X(nvrtcGetNumSupportedArchs)     \
  X(nvrtcGetPTX)                   \
  X(nvrtcGetPTXSize)               \
  X(nvrtcGetProgramLog)            \
  X(nvrtcGetProgramLogSize)        \
  X(nvrtcGetSupportedArchs)        \
  X(nvrtcVersion)

// NVRTC has no standard headers.
constexpr const char* kIntegerTypes = R"(
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
)";

struct Nvrtc {
  static Result<Nvrtc> Load() {
    TIERCEL_ASSIGN(const SharedLibrary library,
                   SharedLibrary::Open("libnvrtc.so.13", "NVRTC from CUDA 13"));
    Nvrtc api;
    TIERCEL_NVRTC_FUNCTIONS(TIERCEL_FIND_FUNCTION)
    // NVRTC opens this by name, and its release 13.0 on PyPI has no path to it.
    int major = 0;
    int minor = 0;
    TIERCEL_TRY(api.Check(api.nvrtcVersion(&major, &minor)));
    char builtins[64];
    std::snprintf(builtins, sizeof(builtins), "libnvrtc-builtins.so.%d.%d", major, minor);
    library.LoadNeighbour(builtins);
    return api;
  }

  // The newest capability that it knows, up to that one.
  Result<int> TargetFor(int capability, Allocator& host) const {
    int count = 0;
    TIERCEL_TRY(Check(nvrtcGetNumSupportedArchs(&count)));
    Vector<int> known(host);
    TIERCEL_TRY(known.Resize(count));
    TIERCEL_TRY(Check(nvrtcGetSupportedArchs(known.data())));
    int target = 0;
    for (const int candidate : known) {
      if (candidate <= capability) target = std::max(target, candidate);
    }
    return target;
  }

  Status Check(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return {};
    return Error(StatusCode::kDevice, "NVRTC failed: %s", nvrtcGetErrorString(result));
  }

  TIERCEL_NVRTC_FUNCTIONS(TIERCEL_DECLARE_FUNCTION)
};

Result<Buffer> Compile(const Nvrtc& api, nvrtcProgram program, int capability, Allocator& host) {
  TIERCEL_ASSIGN(const int target, api.TargetFor(capability, host));
  const bool exact = target == capability;
  char architecture[32];
  // The code is for this GPU alone, so on 9.0 it may as well have the warp-group instructions.
  std::snprintf(architecture, sizeof(architecture), "-arch=%s_%d%s", exact ? "sm" : "compute",
                target, capability == 90 ? "a" : "");
  // --minimal leaves out textures and the device runtime, which take time to parse. NVRTC's own
  // cache would only repeat ours.
  const char* const options[] = {architecture, "-std=c++20", "-default-device", "--minimal",
                                 "--no-cache"};
  const nvrtcResult result = api.nvrtcCompileProgram(program, std::size(options), options);
  size_t bytes = 0;
  Buffer output;
  if (result != NVRTC_SUCCESS) {
    TIERCEL_TRY(api.Check(api.nvrtcGetProgramLogSize(program, &bytes)));
    TIERCEL_TRY(output.Reserve(host, bytes));
    char* log = reinterpret_cast<char*>(output.data());
    TIERCEL_TRY(api.Check(api.nvrtcGetProgramLog(program, log)));
    return Error(StatusCode::kDevice, "NVRTC could not compile a kernel for sm_%d (%s): %.2000s",
                 capability, api.nvrtcGetErrorString(result), log);
  }
  TIERCEL_TRY(api.Check((exact ? api.nvrtcGetCUBINSize : api.nvrtcGetPTXSize)(program, &bytes)));
  TIERCEL_TRY(output.Reserve(host, bytes));
  char* code = reinterpret_cast<char*>(output.data());
  TIERCEL_TRY(api.Check((exact ? api.nvrtcGetCUBIN : api.nvrtcGetPTX)(program, code)));
  return output;
}

}  // namespace

Result<Buffer> CompileForGpu(const char* source, gpu::Includes includes, int capability,
                             Allocator& host) {
  TIERCEL_ASSIGN(const Nvrtc* api, LoadOnce<Nvrtc>());
  Vector<const char*> paths(host);
  Vector<const char*> texts(host);
  TIERCEL_TRY(paths.Append("cstdint"));
  TIERCEL_TRY(texts.Append(kIntegerTypes));
  for (const gpu::Include& include : includes) {
    TIERCEL_TRY(paths.Append(include.path));
    TIERCEL_TRY(texts.Append(include.text));
  }
  nvrtcProgram program = nullptr;
  TIERCEL_TRY(api->Check(api->nvrtcCreateProgram(&program, source, "generated.cu",
                                                 static_cast<int>(paths.size()), texts.data(),
                                                 paths.data())));
  Result<Buffer> code = Compile(*api, program, capability, host);
  api->nvrtcDestroyProgram(&program);
  return code;
}

}  // namespace tiercel::cuda
