#include "dnn/cpu/runtime/cpu_device.h"

#include <algorithm>

#include "dnn/platform/processor.h"

namespace tiercel::cpu {
namespace {

// Handing a job to a spinning worker and hearing back takes about a microsecond.
constexpr double kMinCyclesPerThread = 8000;
// A third of a millisecond, which leaves room for estimates that are far too low.
constexpr double kMaxCyclesPerPiece = 1e6;

int64_t CacheBytes() {
  // The bounds cover a machine that reports nothing, and caches that several cores share.
  return std::clamp<int64_t>(platform::Level2CacheBytes(), 256 << 10, 2 << 20);
}

}  // namespace

CpuDevice::CpuDevice(Allocator& host, int threads, const InstructionSet& set,
                     const AlgorithmTable& table)
    : host_(host),
      table_(table),
      claim_(threads),
      simd_(*set.microkernels),
      integer_gemm_(*set.integer_gemm),
      bf16_gemm_(set.bf16_gemm),
      inner_product_(set.inner_product),
      cache_floats_(CacheBytes() / sizeof(float)),
      fp16_gemm_(set.fp16_gemm) {}

const PairGemm* CpuDevice::PairGemmFor(Precision precision) const {
  const DType type = StorageType(DType::kFloat32, precision);
  return type == DType::kBFloat16 ? bf16_gemm_ : type == DType::kFloat16 ? fp16_gemm_ : nullptr;
}

Parallelism CpuDevice::ThreadsFor(double cycles) const {
  return {static_cast<int>(std::clamp<double>(cycles / kMinCyclesPerThread, 1, claim_.threads())),
          static_cast<int64_t>(std::min(cycles / kMaxCyclesPerPiece, 1e9))};
}

Status CpuDevice::Upload(void* target, const void* source, size_t bytes) {
  return Stream().Copy(target, source, bytes, CopyDirection::kToDevice);
}

Status CpuDevice::Download(void* target, const void* source, size_t bytes) {
  return Stream().Copy(target, source, bytes, CopyDirection::kToHost);
}

Result<Owned<Stream>> CpuDevice::NewStream(void* /*borrowed*/) { return MakeOwned<Stream>(host_); }

}  // namespace tiercel::cpu
