#include "dnn/vulkan/attention/running_softmax.h"

#include <algorithm>
#include <bit>

#include "dnn/vulkan/shader/math.h"
#include "dnn/vulkan/shader/teams.h"

namespace tiercel::vulkan {
namespace {

constexpr int kMaxSums = 64;
constexpr AttentionLayout kManyQueries = {4, 32, 4, 2};
constexpr AttentionLayout kOneQuery = {1, 128, 1, 1};

class Attention {
 public:
  Attention(Shader& shader, const AttentionLayout& layout, AttentionSource& source)
      : s_(shader),
        source_(source),
        q_(source.q),
        k_(source.k),
        v_(source.v),
        layout_(layout),
        tile_(layout.lanes * layout.keys),
        cell_(std::min(k_.run, 4)),
        value_run_(std::min(v_.run, LongestRun(shader.problem().output(),
                                               shader.problem().outputs()[0].alignment, 4))),
        value_packs_(v_.size / value_run_),
        column_lanes_(std::min<int>(layout.lanes, std::bit_ceil<uint64_t>(value_packs_))),
        own_packs_(CeilDiv(value_packs_, column_lanes_)) {}

  bool Fits() const { return own_packs_ * value_run_ * layout_.queries <= kMaxSums; }

  void Write() {
    team_ = s_.thread() / layout_.lanes;
    lane_ = s_.thread() % layout_.lanes;
    first_query_ = team_ * layout_.queries;
    StageQueries();
    weights_ = Shared(s_, layout_.teams * tile_, layout_.queries);
    for (int i = 0; i < layout_.queries; ++i) {
      tops_[i] = {s_, -kInfinity};
      totals_[i] = {s_, 0.0};
      for (int j = 0; j < own_packs_ * value_run_; ++j) Sum(i, j) = {s_, 0.0};
    }
    For(s_, source_.begin, source_.end, tile_, [&](Value start) {
      Weigh(start);
      s_.Barrier();
      AddValues(start);
      s_.Barrier();
    });
    Finish();
  }

 private:
  Variable& Sum(int query, int column) { return sums_[column * layout_.queries + query]; }
  Value Along(const HeadRows& rows, const Value& element) { return element * s_.Number(rows.step); }

  void StageQueries() {
    const int block = layout_.queries_in_group();
    const int64_t cells = q_.size / cell_;
    queries_ = Shared(s_, block * cells, cell_);
    For(s_, s_.thread(), block * cells, s_.threads(), [&](Value index) {
      const Value row = source_.QueryRow(index / cells);
      Pack values;
      for (int i = 0; i < cell_; ++i) {
        values.push_back(q_.tensor.Load(row + Along(q_, index % cells * cell_ + i))[0]);
      }
      queries_.Store(index, values);
    });
    s_.Barrier();
  }

  // The products of each query with each of this lane's keys.
  void Multiply(const Value& first_key, Variable (&products)[2][4]) {
    const int64_t runs = k_.size / k_.run;
    const int unrolled = runs % 4 == 0 ? 4 : 1;
    Pack rows;
    for (int j = 0; j < layout_.keys; ++j) {
      rows.push_back(source_.KeyRow(first_key + j * layout_.lanes));
      for (int i = 0; i < layout_.queries; ++i) products[j][i] = {s_, 0.0};
    }
    For(s_, 0, runs, unrolled, [&](Value first_run) {
      for (int u = 0; u < unrolled; ++u) {
        const Value depth = (first_run + u) * k_.run;
        Pack keys[2];
        for (int j = 0; j < layout_.keys; ++j)
          keys[j] = k_.tensor.Load(rows[j] + Along(k_, depth), k_.run);
        for (int i = 0; i < layout_.queries; ++i) {
          const Value cell = (team_ * layout_.queries + i) * (q_.size / cell_) + depth / cell_;
          for (int part = 0; part < k_.run / cell_; ++part) {
            const Pack query = queries_.Load(cell + part, Type::kFloat);
            for (int j = 0; j < layout_.keys; ++j) {
              Value sum = products[j][i];
              for (int d = 0; d < cell_; ++d) sum = Fma(query[d], keys[j][part * cell_ + d], sum);
              products[j][i].Set(sum);
            }
          }
        }
      }
    });
  }

  // Leaves the tile's weights in shared memory, and rescales what came before to match.
  void Weigh(const Value& start) {
    Variable products[2][4];
    Multiply(start + lane_, products);
    Pack scores[2];
    Pack tops;
    for (int i = 0; i < layout_.queries; ++i) tops.push_back(tops_[i]);
    for (int j = 0; j < layout_.keys; ++j) {
      for (int i = 0; i < layout_.queries; ++i) {
        scores[j].push_back(
            source_.Score(products[j][i], first_query_ + i, start + lane_ + j * layout_.lanes));
      }
      tops = kMaxEach(tops, scores[j]);
    }
    tops = s_.Fold(tops, 1, layout_.lanes, kMaxEach);
    for (int i = 0; i < layout_.queries; ++i) {
      const Value shift = Select(Equal(tops[i], -kInfinity), 0.0, tops[i]);
      const Value fade = Exp(tops_[i] - shift);
      tops_[i].Set(tops[i]);
      Value total = totals_[i] * fade;
      for (int j = 0; j < layout_.keys; ++j) {
        scores[j][i] = Exp(scores[j][i] - shift);
        total = total + scores[j][i];
      }
      totals_[i].Set(total);
      for (int j = 0; j < own_packs_ * value_run_; ++j) Sum(i, j).Set(Sum(i, j) * fade);
    }
    for (int j = 0; j < layout_.keys; ++j) {
      weights_.Store(team_ * tile_ + lane_ + j * layout_.lanes, scores[j]);
    }
  }

  Value OwnPack(int number) { return lane_ % column_lanes_ + number * column_lanes_; }

  void AddValues(const Value& start) {
    const int ways = layout_.lanes / column_lanes_;
    const int unrolled = std::min(own_packs_ == 1 ? 8 : 2, tile_ / ways);
    For(s_, lane_ / column_lanes_, Min(source_.end - start, tile_), ways * unrolled,
        [&](Value first) {
          for (int u = 0; u < unrolled; ++u) {
            const Value key = first + u * ways;
            const Pack weights = weights_.Load(team_ * tile_ + key, Type::kFloat);
            const Value row = source_.ValueRow(start + key);
            for (int p = 0; p < own_packs_; ++p) {
              const Value column = Min(OwnPack(p), value_packs_ - 1) * value_run_;
              const Pack values = v_.tensor.Load(row + Along(v_, column), value_run_);
              for (int c = 0; c < value_run_; ++c) {
                for (int i = 0; i < layout_.queries; ++i) {
                  const Variable& sum = Sum(i, p * value_run_ + c);
                  sum.Set(Fma(weights[i], values[c], sum));
                }
              }
            }
          }
        });
  }

  void Finish() {
    Pack totals;
    for (int i = 0; i < layout_.queries; ++i) totals.push_back(totals_[i]);
    totals = s_.Fold(totals, 1, layout_.lanes, kAddEach);
    for (int i = 0; i < layout_.queries; ++i) {
      const Value query = first_query_ + i;
      for (int p = 0; p < own_packs_; ++p) {
        Pack sums;
        for (int c = 0; c < value_run_; ++c) sums.push_back(Sum(i, p * value_run_ + c));
        sums = s_.Fold(sums, column_lanes_, layout_.lanes, kAddEach);
        for (Value& sum : sums) sum = Select(Equal(totals[i], 0.0), 0.0, sum / totals[i]);
        If(source_.Exists(query) & (lane_ < column_lanes_) & (OwnPack(p) < value_packs_),
           [&] { s_.Output().Store(source_.OutputRow(query) + OwnPack(p) * value_run_, sums); });
      }
    }
  }

  Shader& s_;
  AttentionSource& source_;
  const HeadRows& q_;
  const HeadRows& k_;
  const HeadRows& v_;
  AttentionLayout layout_;
  int tile_;
  int cell_;  // Elements in a cell of `queries_`.
  int value_run_;
  int64_t value_packs_;
  int column_lanes_;
  int64_t own_packs_;

  Value team_;
  Value lane_;
  Value first_query_;
  Shared queries_;
  Shared weights_;
  Variable tops_[4];
  Variable totals_[4];  // Of this lane's keys.
  Variable sums_[kMaxSums];
};

}  // namespace

Prepared WithBestLayout(Problem& problem, int64_t queries,
                        FunctionRef<Prepared(Shader&, const AttentionLayout&)> prepare) {
  const auto attempt = [&](const AttentionLayout& layout) {
    Shader shader(problem, layout.threads(), true);
    return prepare(shader, layout);
  };
  if (queries >= kManyQueries.queries) {
    if (Prepared prepared = attempt(kManyQueries); prepared.declined == nullptr) return prepared;
  }
  return attempt(kOneQuery);
}

HeadRows HeadRows::Input(Shader& shader, int index) {
  const Operand& operand = shader.problem().inputs()[index];
  return {shader.Input(index), operand.desc.shape.back(), operand.desc.strides.back(),
          LongestRun(operand.desc, operand.alignment, 8)};
}

bool WriteAttention(Shader& shader, const AttentionLayout& layout, AttentionSource& source) {
  Attention attention(shader, layout, source);
  if (attention.Fits()) attention.Write();
  return attention.Fits();
}

}  // namespace tiercel::vulkan
