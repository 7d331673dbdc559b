#include "dnn/cpu/device.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "dnn/core/groups.h"
#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/core_count.h"
#include "dnn/cpu/cpu_device.h"
#include "dnn/cpu/instruction_sets.h"
#include "dnn/cpu/local_conv.h"
#include "dnn/cpu/simd/pair_gemm.h"
#include "dnn/selection/selection.h"

namespace tiercel::cpu {
namespace {

constexpr Algorithm kAlgorithms[] = {
    {"map.copy", MapOp::kId, PrepareCopy, /*takes_narrow_types=*/true},
    {"map.tiled", MapOp::kId, PrepareMap, /*takes_narrow_types=*/true},
    {"matmul.few_rows", MatMulOp::kId, PrepareMatrixVector},
    {"matmul.packed", MatMulOp::kId, PrepareMatMul},
    {"matmul.int8", MatMulOp::kId, PrepareIntegerMatMul},
    {"block_matmul.rounded", BlockMatMulOp::kId, PrepareRoundedBlockMatMul},
    {"block_matmul.few_rows", BlockMatMulOp::kId, PrepareFewRowsBlockMatMul},
    {"block_matmul.decoded", BlockMatMulOp::kId, PrepareDecodedBlockMatMul},
    {"conv.depthwise", ConvOp::kId, PrepareDepthwiseConv},
    {"conv.winograd", ConvOp::kId, PrepareWinogradConv},
    {"conv.stem", ConvOp::kId, PrepareStemConv},
    {"conv.narrow_groups", ConvOp::kId, PrepareNarrowGroupsConv},
    {"conv.direct", ConvOp::kId, PrepareDirectConv},
    {"conv.depthwise_int8", ConvOp::kId, PrepareIntegerDepthwiseConv},
    {"conv.winograd_int8", ConvOp::kId, PrepareIntegerWinogradConv},
    {"conv.int8", ConvOp::kId, PrepareIntegerConv},
    {"local_conv.lines", LocalConvOp::kId, PrepareLocalConv},
    {"pool.window", PoolOp::kId, PreparePool},
    {"pool.max_int8", PoolOp::kId, PrepareBytePool},
    {"attention.tiled", AttentionOp::kId, PrepareAttention},
    {"reduce.passes", ReduceOp::kId, PrepareReduce},
    {"reduce.integer_rows", ReduceOp::kId, PrepareIntegerSum},
    {"softmax.rows", SoftmaxOp::kId, PrepareSoftmax},
    {"norm.rows", NormOp::kId, PrepareNorm},
    {"pad.rows", PadOp::kId, PreparePad},
    {"gather.slices", GatherOp::kId, PrepareGather, true},
    {"scatter.slices", ScatterOp::kId, PrepareScatter},
    {"top_k.heap", TopKOp::kId, PrepareTopK},
    {"iota.plain", IotaOp::kId, PrepareIota},
    {"roi_pool.boxes", RoiPoolOp::kId, PrepareRoiPool},
    {"trees.walks", TreesOp::kId, PrepareTrees},
};

constexpr GroupAlgorithm kGroupAlgorithms[] = {
    {"inverted_residual.bands", GroupKind::kInvertedResidual, PrepareSeparableConvs},
    {"depthwise_pointwise.bands", GroupKind::kDepthwisePointwise, PrepareSeparableConvs},
};

// Handing a job to a spinning worker and hearing back takes about a microsecond.
constexpr double kLeastCyclesPerThread = 8000;
// A third of a millisecond, which leaves room for estimates that are far too low.
constexpr double kMostCyclesPerPiece = 1e6;

int64_t CacheBytes() {
  // The bounds cover a machine that reports nothing, and caches that several cores share.
  return std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10, 2 << 20);
}

}  // namespace

CpuDevice::CpuDevice(Allocator& host, int threads, const InstructionSet& set)
    : host_(host),
      claim_(threads),
      simd_(*set.microkernels),
      integer_gemm_(*set.integer_gemm),
      pair_gemm_(set.pair_gemm),
      cache_floats_(CacheBytes() / sizeof(float)) {}

const PairGemm* CpuDevice::PairGemmFor(Precision precision) const {
  const DType type = StorageType(DType::kFloat32, precision);
  return pair_gemm_ != nullptr && pair_gemm_->type == type ? pair_gemm_ : nullptr;
}

Parallelism CpuDevice::ThreadsFor(double cycles) const {
  return {static_cast<int>(std::clamp<double>(cycles / kLeastCyclesPerThread, 1, claim_.threads())),
          static_cast<int64_t>(std::min(cycles / kMostCyclesPerPiece, 1e9))};
}

std::span<const Algorithm> CpuDevice::algorithms() const { return Selected<kAlgorithms>(); }

std::span<const GroupAlgorithm> CpuDevice::group_algorithms() const {
  return Selected<kGroupAlgorithms>();
}

Status CpuDevice::Upload(void* target, const void* source, size_t bytes) {
  return Stream().Copy(target, source, bytes, CopyDirection::kToDevice);
}

Status CpuDevice::Download(void* target, const void* source, size_t bytes) {
  return Stream().Copy(target, source, bytes, CopyDirection::kToHost);
}

Result<Owned<Stream>> CpuDevice::NewStream(void* /*borrowed*/) { return MakeOwned<Stream>(host_); }

Result<Owned<Device>> OpenDevice(Allocator& host, int threads) {
  if (threads < 0) {
    return Error(StatusCode::kInvalidArgument, "expected a thread count of 0 or more, found %d",
                 threads);
  }
  TIERCEL_ASSIGN(const InstructionSet* set,
                 ChooseInstructionSet(std::getenv(kInstructionSetVariable)));
  TIERCEL_ASSIGN(Owned<CpuDevice> device,
                 MakeOwned<CpuDevice>(host, host, threads == 0 ? UsableCores() : threads, *set));
  return Owned<Device>(std::move(device));
}

}  // namespace tiercel::cpu
