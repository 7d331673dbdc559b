#include "dnn/cuda/conv/sm90_stem_launch.h"

#include <algorithm>
#include <cstdlib>

#include "dnn/cuda/conv/sm90_stem_bfloat16.h"
#include "dnn/cuda/conv/sm90_stem_float16.h"
#include "dnn/cuda/conv/sm90_stem_int8.h"
#include "dnn/cuda/conv/sm90_stem_uint8.h"

namespace tiercel::cuda::conv {
namespace {

using gemm::Bind;
using gemm::ConvAxis;
using gemm::DepthOf;
using gemm::EpilogueParams;
using gemm::GemmAddresses;
using gemm::GemmShape;
using gemm::kRowBytes;
using gemm::Machine;
using gemm::OutputGrid;
using gemm::PackedWeights;
using gemm::PackFilters;
using gemm::PackScattered;
using gemm::QuantizedParams;

// The fat binary that holds the kernels for images of that type.
const void* ImageModule(DType type) {
  if (IsByte(type)) return type == DType::kInt8 ? +kStemInt8 : +kStemUint8;
  return type == DType::kBFloat16 ? +kStemBFloat16 : +kStemFloat16;
}

// Beyond this a patch and its weights outgrow shared memory anyway.
constexpr int kMaxStemReach = 64;
// Added to any column, even one in the left padding, this lies outside the image.
constexpr uint32_t kOutside = uint32_t{1} << 31;

int VectorElements(const GemmShape& shape) { return 16 / static_cast<int>(SizeOf(shape.type)); }
int TileColumns(const GemmShape& shape) { return shape.columns <= 32 ? 32 : 64; }

ImageParams DescribeImage(const GemmShape& shape, const TensorDesc& image) {
  const auto stride = [&](int axis) {
    return image.shape[axis] > 1 ? static_cast<int>(image.strides[axis]) : 0;
  };
  return {.image_stride = image.strides[0],
          .stride_y = stride(1),
          .stride_x = stride(2),
          .stride_channel = stride(3),
          .height = static_cast<int>(image.shape[1]),
          .width = static_cast<int>(image.shape[2]),
          .is_float = image.type == DType::kFloat32,
          .padding = shape.padding};
}

}  // namespace

const char* WhyImageUnsupported(const TensorDesc& image) {
  int64_t span = 0;
  for (int axis = 1; axis < 4; ++axis) {
    span += (image.shape[axis] - 1) * std::abs(image.strides[axis]);
  }
  return span > INT32_MAX ? "an image too large for the kernel's indices" : nullptr;
}

const char* StemLaunch::WhyUnsupported(const GemmShape& shape) {
  if (IsFloat8(shape.type)) return "float8";
  if (int64_t{shape.channels} * shape.x.stride > kCellElements) {
    return "more than 8 elements between windows";
  }
  if (shape.has_residual || shape.groups > 1) return "a residual, or groups";
  if (std::max({shape.x.reach(), shape.y.reach(), shape.z.reach(), shape.y.stride, shape.z.stride,
                shape.z.pad_begin}) > kMaxStemReach) {
    return "a window, stride or padding above 64";
  }
  return nullptr;
}

StemLaunch::StemLaunch(const GemmShape& shape, const TensorDesc& image,
                       const EpilogueParams& epilogue, const Machine& machine,
                       const QuantizedParams& quantized)
    : quantized_(quantized), shape_(shape) {
  StemParams& p = params_;
  p.image = DescribeImage(shape, image);
  p.image.height = shape.y.input;
  p.depth = DepthOf(shape);
  p.input_planes = shape.z.input;
  p.patch_planes = shape.z.kernel;
  p.epilogue = epilogue;
  p.grid = OutputGrid(shape);
  p.grid.width = Divisor(CeilDiv(shape.x.output(), kStemTileWidth));
  p.grid.height = Divisor(CeilDiv(shape.y.output(), kStemTileHeight));
  p.tiles = static_cast<int>(shape.planes()) * p.grid.height.value * p.grid.width.value;
  p.cell_pairs = CeilDiv(shape.x.reach() + 1, 2 * shape.x.stride);
  p.weight_blocks =
      CeilDiv(shape.z.kernel * shape.y.kernel * p.cell_pairs * 2 * kCellBytes, kRowBytes);
  p.weight_block_bytes = weight_layout().block_bytes();
  p.patch_width = Divisor(kStemTileWidth + 2 * p.cell_pairs - 1);
  p.patch_cells =
      ((kStemTileHeight - 1) * shape.y.stride + shape.y.reach() + 1) * p.patch_width.value;
  for (int e = 0; e < kCellElements; ++e) {
    const int pixel = e / shape.channels;
    const bool used = pixel < shape.x.stride;
    p.element_x[e] = used ? pixel : kOutside;
    p.element_offset[e] = static_cast<int>(int64_t{pixel} * p.image.stride_x +
                                           int64_t{e % shape.channels} * p.image.stride_channel);
  }
  const int tile_columns = TileColumns(shape);
  p.patch_offset = p.weight_blocks * tile_columns * kRowBytes;
  p.bias_offset = p.patch_offset + p.patch_planes * p.patch_cells * kCellBytes;

  const int shared_bytes = p.bias_offset + tile_columns * 2 * 4;  // Biases and scales.
  const int resident = std::clamp(machine.BlocksOf(shared_bytes), 1, kStemResidentBlocks);
  const int column_tiles = CeilDiv(shape.columns, tile_columns);
  const int walkers = std::clamp(machine.multiprocessors * resident / column_tiles, 1, p.tiles);
  config_ = {.grid = {walkers, column_tiles},
             .block = {kStemThreads},
             .dynamic_shared_bytes = shared_bytes,
             .max_index = shape.rows() + int64_t{kStemTileHeight} * shape.x.output() + walkers};
}

void StemLaunch::PackWeights(const Constant& filters, void* packed) const {
  const auto k_of = [&](int64_t i) {
    const ConvAxis& x = shape_.x;
    const int64_t tap = i / shape_.channels;
    const int64_t pixel = tap % x.kernel * x.dilation;
    const int64_t cell = tap / x.kernel * 2 * params_.cell_pairs + pixel / x.stride;
    return cell * VectorElements(shape_) + pixel % x.stride * shape_.channels + i % shape_.channels;
  };
  PackScattered(filters, k_of, weight_layout(), packed);
}

Status StemLaunch::Load(CudaDevice& device) {
  const char* name = TileColumns(shape_) == 32 ? "hopper_stem_32" : "hopper_stem_64";
  TIERCEL_ASSIGN(function_, device.functions().Load(ImageModule(shape_.type), name));
  return {};
}

Status StemLaunch::Run(CudaStream& stream, const GemmAddresses& addresses) {
  params_.image.data = addresses.input;
  params_.weights = static_cast<const char*>(addresses.weights);
  Bind(addresses, quantized_, params_.epilogue);
  if (IsByte(shape_.type)) return stream.Launch(*function_, config_, params_, quantized_);
  return stream.Launch(*function_, config_, params_);
}

UnfoldLaunch::UnfoldLaunch(const GemmShape& shape, const TensorDesc& image) : shape_(shape) {
  const int row_vectors = Gemm(shape).channels / VectorElements(shape);
  const int64_t vectors = shape.rows() * row_vectors;
  params_ = {.image = DescribeImage(shape, image),
             .grid = OutputGrid(shape),
             .row_vectors = Divisor(row_vectors),
             .channels = shape.channels,
             .vectors = static_cast<int>(vectors)};
  config_ = {
      .grid = {CeilDiv(vectors, kUnfoldThreads)}, .block = {kUnfoldThreads}, .max_index = vectors};
}

GemmShape UnfoldLaunch::Gemm(const GemmShape& shape) {
  GemmShape gemm_shape = shape;
  gemm_shape.images = static_cast<int>(shape.rows());
  gemm_shape.y = gemm_shape.x = {};
  gemm_shape.channels = RoundUp(shape.taps() * shape.channels, VectorElements(shape));
  return gemm_shape;
}

void UnfoldLaunch::PackWeights(const Constant& filters, const PackedWeights& layout,
                               void* packed) const {
  if (IsByte(shape_.type)) return PackFilters(filters, 1, layout, packed);
  const auto k_of = [&](int64_t i) {
    return i % shape_.channels * shape_.taps() + i / shape_.channels;
  };
  PackScattered(filters, k_of, layout, packed);
}

Status UnfoldLaunch::Load(CudaDevice& device) {
  TIERCEL_ASSIGN(function_, device.functions().Load(ImageModule(shape_.type), "hopper_unfold"));
  return {};
}

Status UnfoldLaunch::Run(CudaStream& stream, const void* input, void* matrix) {
  params_.image.data = input;
  params_.matrix = matrix;
  return stream.Launch(*function_, config_, params_);
}

}  // namespace tiercel::cuda::conv
