#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string>

#include "dnn/core/allocator.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::check {
namespace {

constexpr int64_t kPageSize = 64;
constexpr double kUnusedIndex = 1 << 30;

struct Heads {
  int64_t queries;
  int64_t keys;
  int64_t size;
};

struct Batch {
  int64_t tokens() const { return std::accumulate(rows.begin(), rows.end(), padding); }

  std::vector<int64_t> rows;
  std::vector<int64_t> lengths = {};
  int64_t padding = 0;
};

Spec Indices(const Dims& shape, std::vector<double> values) {
  return Typed(DType::kInt32, shape).Values(std::move(values));
}

Spec Offsets(const Batch& batch) {
  std::vector<double> offsets = {0};
  for (const int64_t rows : batch.rows) offsets.push_back(offsets.back() + rows);
  return Indices({std::ssize(offsets)}, offsets);
}

// As a slice of one product that makes queries, keys and values.
Spec Rows(const Batch& batch, int64_t heads, int64_t size) {
  return Floats({batch.tokens(), heads, size}).Within({batch.tokens(), 3 * heads, size});
}

std::string Describe(const Batch& batch, const Heads& heads, const Scoring& scoring = {}) {
  return std::string("rows ") + DimsText(batch.rows).c_str() + " of " +
         DimsText(batch.lengths).c_str() + ", heads " +
         DimsText(Dims{heads.queries, heads.keys, heads.size}).c_str() + ", window " +
         std::to_string(scoring.window) + (scoring.soft_cap != 0 ? ", capped" : "");
}

// The pages are shuffled, and every slot that holds no token is NaN.
struct Pool {
  Pool(const Batch& batch, const Heads& heads) {
    const int64_t count = std::ssize(batch.rows);
    const int64_t width = CeilDiv(std::ranges::max(batch.lengths), kPageSize) + 1;
    int64_t used = 1;
    for (const int64_t length : batch.lengths) used += CeilDiv(length, kPageSize);
    std::mt19937 random(used);
    std::vector<int64_t> free(used);
    std::iota(free.begin(), free.end(), 0);
    std::ranges::shuffle(free, random);
    const int64_t part = kPageSize * heads.size;
    std::vector<double> elements(used * heads.keys * 2 * part, NAN);
    std::vector<double> entries(count * width, kUnusedIndex);
    for (int64_t s = 0; s < count; ++s) {
      for (int64_t token = 0; batch.rows[s] != 0 && token < batch.lengths[s]; ++token) {
        const int64_t slot = token % kPageSize;
        if (slot == 0) {
          entries[s * width + token / kPageSize] = static_cast<double>(free.back());
          free.pop_back();
        }
        const auto page = static_cast<int64_t>(entries[s * width + token / kPageSize]);
        for (int64_t i = 0; i < heads.keys * heads.size; ++i) {
          double* keys = &elements[(page * heads.keys + i / heads.size) * 2 * part];
          keys[i % heads.size * kPageSize + slot] = std::ldexp(random() % 257, -7) - 1;
          keys[part + slot * heads.size + i % heads.size] = std::ldexp(random() % 257, -7) - 1;
        }
      }
    }
    pages = Typed(DType::kFloat16, {used, heads.keys, 2, kPageSize, heads.size}).Values(elements);
    lengths = Indices({count}, {batch.lengths.begin(), batch.lengths.end()});
    table = Indices({count, width}, entries);
  }

  Spec pages;
  Spec lengths;
  Spec table;
};

Case Paged(Precision precision, const Batch& batch, const Heads& heads, const Scoring& scoring) {
  const Pool pool(batch, heads);
  return {Describe(batch, heads, scoring),
          precision,
          PagedAttentionOp{scoring},
          {Rows(batch, heads.queries, heads.size), pool.pages, Offsets(batch), pool.lengths,
           pool.table}};
}

Case Append(Precision precision, const Batch& batch, const Heads& heads) {
  const Pool pool(batch, heads);
  return {Describe(batch, heads),
          precision,
          AppendPagesOp{},
          {pool.pages, Floats({batch.tokens(), heads.keys, heads.size}),
           Rows(batch, heads.keys, heads.size), Offsets(batch), pool.lengths, pool.table}};
}

Case Packed(Precision precision, const Batch& batch, const Heads& heads,
            const PackedAttentionOp& op) {
  const Spec keys = Rows(batch, heads.keys, heads.size);
  return {Describe(batch, heads, op.scoring) + (op.causal ? ", causal" : ""),
          precision,
          op,
          {Rows(batch, heads.queries, heads.size), keys, keys, Offsets(batch)}};
}

// Enough for a search among them to take several rounds. Some have no rows.
Batch Crowd(int64_t sequences) {
  Batch batch = {.rows = {}, .padding = 1};
  for (int64_t s = 0; s < sequences; ++s) {
    batch.rows.push_back(s * 7 % 11 / 4);
    batch.lengths.push_back(2 + s * 13 % 70);
  }
  return batch;
}

// With that element of the input, counted from the last input, replaced.
Case Spoiled(Case one, size_t from_end, size_t element, double value) {
  std::vector<Spec>& inputs = one.steps[0].inputs;
  inputs[inputs.size() - from_end].values[element] = value;
  one.name += ", with index " + std::to_string(element) + " of input -" + std::to_string(from_end) +
              " at " + std::to_string(value);
  return one;
}

}  // namespace

Cases SequenceCases(Precision precision) {
  const Batch mixed = {{1, 0, 70, 3}, {300, 9, 130, 3}, 2};
  Cases cases = {
      Paged(precision, {{1}, {1}}, {1, 1, 16}, {0.25}),
      Paged(precision, {{1}, {1100}}, {9, 3, 64}, {0.125}),
      Paged(precision, {{1, 1, 0, 1}, {64, 257, 0, 256}, 1}, {4, 1, 128}, {0.1f}),
      Paged(precision, {{5, 2}, {258, 600}}, {2, 2, 48}, {0.3f, 100, 2}),
      Paged(precision, {{16}, {270}}, {7, 1, 32}, {0.2f, 3}),
      Paged(precision, mixed, {6, 2, 32}, {0.2f}),
      Paged(precision, {{150}, {340}}, {1, 1, 80}, {0.2f, 70, 1.5}),
      Paged(precision, {{20}, {70}}, {2, 1, 256}, {0.06f, 1}),
      Paged(precision, Crowd(40), {2, 1, 16}, {0.25}),
      Paged(precision, mixed, {3, 1, 64}, {0.125, 90}),
      Append(precision, Crowd(40), {1, 1, 16}),
      Append(precision, {{1}, {65}}, {1, 1, 16}),
      Append(precision, mixed, {3, 3, 24}),
      Packed(precision, {{1}}, {1, 1, 8}, {{0.3f}}),
      Packed(precision, {{5, 0, 70, 1, 129}, {}, 3}, {2, 2, 64}, {{0.125}}),
      Packed(precision, Crowd(1100), {1, 1, 8}, {{0.3f}}),
      Packed(precision, {{40, 9}}, {3, 3, 32}, {{0.2f, 7}}),
      Packed(precision, {{150, 17}, {}, 70}, {4, 2, 24}, {{0.2f, 50, 2}, true}),
      Packed(precision, {{70, 3}}, {2, 1, 128}, {{0.1f}, true}),
      Paged(precision, {{2}, {4200}, 1}, {11, 1, 32}, {0.2f}),
      Paged(precision, {{20}, {600}}, {4, 1, 64}, {0.125}),
      Append(precision, {{20, 1}, {70, 9}}, {2, 2, 6}),
  };
  const Batch small = {{2, 1}, {3, 65}};
  for (const Case& one :
       {Paged(precision, small, {2, 1, 16}, {0.25}), Append(precision, small, {2, 1, 16})}) {
    cases.push_back(Spoiled(one, 1, 4, 4));    // A page past the last.
    cases.push_back(Spoiled(one, 1, 0, -1));   // A negative one.
    cases.push_back(Spoiled(one, 2, 1, 193));  // More tokens than the table has room for.
    cases.push_back(Spoiled(one, 2, 0, 1));    // Fewer tokens than rows.
    cases.push_back(Spoiled(one, 3, 2, 4));    // Rows past the last.
    cases.push_back(Spoiled(one, 3, 0, 1));
  }
  const Case packed = Packed(precision, {{2, 3}}, {1, 1, 16}, {{0.25}});
  cases.push_back(Spoiled(packed, 1, 2, 1));  // Offsets that fall.
  cases.push_back(Spoiled(packed, 1, 1, -7));
  return cases;
}

}  // namespace tiercel::check
