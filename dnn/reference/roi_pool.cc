#include <algorithm>
#include <cmath>

#include "dnn/core/backend.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// Bounds the time that an absurd box can take.
constexpr float kMaxSamples = 1 << 13;

// One cell of a box along one axis. Floats, since rounding decides which pixels count.
struct Side {
  float Edge(int64_t cell) const { return static_cast<float>(cell) * cell_size; }

  float start;
  float cell_size;
  int64_t pixels;
  int64_t stride;
};

// The two pixels around a sample, as offsets.
struct Taps {
  Taps(const Side& side, int64_t cell, int sample, int samples) {
    const float at =
        side.start + side.Edge(cell) +
        (static_cast<float>(sample) + 0.5f) * side.cell_size / static_cast<float>(samples);
    if (!(at >= -1 && at <= static_cast<float>(side.pixels))) return;
    const double inside = std::clamp<double>(at, 0, static_cast<double>(side.pixels - 1));
    const auto low = static_cast<int64_t>(inside);
    offsets[0] = low * side.stride;
    offsets[1] = std::min(low + 1, side.pixels - 1) * side.stride;
    weights[1] = inside - static_cast<double>(low);
    weights[0] = 1 - weights[1];
  }

  int64_t offsets[2] = {};
  double weights[2] = {};
};

// Combines weighted pixels of one image, for all channels at once.
class Cell {
 public:
  Cell(const Tensor& x, int64_t image, bool sums, void* workspace)
      : x_(x),
        first_(image * x.strides[0]),
        sums_(sums),
        values_(static_cast<double*>(workspace), x.shape[3]) {
    std::ranges::fill(values_, 0);
  }

  void Add(int64_t offset, double weight) {
    offset += first_;
    for (double& value : values_) {
      const double term = weight == 0 ? 0 : weight * x_.Real(offset);
      value = sums_ ? value + term : empty_ ? term : std::max(value, term);
      offset += x_.strides[3];
    }
    empty_ = false;
  }
  std::span<const double> values() const { return values_; }

 private:
  const Tensor& x_;
  int64_t first_;
  bool sums_;
  std::span<double> values_;
  bool empty_ = true;
};

void AddPixels(const Side (&sides)[2], const Dims& index, Cell& cell) {
  int64_t begin[2];
  int64_t end[2];
  for (int i = 0; i < 2; ++i) {
    const auto clamped = [&](float edge) {
      return static_cast<int64_t>(
          std::fmin(std::fmax(sides[i].start + edge, 0), static_cast<double>(sides[i].pixels)));
    };
    begin[i] = clamped(std::floor(sides[i].Edge(index[i + 1])));
    end[i] = clamped(std::ceil(sides[i].Edge(index[i + 1] + 1)));
  }
  for (int64_t row = begin[0]; row < end[0] && !Interrupted(end[1] - begin[1]); ++row) {
    for (int64_t column = begin[1]; column < end[1]; ++column) {
      cell.Add(row * sides[0].stride + column * sides[1].stride, 1);
    }
  }
}

Status AddSamples(const RoiPoolOp& op, const Side (&sides)[2], const Dims& index, Cell& cell) {
  int samples[2];
  for (int i = 0; i < 2; ++i) {
    const float count = op.samples > 0 ? static_cast<float>(op.samples) : sides[i].cell_size;
    if (!(count <= kMaxSamples)) {
      return Error(StatusCode::kInvalidArgument,
                   "expected at most %g samples along a cell of a box, found %g", kMaxSamples,
                   count);
    }
    samples[i] = sides[i].pixels > 0 ? static_cast<int>(std::ceil(std::max(count, 0.0f))) : 0;
  }
  const double share =
      op.kind == RoiKind::kAverage ? 1.0 / std::max(samples[0] * samples[1], 1) : 1;
  for (int i = 0; i < samples[0] && !Interrupted(samples[1]); ++i) {
    const Taps rows(sides[0], index[1], i, samples[0]);
    for (int j = 0; j < samples[1]; ++j) {
      const Taps columns(sides[1], index[2], j, samples[1]);
      for (int k = 0; k < 4; ++k) {
        cell.Add(rows.offsets[k / 2] + columns.offsets[k % 2],
                 rows.weights[k / 2] * columns.weights[k % 2] * share);
      }
    }
  }
  return {};
}

}  // namespace

size_t WorkspaceBytes(const RoiPoolOp& /*op*/, const Call& call) {
  return call.inputs[0].shape[3] * sizeof(double);
}

Status Compute(const RoiPoolOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  int64_t next = 0;
  for (const Dims& index : Indices(Part(y.shape, 0, 3))) {
    const int64_t image = call.inputs[2].Load(call.inputs[2].Offset({index[0]})).integer;
    if (image < 0 || image >= x.shape[0]) return IndexOutOfRange(image, x.shape[0]);
    const auto box = [&](int64_t i) {
      return static_cast<float>(call.inputs[1].Real(call.inputs[1].Offset({index[0], i})));
    };
    const Side sides[] = {
        {box(1), box(3) / static_cast<float>(op.height), x.shape[1], x.strides[1]},
        {box(0), box(2) / static_cast<float>(op.width), x.shape[2], x.strides[2]}};
    Cell cell(x, image, op.kind == RoiKind::kAverage, call.workspace);
    if (op.kind == RoiKind::kMaxPixel) {
      AddPixels(sides, index, cell);
    } else {
      TIERCEL_TRY(AddSamples(op, sides, index, cell));
    }
    for (const double value : cell.values()) y.Store(next++, {value});
  }
  return {};
}

}  // namespace tiercel::reference
