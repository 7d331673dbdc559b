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
  pixels.rows = int64_t{shape.images} * y.input * x.input;
  const cuuint64_t pixel_bytes = RowBytes(pixels);
  const cuuint64_t sizes[] = {Wide(pixels.columns), Wide(x.input), Wide(y.input),
                              Wide(shape.images)};
  const cuuint64_t strides[] = {pixel_bytes, pixel_bytes * x.input,
                                pixel_bytes * x.input * y.input};
  const cuuint32_t traversal[] = {1, Narrow(x.stride), Narrow(y.stride), 1};
  // The box in which the first tap moves, relative to the image's two corners.
  const int lower[] = {-x.pad_begin, -y.pad_begin};
  const auto beyond = [&](const ConvAxis& axis, int grid_extent) {
    return plan.schedule.patch ? grid_extent - axis.pad_begin - axis.input
                               : axis.pad_end - axis.reach();
  };
  const int upper[] = {beyond(x, plan.grid_width), beyond(y, plan.grid_height)};
  CUtensorMap map;
  const CUresult result = driver.cuTensorMapEncodeIm2col(
      &map, DataType(pixels), 4, const_cast<void*>(pixels.data), sizes, strides, lower, upper,
      BoxColumns(pixels), Narrow(box_rows), traversal, CU_TENSOR_MAP_INTERLEAVE_NONE,
      CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return FinishTensorMap(driver, result, map, ExtentBytes(pixels));
}

}  // namespace tiercel::cuda::gemm
