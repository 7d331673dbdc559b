#pragma once

#include <cstdint>

#include "dnn/cuda/gemm/sm90_params.h"

// What the host passes to the kernels that read images of few channels.

namespace tiercel::cuda::conv {

// An image of any layout, in float32 or the kernel's own type. Strides count elements.
struct ImageParams {
  const void* data = nullptr;
  int64_t image_stride = 0;
  int stride_y = 0;
  int stride_x = 0;
  int stride_channel = 0;
  int height = 0;
  int width = 0;
  bool is_float = false;
  uint8_t padding = 0;  // What lies outside an image of bytes.
};

inline constexpr int kStemThreads = 128;
inline constexpr int kStemTileHeight = 8;
inline constexpr int kStemTileWidth = 16;

// A cell is the 16 bytes that hold all channels of `stride_x` neighbouring pixels. Integers fill
// half.
inline constexpr int kCellElements = 8;
inline constexpr int kCellBytes = 16;

inline constexpr int kStemResidentBlocks = 4;

struct StemParams {
  ImageParams image;
  const char* weights = nullptr;
  int64_t weight_block_bytes = 0;
  gemm::EpilogueParams epilogue;
  gemm::PixelGrid grid;  // Its width and height count tiles.
  int tiles = 0;
  int cell_pairs = 0;  // In one row of the kernel.
  int weight_blocks = 0;
  Divisor patch_width;  // In cells.
  int patch_cells = 0;  // Of one plane.
  // For each element of a cell, its pixel (past any width if it is unused) and its offset.
  uint32_t element_x[kCellElements] = {};
  int element_offset[kCellElements] = {};
  int patch_offset = 0;
  int bias_offset = 0;
  gemm::DepthAxis depth;
  int input_planes = 1;
  int patch_planes = 1;  // One for each tap along the depth.
};

inline constexpr int kUnfoldThreads = 256;

struct UnfoldParams {
  ImageParams image;
  void* matrix = nullptr;
  gemm::PixelGrid grid;
  Divisor row_vectors;  // Of 8 elements.
  int channels = 0;
  int vectors = 0;
};

}  // namespace tiercel::cuda::conv
