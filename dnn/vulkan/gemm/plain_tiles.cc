#include <algorithm>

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
  const Type type = integer ? Type::kInt : Type::kFloat;
  const int share = tile.rows * tile.columns / tile.threads;
  const int rows = share > 16 ? 8 : 4;
  const int columns = share / rows;
  const int across = tile.columns / columns;
  const int down = tile.rows / rows;
  // Shared memory is faster if neighbouring threads read the same cell. So each four threads make a
  // square, and each 32 span at most 8 columns.
  const int near = std::min(across, 8);
  const Value pair = shader.thread() / 2;
  const Value x = pair % near + pair / (2 * near) % (across / near) * near;
  const Value y = shader.thread() % 2 + pair / near % 2 * 2 + pair / (2 * across) * 4;

  // The slab is transposed: a line holds one word of each row of both factors. So a step is an
  // outer product, whose operands need few registers. Spare cells after each four lines spread the
  // stores over the banks.
  const int line = (tile.rows + tile.columns) / 4;
  const int pitch = 4 * line + std::max(8 / tile.cells, 1);
  const Shared shared(shader, tile.cells * pitch, 4);
  const auto keep = [&](int factor, Value row, Value k, const Pack& words) {
    const Value first = k / (integer ? 16 : 4) * pitch + (row / 4 + factor * tile.rows / 4);
    if (tiles.IsTurned(factor)) return shared.Store(first + k % 4 * line, words);
    for (int i = 0; i < 4; ++i) shared.StoreWord(first + i * line, row % 4, words[i]);
  };
  // A thread's rows and columns come in fours, which are `apart` cells from each other.
  const auto load = [&](const Value& first, int offset, int count, int apart) {
    Pack words;
    for (int i = 0; i < count / 4; ++i) {
      for (const Value& word : shared.Load(first + (offset + i * apart), type))
        words.push_back(word);
    }
    return words;
  };
  Variable sums[8][8];
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) sums[i][j] = {shader, integer ? Value(0) : Value(0.0)};
  }
  tiles.Loop(keep, [&] {
    For(shader, 0, tile.cells, 1, [&](Value cell) {
      const Value start = cell * pitch;
      for (int k = 0; k < 4; ++k) {
        const Pack left = load(start + y, k * line, rows, down);
        const Pack right = load(start + x, k * line + tile.rows / 4, columns, across);
        for (int i = 0; i < rows; ++i) {
          for (int turn = 0; turn < columns; ++turn) {
            // Back and forth, so that each product shares an operand with the last.
            const int j = i % 2 == 0 ? turn : columns - 1 - turn;
            const Variable& sum = sums[i][j];
            sum.Set(integer ? sum + Dot(shader, tiles.product(), left[i], right[j])
                            : Fma(left[i], right[j], sum));
          }
        }
      }
    });
  });
  // A loop that always takes the first row has the epilogue's code once, and indexes no register.
  const auto deliver = [&](Value i) {
    for (int j = 0; j < columns; j += 4) {
      tiles.Deliver((y + i / 4 * down) * 4 + i % 4, (x + j / 4 * across) * 4,
                    {sums[0][j], sums[0][j + 1], sums[0][j + 2], sums[0][j + 3]});
    }
    for (int next = 1; next < rows; ++next) {
      for (int j = 0; j < columns; ++j) sums[next - 1][j].Set(sums[next][j]);
    }
  };
  // Unrolled, the stores would fix each sum's register, and so its bank, for the products too.
  For(shader, 0, rows, 1, deliver,
      rows == 8 ? spv::LoopControlDontUnrollMask : spv::LoopControlMaskNone);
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
