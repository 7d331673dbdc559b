#include <algorithm>
#include <bit>

#include "dnn/vulkan/attention/algorithms.h"
#include "dnn/vulkan/shader/math.h"
#include "dnn/vulkan/shader/teams.h"

// Attention with a running softmax. A team of threads has a few queries of one head, and goes
// through the keys a tile at a time. Its lanes first score a key or two each. Then they divide
// the values' columns among them, and the tile's keys too if there are lanes to spare.

namespace tiercel::vulkan {
namespace {

constexpr int kMaxSums = 64;

struct Layout {
  int teams;
  int lanes;
  int queries;  // Of a team.
  int keys;     // Of a lane, in each tile.
};

class Attention {
 public:
  Attention(Shader& shader, const Layout& layout)
      : s_(shader),
        problem_(shader.problem()),
        op_(problem_.op<AttentionOp>()),
        q_(problem_.input(0)),
        k_(problem_.input(1)),
        v_(problem_.input(2)),
        layout_(layout),
        tile_(layout.lanes * layout.keys),
        key_run_(LongestRun(k_, problem_.inputs()[1].alignment, 8)),
        cell_(std::min(key_run_, 4)),
        value_run_(std::min(LongestRun(v_, problem_.inputs()[2].alignment, 4),
                            LongestRun(problem_.output(), problem_.outputs()[0].alignment, 4))),
        value_packs_(v_.shape[3] / value_run_),
        column_lanes_(std::min<int>(layout.lanes, std::bit_ceil<uint64_t>(value_packs_))),
        own_packs_(CeilDiv(value_packs_, column_lanes_)) {}

  bool Fits() const { return own_packs_ * value_run_ * layout_.queries <= kMaxSums; }

  void Write() {
    const int block = layout_.teams * layout_.queries;
    const int64_t blocks = CeilDiv(q_.shape[1], block);
    const int64_t groups = q_.shape[0] * q_.shape[2] * blocks;
    s_.Launch(groups, 4 * groups * block * k_.shape[1] * (q_.shape[3] + v_.shape[3]));
    const Value sequence = s_.group() / s_.Number(blocks);
    const Value first = (s_.group() - sequence * s_.Number(blocks)) * block;
    batch_ = sequence / q_.shape[2];
    head_ = sequence % q_.shape[2];
    team_ = s_.thread() / layout_.lanes;
    lane_ = s_.thread() % layout_.lanes;
    first_query_ = first + team_ * layout_.queries;
    StageQueries(first, block);
    weights_ = Shared(s_, layout_.teams * tile_, layout_.queries);
    for (int i = 0; i < layout_.queries; ++i) {
      tops_[i] = {s_, -kInfinity};
      totals_[i] = {s_, 0.0};
      for (int j = 0; j < own_packs_ * value_run_; ++j) Sum(i, j) = {s_, 0.0};
    }
    Value end = s_.Number(k_.shape[1]);
    if (op_.causal) end = Min(end, first + block + Lead());
    For(s_, 0, end, tile_, [&](Value start) {
      Weigh(start);
      s_.Barrier();
      AddValues(start, end);
      s_.Barrier();
    });
    Finish();
  }

 private:
  Variable& Sum(int query, int column) { return sums_[column * layout_.queries + query]; }
  // How far a causal query sees past its own number.
  Value Lead() { return s_.Number(k_.shape[1]) - s_.Number(q_.shape[1]); }
  // Positions past the end repeat the last.
  Value Clamp(const Value& position, int64_t size) { return Min(position, s_.Number(size) - 1); }
  Value Along(const TensorDesc& desc, int axis, const Value& position) {
    return desc.shape[axis] == 1 ? 0 : position * s_.Number(desc.strides[axis]);
  }
  Value RowOf(const TensorDesc& desc, const Value& position) {
    return Along(desc, 0, batch_) + Along(desc, 2, head_ / (q_.shape[2] / desc.shape[2])) +
           Along(desc, 1, Clamp(position, desc.shape[1]));
  }

  void StageQueries(const Value& first, int block) {
    const int64_t cells = q_.shape[3] / cell_;
    queries_ = Shared(s_, block * cells, cell_);
    For(s_, s_.thread(), block * cells, s_.threads(), [&](Value index) {
      const Value row = RowOf(q_, first + index / cells);
      Pack values;
      for (int i = 0; i < cell_; ++i) {
        values.push_back(s_.Input(0).Load(row + Along(q_, 3, index % cells * cell_ + i))[0]);
      }
      queries_.Store(index, values);
    });
    s_.Barrier();
  }

  // The products of each query with each of this lane's keys.
  void Multiply(const Value& first_key, Variable (&products)[2][4]) {
    const int64_t runs = k_.shape[3] / key_run_;
    const int unrolled = runs % 4 == 0 ? 4 : 1;
    Pack rows;
    for (int j = 0; j < layout_.keys; ++j) {
      rows.push_back(RowOf(k_, first_key + j * layout_.lanes));
      for (int i = 0; i < layout_.queries; ++i) products[j][i] = {s_, 0.0};
    }
    For(s_, 0, runs, unrolled, [&](Value first_run) {
      for (int u = 0; u < unrolled; ++u) {
        const Value depth = (first_run + u) * key_run_;
        Pack keys[2];
        for (int j = 0; j < layout_.keys; ++j)
          keys[j] = s_.Input(1).Load(rows[j] + Along(k_, 3, depth), key_run_);
        for (int i = 0; i < layout_.queries; ++i) {
          const Value cell = (team_ * layout_.queries + i) * (q_.shape[3] / cell_) + depth / cell_;
          for (int part = 0; part < key_run_ / cell_; ++part) {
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

  Value Score(const Value& product, const Value& query, const Value& key) {
    Value score = product * double{op_.scale};
    if (problem_.input_count() > 3) {
      const TensorDesc& mask = problem_.input(3);
      score = score + s_.Input(3).Load(Along(mask, 0, batch_) + Along(mask, 1, head_) +
                                       Along(mask, 2, Clamp(query, q_.shape[1])) +
                                       Along(mask, 3, Clamp(key, k_.shape[1])))[0];
    }
    Value seen = key < s_.Number(k_.shape[1]);
    if (op_.causal) seen = seen & (key <= query + Lead());
    return Select(seen, score, -kInfinity);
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
            Score(products[j][i], first_query_ + i, start + lane_ + j * layout_.lanes));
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

  void AddValues(const Value& start, const Value& end) {
    const int ways = layout_.lanes / column_lanes_;
    const int unrolled = std::min(own_packs_ == 1 ? 8 : 2, tile_ / ways);
    For(s_, lane_ / column_lanes_, Min(end - start, tile_), ways * unrolled, [&](Value first) {
      for (int u = 0; u < unrolled; ++u) {
        const Value key = first + u * ways;
        const Pack weights = weights_.Load(team_ * tile_ + key, Type::kFloat);
        const Value row = RowOf(v_, start + key);
        for (int p = 0; p < own_packs_; ++p) {
          const Value column = Min(OwnPack(p), value_packs_ - 1) * value_run_;
          const Pack values = s_.Input(2).Load(row + Along(v_, 3, column), value_run_);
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
        If((query < s_.Number(q_.shape[1])) & (lane_ < column_lanes_) & (OwnPack(p) < value_packs_),
           [&] {
             s_.Output().Store(RowOf(problem_.output(), query) + OwnPack(p) * value_run_, sums);
           });
      }
    }
  }

  Shader& s_;
  const Problem& problem_;
  const AttentionOp& op_;
  const TensorDesc& q_;
  const TensorDesc& k_;
  const TensorDesc& v_;
  Layout layout_;
  int tile_;
  int key_run_;
  int cell_;  // Elements in a cell of `queries_`.
  int value_run_;
  int64_t value_packs_;
  int column_lanes_;
  int64_t own_packs_;

  Value batch_;
  Value head_;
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

Prepared PrepareAttention(Problem& problem) {
  constexpr Layout kMany = {4, 32, 4, 2};
  constexpr Layout kOne = {1, 128, 1, 1};
  Prepared prepared = Decline("heads of this size");
  for (const Layout& layout : {kMany, kOne}) {
    if (layout.queries > problem.input(0).shape[1]) continue;
    Shader shader(problem, layout.teams * layout.lanes, true);
    Attention attention(shader, layout);
    if (!attention.Fits()) continue;
    attention.Write();
    prepared = MakeKernel({&shader});
    if (prepared.declined == nullptr) break;
  }
  return prepared;
}

}  // namespace tiercel::vulkan
