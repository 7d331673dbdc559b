#pragma once

#include <span>

#include "dnn/vulkan/gemm/product.h"
#include "dnn/vulkan/shader/program.h"

// What the tiled kernels share. A workgroup computes a tile of the sums. For each slab of k, it
// puts its rows of both factors in shared memory, in cells of 16 bytes, and fetches the
// next slab while it multiplies this one. If there are too few tiles to fill the GPU, k is cut into
// parts, which a second shader adds up.

namespace tiercel::vulkan {

struct Tile {
  int rows;
  int columns;
  int cells;  // Along k, in a slab.
  int threads;
  // For the estimate: the products that a compute unit sums in a cycle.
  int rate;
};

class TileShader {
 public:
  // `cell_type` is the float type of the cells. Those of integers hold the factors' own bytes.
  TileShader(Shader& shader, const Product& product, const Tile& tile, DType cell_type, int parts);

  Shader& shader() const { return shader_; }
  const Product& product() const { return product_; }
  const Tile& tile() const { return tile_; }

  // Whether a factor's cells each hold one k of neighbouring rows, since those are adjacent.
  bool IsTurned(int factor) const;
  // `keep` puts a cell in shared memory. Its first element is in that row of the tile, and at that
  // k of the slab. `multiply` uses a slab.
  void Loop(FunctionRef<void(int factor, Value row, Value k, const Pack& words)> keep,
            FunctionRef<void()> multiply) const;
  // Takes four sums, at a row and column of the tile, which may be outside the product.
  void Deliver(const Value& row, const Value& column, const Pack& sums) const;

 private:
  Shader& shader_;
  const Product& product_;
  Tile tile_;
  DType cell_type_;
  int parts_;
  Results results_;
  Value batch_;
  Value part_;
  Value first_[2];  // The tile's first row and column.
};

// Chooses among the tiles that the device allows, and has `write` fill in the shader.
Prepared PrepareTiles(Problem& problem, const Product& product, std::span<const Tile> tiles,
                      DType cell_type, bool cooperates, FunctionRef<void(const TileShader&)> write);

}  // namespace tiercel::vulkan
