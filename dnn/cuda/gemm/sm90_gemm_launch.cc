#include "dnn/cuda/gemm/sm90_gemm_launch.h"

#include <algorithm>

#include "dnn/cuda/gemm/sm90_gemm_bfloat16.h"
#include "dnn/cuda/gemm/sm90_gemm_extra.h"
#include "dnn/cuda/gemm/sm90_gemm_float16.h"
#include "dnn/cuda/gemm/sm90_gemm_float32.h"
#include "dnn/cuda/gemm/sm90_gemm_float8.h"
#include "dnn/cuda/gemm/sm90_gemm_int8.h"
#include "dnn/cuda/gemm/sm90_gemm_uint8.h"
#include "dnn/cuda/gemm/sm90_tensor_map.h"

namespace tiercel::cuda::gemm {
namespace {

// An SM reads through its own half of the 50 MB of L2, which also holds activations and results.
constexpr int64_t kPanelBytes = 12 << 20;

const void* FatbinOf(DType type, const GemmTile& tile) {
  if (IsByte(type)) return type == DType::kInt8 ? +kGemmInt8 : +kGemmUint8;
  if (IsFloat8(type)) return kGemmFloat8;
  if (type == DType::kFloat32) return kGemmFloat32;
  if (type == DType::kBFloat16) return kGemmBFloat16;
  return IsCore(tile) ? +kGemmFloat16 : +kGemmExtra;
}

const char* KernelName(const GemmTile& tile) {
#define TIERCEL_NAME_TILE(rows, columns, groups, consumers)           \
  if (tile == GemmTile{rows, columns, groups, consumers, tile.parts}) \
    return "hopper_gemm_" #rows "x" #columns "x" #consumers;
  TIERCEL_HOPPER_CORE_TILES(TIERCEL_NAME_TILE)
  TIERCEL_HOPPER_EXTRA_TILES(TIERCEL_NAME_TILE)
  TIERCEL_HOPPER_BYTE_TILES(TIERCEL_NAME_TILE)
  TIERCEL_HOPPER_FLOAT8_TILES(TIERCEL_NAME_TILE)
  TIERCEL_HOPPER_FLOAT32_TILES(TIERCEL_NAME_TILE)
#undef TIERCEL_NAME_TILE
  return "";
}

// `tile` is one of TilesFor(type).
Result<const Function*> LoadGemm(CudaDevice& device, DType type, const GemmTile& tile) {
  return device.functions().Load(FatbinOf(type, tile), KernelName(tile));
}

// The widest panel that divides the columns and whose weights stay in L2.
int PanelWidth(const GemmPlan& plan) {
  if (plan.weights_stay) return plan.column_units;
  const int64_t unit_bytes = int64_t{plan.steps} * plan.blocks_per_step * plan.weight_load_bytes() *
                             plan.cluster_for(ClusterMode::kShareActivations);
  auto width =
      static_cast<int>(std::clamp<int64_t>(kPanelBytes / unit_bytes, 1, plan.column_units));
  while (plan.column_units % width != 0) --width;
  return width;
}

RingParams Ring(int offset, int stage_bytes, int load_bytes, int stages, int sharers) {
  return {offset, stage_bytes, load_bytes, Divisor(stages), sharers, load_bytes / sharers};
}

void LayOutSharedMemory(const GemmPlan& plan, GemmParams& params) {
  params.activation_ring =
      Ring(0, plan.activation_stage_bytes(), plan.stage_rows * kRowBytes, plan.activation_stages,
           plan.cluster_for(ClusterMode::kShareActivations));
  params.weight_ring = Ring(plan.activation_stages * plan.activation_stage_bytes(),
                            plan.weight_stage_bytes(), plan.weight_load_bytes(), plan.weight_stages,
                            plan.cluster_for(ClusterMode::kShareWeights));
  params.weights_stay = plan.weights_stay;
  params.partials_offset =
      params.weight_ring.offset + plan.weight_stages * plan.weight_stage_bytes();
  params.bias_offset = params.partials_offset + plan.partial_bytes();
  params.barrier_offset = params.bias_offset + plan.bias_bytes();
}

}  // namespace

Status LoadEveryGemm(CudaDevice& device, DType type) {
  for (const GemmTile& tile : TilesFor(type)) TIERCEL_TRY(LoadGemm(device, type, tile).status());
  return {};
}

GemmLaunch::GemmLaunch(const GemmShape& shape, const GemmPlan& plan, int64_t pixel_stride,
                       const EpilogueParams& epilogue, const QuantizedParams& quantized)
    : quantized_(quantized), shape_(shape), plan_(plan), pixel_stride_(pixel_stride) {
  params_.weight_block_bytes = WeightLayout(shape).block_bytes();
  params_.epilogue = epilogue;
  params_.rows = plan.rows;
  params_.im2col = !shape.is_pointwise();
  params_.grid = OutputGrid(shape);
  params_.grid.width = Divisor(plan.grid_width);
  params_.grid.height = Divisor(plan.grid_height);
  if (plan.schedule.patch == Patch::kPlane) params_.grid.kernel_height = Divisor(1);
  params_.has_depth = shape.has_depth();
  params_.depth = DepthOf(shape);
  params_.groups = {shape.groups, Divisor(RoundUp(shape.columns, plan.schedule.tile.columns))};
  params_.steps = plan.steps;
  params_.residual_boxes = plan.residual_boxes;
  params_.box_columns = static_cast<int16_t>(kRowBytes / shape.residual_bytes);
  params_.blocks_per_step = plan.blocks_per_step;
  params_.half_rows = plan.half_rows;
  params_.steps_per_channel_block = Divisor(plan.steps / shape.channel_blocks());
  params_.splits = Divisor(plan.cluster_for(ClusterMode::kSplitK));
  params_.units = plan.row_units * plan.column_units;
  params_.clusters = Divisor(plan.clusters);
  params_.panel_width = Divisor(PanelWidth(plan));
  params_.panel_units = Divisor(plan.row_units * params_.panel_width.value);
  LayOutSharedMemory(plan, params_);
  config_ = {.grid = {plan.blocks()},
             .block = {plan.schedule.tile.threads()},
             .cluster = {plan.schedule.cluster},
             .dynamic_shared_bytes = plan.shared_bytes(),
             .access_bytes = 16,
             .address_bits = static_cast<size_t>(pixel_stride) * SizeOf(shape.type),
             .max_index = plan.rows};
}

PackedWeights GemmLaunch::WeightLayout(const GemmShape& shape) {
  const int columns = (shape.groups - 1) * shape.packed_columns() + shape.columns;
  return {columns, int64_t{shape.channel_blocks()} * shape.taps(), shape.weight_type()};
}

Status GemmLaunch::Load(CudaDevice& device) {
  TIERCEL_ASSIGN(function_, LoadGemm(device, shape_.type, plan_.schedule.tile));
  return {};
}

Status GemmLaunch::Run(CudaStream& stream, const GemmAddresses& addresses) {
  const DriverApi& driver = stream.device().driver();
  if (addresses.input != mapped_input_) {
    const int box_rows = params_.activation_ring.slice_bytes / kRowBytes;
    const TmaMatrix input = {addresses.input, shape_.type, plan_.rows, shape_.channels,
                             pixel_stride_};
    TIERCEL_ASSIGN(params_.activations, params_.im2col
                                            ? MapWindows(driver, input, shape_, plan_, box_rows)
                                            : MapRows(driver, input, box_rows));
    mapped_input_ = addresses.input;
  }
  if (plan_.residual_boxes > 0 && addresses.residual != mapped_residual_) {
    const DType type = shape_.residual_bytes == 1   ? DType::kUint8
                       : shape_.residual_bytes == 2 ? DType::kUint16
                                                    : DType::kFloat32;
    const int pitch = params_.epilogue.residual_pitch;
    const TmaMatrix residual = {addresses.residual, type, plan_.rows, shape_.columns, pitch};
    TIERCEL_ASSIGN(params_.residual, MapRows(driver, residual, plan_.schedule.tile.rows));
    mapped_residual_ = addresses.residual;
  }
  params_.weights = static_cast<const char*>(addresses.weights);
  Bind(addresses, quantized_, params_.epilogue);
  params_.backward = addresses.backward;
  if (!IsQuantized(shape_.type)) return stream.Launch(*function_, config_, params_);
  return stream.Launch(*function_, config_, params_, quantized_);
}

}  // namespace tiercel::cuda::gemm
