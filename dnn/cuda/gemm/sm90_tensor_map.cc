#include "dnn/cuda/gemm/sm90_tensor_map.h"

namespace tiercel::cuda::gemm {
namespace {

cuuint64_t Wide(int64_t value) { return static_cast<cuuint64_t>(value); }
cuuint32_t Narrow(int64_t value) { return static_cast<cuuint32_t>(value); }
cuuint64_t RowBytes(const TmaMatrix& matrix) {
  return Wide(matrix.row_stride) * SizeOf(matrix.type);
}
cuuint32_t BoxColumns(const TmaMatrix& matrix) { return kRowBytes / SizeOf(matrix.type); }

CUtensorMapDataType DataType(const TmaMatrix& matrix) {
  if (SizeOf(matrix.type) == 4) return CU_TENSOR_MAP_DATA_TYPE_UINT32;
  return SizeOf(matrix.type) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

cuuint64_t ExtentBytes(const TmaMatrix& matrix) {
  return (matrix.rows - 1) * RowBytes(matrix) + matrix.columns * SizeOf(matrix.type);
}

}  // namespace

Result<TensorMap> MapRows(const DriverApi& driver, const TmaMatrix& matrix, int box_rows) {
  const cuuint64_t sizes[] = {Wide(matrix.columns), Wide(matrix.rows)};
  const cuuint64_t stride = RowBytes(matrix);
  const cuuint32_t box[] = {BoxColumns(matrix), Narrow(box_rows)};
  const cuuint32_t traversal[] = {1, 1};
  CUtensorMap map;
  const CUresult result = driver.cuTensorMapEncodeTiled(
      &map, DataType(matrix), 2, const_cast<void*>(matrix.data), sizes, &stride, box, traversal,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return FinishTensorMap(driver, result, map, ExtentBytes(matrix));
}

Result<TensorMap> MapWindows(const DriverApi& driver, TmaMatrix pixels, const GemmShape& shape,
                             const GemmPlan& plan, int box_rows) {
  const ConvAxis& x = shape.x;
  const ConvAxis& y = shape.y;
  const ConvAxis z = shape.mapped_z();
  const bool grouped = shape.groups > 1;
  const cuuint64_t pixel_bytes = RowBytes(pixels);
  const cuuint64_t plane_bytes = pixel_bytes * x.input * y.input;
  // A map of rank 4 leaves out the last of each of these lists.
  const cuuint64_t sizes[] = {Wide(pixels.columns), Wide(x.input), Wide(y.input),
                              Wide(shape.has_depth() ? z.input : shape.images),
                              Wide(grouped ? shape.groups : shape.images)};
  const cuuint64_t strides[] = {
      pixel_bytes, pixel_bytes * x.input, plane_bytes,
      grouped ? pixels.columns * SizeOf(pixels.type) : plane_bytes * z.input};
  const cuuint32_t traversal[] = {1, Narrow(x.stride), Narrow(y.stride), Narrow(z.stride), 1};
  // The box in which the first tap moves, relative to the image's two corners.
  const int lower[] = {-x.pad_begin, -y.pad_begin, -z.pad_begin};
  const auto beyond = [&](const ConvAxis& axis, bool in_patch, int grid_extent) {
    return in_patch ? grid_extent - axis.pad_begin - axis.input : axis.pad_end - axis.reach();
  };
  const Patch patch = plan.schedule.patch;
  const int upper[] = {beyond(x, patch != Patch::kNone, plan.grid_width),
                       beyond(y, patch == Patch::kPlane, plan.grid_height), beyond(z, false, 0)};
  pixels.rows = int64_t{shape.images} * shape.z.input * y.input * x.input;
  pixels.columns *= shape.groups;
  CUtensorMap map;
  const CUresult result = driver.cuTensorMapEncodeIm2col(
      &map, DataType(pixels), shape.has_depth() ? 5 : 4, const_cast<void*>(pixels.data), sizes,
      strides, lower, upper, BoxColumns(pixels), Narrow(box_rows), traversal,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return FinishTensorMap(driver, result, map, ExtentBytes(pixels));
}

}  // namespace tiercel::cuda::gemm
