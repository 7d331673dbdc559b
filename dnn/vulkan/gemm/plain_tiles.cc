#include "dnn/vulkan/gemm/algorithms.h"
#include "dnn/vulkan/gemm/tiles.h"

// Tiles on plain arithmetic, which every device has. A thread sums 4 x 4, 8 x 4 or 8 x 8 results.

namespace tiercel::vulkan {
namespace {

// The last two take more registers than the GPUs of phones have.
constexpr Tile kTiles[] = {{64, 64, 4, 256, 72},  {64, 32, 4, 128, 68},  {32, 32, 4, 64, 64},
                           {128, 16, 4, 128, 60}, {128, 64, 4, 256, 84}, {128, 128, 4, 256, 96}};

// The sum of the products of the four bytes of two words.
Value Dot(Shader& shader, const Product& product, const Value& a, const Value& b) {
  const bool a_signed = product.a.type == DType::kInt8;
  const bool b_signed = product.b.type == DType::kInt8;
  if (!shader.limits().dot_product) {
    Value sum = 0;
    for (int bit = 0; bit < 32; bit += 8)
      sum = sum + Field(a, bit, 8, a_signed) * Field(b, bit, 8, b_signed);
    return sum;
  }
  shader.Require(spv::CapabilityDotProduct, "SPV_KHR_integer_dot_product");
  shader.Require(spv::CapabilityDotProductInput4x8BitPacked);
  const spv::Op op = a_signed != b_signed ? spv::OpSUDot : a_signed ? spv::OpSDot : spv::OpUDot;
  return {shader, Type::kInt,
          shader.Emit(op, shader.TypeOf(Type::kInt),
                      {(a_signed ? a : b).id(shader), (a_signed ? b : a).id(shader),
                       spv::PackedVectorFormatPackedVectorFormat4x8Bit})};
}

void Write(const TileShader& tiles) {
  Shader& shader = tiles.shader();
  const Tile& tile = tiles.tile();
  const bool integer = tiles.product().is_integer();
  const int share = tile.rows * tile.columns / tile.threads;
  const int rows = share > 16 ? 8 : 4;
  const int columns = share / rows;
  const int across = tile.columns / columns;
  const int down = tile.rows / rows;
  const Value x = shader.thread() % across;
  const Value y = shader.thread() / across;

  // A thread's columns come in fours, so that it can store packs. Their slots are a quarter of the
  // tile apart, so that neighbouring threads read neighbouring cells. Two spare cells spread the
  // stores over the banks.
  const int pitch = tile.rows + tile.columns + 2;
  const int quarter = tile.columns / 4;
  const Shared shared(shader, tile.cells * pitch, 4);
  const auto row_in = [&](int factor, Value slot) {
    return factor == 0 ? slot : slot % quarter * 4 + slot / quarter;
  };
  const auto cell_of = [&](int factor, Value slot, Value cell) {
    return slot + (cell * pitch + factor * tile.rows);
  };
  Variable sums[8][8];
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) sums[i][j] = {shader, integer ? Value(0) : Value(0.0)};
  }
  const Type type = integer ? Type::kInt : Type::kFloat;
  tiles.Loop(shared, row_in, cell_of, [&] {
    For(shader, 0, tile.cells, 1, [&](Value cell) {
      Pack right[8];
      for (int j = 0; j < columns; ++j) {
        right[j] = shared.Load(cell_of(1, x, cell) + (j % 4 * quarter + j / 4 * across), type);
      }
      for (int i = 0; i < rows; ++i) {
        const Pack left = shared.Load(cell_of(0, y, cell) + i * down, type);
        for (int j = 0; j < columns; ++j) {
          Value sum = sums[i][j];
          for (int k = 0; k < 4; ++k) {
            sum = integer ? sum + Dot(shader, tiles.product(), left[k], right[j][k])
                          : Fma(left[k], right[j][k], sum);
          }
          sums[i][j].Set(sum);
        }
      }
    });
  });
  // A loop that always takes the first row has the epilogue's code once, and indexes no register.
  For(shader, 0, rows, 1, [&](Value i) {
    for (int j = 0; j < columns; j += 4) {
      tiles.Deliver(y + i * down, (x + j / 4 * across) * 4,
                    {sums[0][j], sums[0][j + 1], sums[0][j + 2], sums[0][j + 3]});
    }
    for (int next = 1; next < rows; ++next) {
      for (int j = 0; j < columns; ++j) sums[next - 1][j].Set(sums[next][j]);
    }
  });
}

}  // namespace

Prepared PreparePlainTiles(Problem& problem) {
  Product product;
  if (const char* reason = product.Read(problem)) return Decline(reason);
  const size_t count = std::size(kTiles) - (LimitsOf(problem).unified_memory ? 2 : 0);
  return PrepareTiles(problem, product, {kTiles, count}, DType::kFloat32, false,
                      [](const TileShader& tiles) { Write(tiles); });
}

}  // namespace tiercel::vulkan
