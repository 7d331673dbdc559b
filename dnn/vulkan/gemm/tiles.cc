#include "dnn/vulkan/gemm/tiles.h"

#include <xxhash.h>

#include <algorithm>

namespace tiercel::vulkan {
namespace {

constexpr int kMaxCellsOfAThread = 16;

int ElementsInCell(const Product& product, DType cell_type) {
  return product.is_integer() ? 16 : 16 / static_cast<int>(SizeOf(cell_type));
}

DType SumType(const Product& product) {
  return product.is_integer() ? DType::kInt32 : DType::kFloat32;
}
// The workspace is [parts, batches, m, n], with n rounded up to whole packs.
int64_t PartSize(const Product& product) {
  return product.batches * product.m * RoundUp(product.n, 4);
}

// Gives four sums, of which the first is inside the product, to the epilogue.
void StoreSums(Shader& shader, const Results& results, const Product& product, const Value& batch,
               const Value& m, const Value& n, const Pack& sums) {
  const Value row = product.batches_are_columns ? m : batch * shader.Number(product.m) + m;
  const Value column = product.batches_are_columns ? batch * shader.Number(product.n) + n : n;
  if (product.n % 4 == 0) return results.Store(row, column, sums);
  For(shader, 0, Min(shader.Number(product.n) - n, 4), 1, [&](Value i) {
    const Value sum =
        Select(i < 2, Select(i < 1, sums[0], sums[1]), Select(i < 3, sums[2], sums[3]));
    results.Store(row, column + i, {sum});
  });
}

void AddParts(Shader& shader, const Product& product, int parts) {
  const int64_t size = PartSize(product);
  const Tensor workspace = shader.Workspace(SumType(product), parts * size, false);
  const Results results(shader);
  shader.ForEach(size / 4, 32 * (parts + 1) * size, [&](Value item) {
    Pack sums = workspace.Load(item * 4, 4);
    for (int part = 1; part < parts; ++part) {
      const Pack more = workspace.Load(item * 4 + part * shader.Number(size), 4);
      for (int i = 0; i < 4; ++i) sums[i] = sums[i] + more[i];
    }
    const Value packs = shader.Number(CeilDiv(product.n, 4));
    const Value row = shader.Quotient(item, CeilDiv(product.n, 4));
    const Value batch = product.batches == 1 ? 0 : shader.Quotient(row, product.m);
    StoreSums(shader, results, product, batch, row - batch * shader.Number(product.m),
              (item - row * packs) * 4, sums);
  });
}

struct Schedule {
  double cycles;
  int tile;
  int parts;
};

// The constants are round figures for a desktop GPU, not a fit. Tuning tries the next best too.
double Estimate(const Product& product, const Tile& tile, int depth, int parts, int cores) {
  constexpr double kLoadLatency = 700;
  constexpr double kBytesPerCycle = 32;  // For each compute unit, from the last cache.
  constexpr double kDispatch = 5000;
  constexpr int kResidentGroups = 4;
  const int64_t groups =
      product.batches * CeilDiv(product.m, tile.rows) * CeilDiv(product.n, tile.columns) * parts;
  const int64_t turns = CeilDiv(groups, cores);
  const double slab = 1.0 * tile.rows * tile.columns * depth / tile.rate +
                      (tile.rows + tile.columns) * tile.cells * 16 / kBytesPerCycle;
  const double step = std::max(turns * slab, CeilDiv(turns, kResidentGroups) * kLoadLatency + slab);
  const double output = turns * tile.rows * tile.columns * 4 / kBytesPerCycle;
  return (CeilDiv(product.k, depth * parts) + 1) * step +
         (parts == 1 ? output : 2 * output + kDispatch);
}

}  // namespace

TileShader::TileShader(Shader& shader, const Product& product, const Tile& tile, DType cell_type,
                       int parts)
    : shader_(shader),
      product_(product),
      tile_(tile),
      cell_type_(cell_type),
      parts_(parts),
      results_(shader) {
  const int64_t counts[] = {CeilDiv(product.n, tile.columns), CeilDiv(product.m, tile.rows), parts};
  shader.Launch(counts[0] * counts[1] * parts * product.batches, product.work());
  Value digits[3];
  Value rest = shader.group();
  for (int i = 0; i < 3; ++i) {
    const Value outer = shader.Quotient(rest, counts[i]);
    digits[i] = counts[i] == 1 ? 0 : rest - outer * shader.Number(counts[i]);
    rest = outer;
  }
  first_[1] = digits[0] * tile.columns;
  first_[0] = digits[1] * tile.rows;
  part_ = digits[2];
  batch_ = product.batches == 1 ? 0 : rest;
}

bool TileShader::IsTurned(int factor) const {
  const Factor& own = factor == 0 ? product_.a : product_.b;
  return !product_.is_integer() && own.step != 1 &&
         own.run_across >= ElementsInCell(product_, cell_type_);
}

void TileShader::Loop(FunctionRef<void(int, Value, Value, const Pack&)> keep,
                      FunctionRef<void()> multiply) const {
  const int count = ElementsInCell(product_, cell_type_);
  const int depth = tile_.cells * count;
  const Value share = shader_.Number(RoundUp(CeilDiv(product_.k, parts_), depth));
  const Value begin = part_ * share;
  const Value end = Min(begin + share, shader_.Number(product_.k));

  // The cells that this thread moves.
  struct Errand {
    int factor = 0;
    Pack place;
    Value row;
    Value k;
    Value exists;
    Pack fetched;
  };
  const FactorReader readers[] = {{shader_, product_, 0}, {shader_, product_, 1}};
  InlineVector<Errand, kMaxCellsOfAThread> errands;
  for (int factor = 0; factor < 2; ++factor) {
    const int slots = factor == 0 ? tile_.rows : tile_.columns;
    const int height = IsTurned(factor) ? count : 1;  // Of a cell, in rows.
    const Value last = shader_.Number(factor == 0 ? product_.m : product_.n) - height;
    // Neighbouring threads read neighbouring addresses.
    const bool along_k = readers[factor].factor().step == 1;
    for (int first = 0; first < slots * tile_.cells; first += tile_.threads) {
      const Value index = shader_.thread() + first;
      const Value row = along_k ? shader_.thread() / tile_.cells + first / tile_.cells
                                : index % (slots / height) * height;
      const Value cell = along_k ? shader_.thread() % tile_.cells : index / (slots / height);
      const bool whole = first + tile_.threads <= slots * tile_.cells;
      errands.push_back({factor, readers[factor].Locate(batch_, Min(first_[factor] + row, last)),
                         row, cell * (count / height),
                         whole ? Value(true) : index < slots * tile_.cells});
    }
  }
  // The first turn only fetches, so that the code for that is written once.
  For(shader_, begin, end + depth, depth, [&](Value k) {
    for (Errand& errand : errands) {
      const FactorReader& reader = readers[errand.factor];
      errand.fetched = IsTurned(errand.factor)
                           ? reader.FetchAcross(errand.place, k + errand.k, count, end)
                           : reader.Fetch(errand.place, k + errand.k, count, end);
    }
    If(k > begin, multiply);
    shader_.Barrier();
    for (const Errand& errand : errands) {
      const FactorReader& reader = readers[errand.factor];
      const DType type = product_.is_integer() ? reader.factor().type : cell_type_;
      If(errand.exists, [&] {
        const DType own = reader.factor().type;
        const Pack words = !IsTurned(errand.factor) ? reader.DecodeAs(type, errand.fetched, count)
                           : own == type
                               ? errand.fetched
                               : Encode(shader_, type, Decode(own, errand.fetched, count));
        keep(errand.factor, errand.row, errand.k, words);
      });
    }
    shader_.Barrier();
  });
}

void TileShader::Deliver(const Value& row, const Value& column, const Pack& sums) const {
  const Value m = first_[0] + row;
  const Value n = first_[1] + column;
  If((m < shader_.Number(product_.m)) & (n < shader_.Number(product_.n)), [&] {
    if (parts_ == 1) return StoreSums(shader_, results_, product_, batch_, m, n, sums);
    const int64_t size = PartSize(product_);
    const Value line = batch_ * shader_.Number(product_.m) + m;
    shader_.Workspace(SumType(product_), parts_ * size, true)
        .Store(part_ * shader_.Number(size) + line * shader_.Number(RoundUp(product_.n, 4)) + n,
               sums);
  });
}

Prepared PrepareTiles(Problem& problem, const Product& product, std::span<const Tile> tiles,
                      DType cell_type, bool cooperates,
                      FunctionRef<void(const TileShader&)> write) {
  const Limits& limits = LimitsOf(problem);
  InlineVector<Schedule, 64> schedules;
  for (int i = 0; i < std::ssize(tiles); ++i) {
    const Tile& tile = tiles[i];
    const int errands = CeilDiv(tile.rows * tile.cells, tile.threads) +
                        CeilDiv(tile.columns * tile.cells, tile.threads);
    const Demands demands = {.threads = tile.threads,
                             .shared_bytes = 16 * (tile.rows + tile.columns) * (tile.cells + 1)};
    if (errands > kMaxCellsOfAThread || BrokenLimit(limits, demands) != nullptr) continue;
    const int depth = tile.cells * ElementsInCell(product, cell_type);
    for (const int parts : {1, 2, 3, 4, 6, 8, 16}) {
      constexpr int64_t kMaxWorkspace = 16 << 20;
      if (parts > 1 && (parts * depth > product.k || 4 * parts * PartSize(product) > kMaxWorkspace))
        break;
      schedules.push_back({Estimate(product, tile, depth, parts, limits.cores), i, parts});
    }
  }
  if (schedules.empty()) return Decline("the device's limits");
  const int kept = std::min(schedules.size(), 6);
  std::ranges::partial_sort(schedules, schedules.begin() + kept, {}, &Schedule::cycles);
  const int64_t sizes[] = {product.batches,
                           product.m,
                           product.n,
                           product.k,
                           static_cast<int64_t>(product.a.form),
                           static_cast<int64_t>(product.a.type),
                           product.b.step == 1};
  const uint64_t key =
      XXH3_64bits_withSeed(tiles.data(), tiles.size_bytes(), XXH3_64bits(sizes, sizeof(sizes)));
  const Schedule& schedule = schedules[problem.device<VulkanDevice>().tuning().Choose(key, kept)];

  const Tile& tile = tiles[schedule.tile];
  Shader shader(problem, tile.threads, cooperates);
  write(TileShader(shader, product, tile, cell_type, schedule.parts));
  if (schedule.parts == 1) return product.Finish(problem, {&shader});
  Shader adder(problem, 128);
  AddParts(adder, product, schedule.parts);
  return product.Finish(problem, {&shader, &adder});
}

}  // namespace tiercel::vulkan
