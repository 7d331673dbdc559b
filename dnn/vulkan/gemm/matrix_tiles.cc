#include <algorithm>

#include "dnn/vulkan/gemm/algorithms.h"
#include "dnn/vulkan/gemm/tiles.h"

// Tiles on cooperative matrices, in float16 with float32 sums. Four subgroups take a quarter each.

namespace tiercel::vulkan {
namespace {

constexpr uint32_t kShared = spv::MemoryAccessNonPrivatePointerMask;

Id MatrixType(Shader& shader, Id element, int rows, int columns, spv::CooperativeMatrixUse use) {
  return shader.Declare(spv::OpTypeCooperativeMatrixKHR, 0,
                        {element, shader.Constant(spv::ScopeSubgroup), shader.Constant(rows),
                         shader.Constant(columns), shader.Constant(use)});
}

void Write(const TileShader& tiles) {
  Shader& s = tiles.shader();
  s.Require(spv::CapabilityVulkanMemoryModel, "SPV_KHR_vulkan_memory_model");
  s.Require(spv::CapabilityCooperativeMatrixKHR, "SPV_KHR_cooperative_matrix");
  s.Require(spv::CapabilityFloat16);
  const Tile& tile = tiles.tile();
  const int m = s.limits().matrix.m;
  const int n = s.limits().matrix.n;
  const int k = s.limits().matrix.k;
  const int down = tile.rows / (2 * m);
  const int across = tile.columns / (2 * n);
  const Value subgroup = s.thread() / s.subgroup_size();
  const Value y = subgroup / 2;
  const Value x = subgroup % 2;

  const Id half = s.Declare(spv::OpTypeFloat, 0, {16});
  const Id a_type = MatrixType(s, half, m, k, spv::CooperativeMatrixUseMatrixAKHR);
  const Id b_type = MatrixType(s, half, k, n, spv::CooperativeMatrixUseMatrixBKHR);
  const Id sum_type =
      MatrixType(s, s.TypeOf(Type::kFloat), m, n, spv::CooperativeMatrixUseMatrixAccumulatorKHR);
  const Id by_rows = s.Constant(spv::CooperativeMatrixLayoutRowMajorKHR);
  const Id by_columns = s.Constant(spv::CooperativeMatrixLayoutColumnMajorKHR);
  const Id workgroup = s.Constant(spv::ScopeWorkgroup);
  Id sums[4][4];
  for (int i = 0; i < down; ++i) {
    for (int j = 0; j < across; ++j) {
      sums[i][j] = s.NewVariable(spv::StorageClassFunction, sum_type);
      s.Do(spv::OpStore,
           {sums[i][j], s.Declare(spv::OpConstantComposite, sum_type, {Value(0.0).id(s)})});
    }
  }

  // A spare cell in each line spreads a matrix over the banks. A line is a row of a factor, or one
  // k of a turned one.
  int pitches[2];
  int starts[3] = {};
  for (int factor = 0; factor < 2; ++factor) {
    const int rows = factor == 0 ? tile.rows : tile.columns;
    const bool turned = tiles.IsTurned(factor);
    pitches[factor] = (turned ? rows / 8 : tile.cells) + 1;
    starts[factor + 1] = starts[factor] + pitches[factor] * (turned ? 8 * tile.cells : rows);
  }
  const int sums_pitch = tile.columns / 4 + 1;
  const Shared shared(s, std::max(starts[2], 2 * m * sums_pitch), 4);
  const auto cell_of = [&](int factor, Value row, Value depth) {
    return starts[factor] + (tiles.IsTurned(factor) ? depth * pitches[factor] + row / 8
                                                    : row * pitches[factor] + depth / 8);
  };
  const auto load = [&](int factor, const Value& row, int depth) {
    return s.Emit(spv::OpCooperativeMatrixLoadKHR, factor == 0 ? a_type : b_type,
                  {shared.Pointer(cell_of(factor, row, depth)),
                   tiles.IsTurned(factor) == (factor == 0) ? by_columns : by_rows,
                   s.Constant(pitches[factor]), kShared | spv::MemoryAccessMakePointerVisibleMask,
                   workgroup});
  };
  const auto keep = [&](int factor, Value row, Value depth, const Pack& words) {
    shared.Store(cell_of(factor, row, depth), words);
  };
  tiles.Loop(keep, [&] {
    for (int depth = 0; depth < 8 * tile.cells; depth += k) {
      Id right[4];
      for (int j = 0; j < across; ++j) right[j] = load(1, (x + 2 * j) * n, depth);
      for (int i = 0; i < down; ++i) {
        const Id left = load(0, (y + 2 * i) * m, depth);
        for (int j = 0; j < across; ++j) {
          const Id before = s.Emit(spv::OpLoad, sum_type, {sums[i][j]});
          s.Do(spv::OpStore, {sums[i][j], s.Emit(spv::OpCooperativeMatrixMulAddKHR, sum_type,
                                                 {left, right[j], before})});
        }
      }
    }
  });

  // Which thread holds which sum is the driver's secret, so they pass through shared memory, two
  // rows of matrices at a time.
  const int packs = tile.columns / 4;
  For(s, 0, down, 1, [&](Value strip) {
    for (int i = 0; i < down; ++i) {
      If(Equal(strip, i), [&] {
        for (int j = 0; j < across; ++j) {
          s.Do(spv::OpCooperativeMatrixStoreKHR,
               {shared.Pointer(y * (m * sums_pitch) + (x + 2 * j) * (n / 4)),
                s.Emit(spv::OpLoad, sum_type, {sums[i][j]}), by_rows, s.Constant(sums_pitch),
                kShared | spv::MemoryAccessMakePointerAvailableMask, workgroup});
        }
      });
    }
    s.Barrier();
    For(s, s.thread(), 2 * m * packs, tile.threads, [&](Value index) {
      const Value row = index / packs;
      const Value pack = index % packs;
      tiles.Deliver(strip * (2 * m) + row, pack * 4,
                    shared.Load(row * sums_pitch + pack, Type::kFloat));
    });
    s.Barrier();
  });
}

}  // namespace

Prepared PrepareMatrixTiles(Problem& problem) {
  const Limits& limits = LimitsOf(problem);
  if (limits.matrix.m == 0) return Decline("a device without cooperative matrices");
  const bool blocks = IdOf(problem.op()) == BlockMatMulOp::kId;
  if (problem.ComputeType(0) != DType::kFloat16 ||
      (!blocks && problem.ComputeType(1) != DType::kFloat16)) {
    return Decline("types other than float16");
  }
  Product product;
  if (const char* reason = product.Read(problem)) return Decline(reason);
  // A subgroup's matrices down and across, the cells in a slab, and the rate.
  constexpr int kShapes[][4] = {{1, 1, 4, 512},  {1, 1, 16, 512}, {2, 1, 4, 640}, {2, 2, 4, 1024},
                                {2, 2, 8, 1024}, {4, 2, 8, 1280}, {4, 4, 4, 1536}};
  InlineVector<Tile, std::size(kShapes)> tiles;
  for (const auto& [down, across, cells, rate] : kShapes) {
    tiles.push_back({2 * down * limits.matrix.m, 2 * across * limits.matrix.n, cells,
                     4 * limits.subgroup_size, rate});
  }
  return PrepareTiles(problem, product, tiles, DType::kFloat16, true,
                      [](const TileShader& shader) { Write(shader); });
}

}  // namespace tiercel::vulkan
