#include <algorithm>
#include <bit>
#include <cmath>

#include "dnn/core/allocator.h"
#include "dnn/reference/kernels.h"

// The kernels that sort and search.

namespace tiercel::reference {
namespace {

// Orders as the values do, with NaN on top.
uint64_t SortKey(const Tensor& x, int64_t offset) {
  constexpr uint64_t kTopBit = uint64_t{1} << 63;
  if (x.type != DType::kFloat32 && !IsFloat(x.type)) {
    return static_cast<uint64_t>(x.Load(offset).integer) ^ (x.type == DType::kUint64 ? 0 : kTopBit);
  }
  const double value = x.Real(offset) + 0.0;  // The sum makes the two zeros one.
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<uint64_t>(value);
  return value < 0 ? ~bits : bits | kTopBit;
}

struct Ranked {
  bool operator<(const Ranked& other) const {
    return key != other.key ? key < other.key : position < other.position;
  }

  uint64_t key;
  int64_t position;
};

// std::partial_sort, but an interrupt ends it.
void SortFirst(std::span<Ranked> items, int64_t count) {
  const auto rest = items.rbegin();  // A heap with the least on top, which grows from the back.
  const auto later = [](const Ranked& a, const Ranked& b) { return b < a; };
  std::make_heap(rest, items.rend(), later);
  for (int64_t i = 0; i < count && !Interrupted(1); ++i)
    std::pop_heap(rest, items.rend() - i, later);
}

// Floats, since a box exactly on the overlap limit is so in the model's own arithmetic.
struct Box {
  Box(const Tensor& boxes, int64_t batch, int64_t index) {
    for (int i = 0; i < 2; ++i) {
      const auto a = static_cast<float>(boxes.Real(boxes.Offset({batch, index, i})));
      const auto b = static_cast<float>(boxes.Real(boxes.Offset({batch, index, i + 2})));
      low[i] = std::min(a, b);
      high[i] = std::max(a, b);
    }
  }

  float Area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  bool Overlaps(const Box& other, float limit) const {
    const auto shared = [&](int i) {
      return std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0f);
    };
    const float intersection = shared(0) * shared(1);
    return intersection > 0 && intersection / (Area() + other.Area() - intersection) > limit;
  }

  float low[2];
  float high[2];
};

}  // namespace

size_t WorkspaceBytes(const TopKOp& op, const Call& call) {
  return SaturatedSize(call.inputs[0].shape[op.axis] * sizeof(Ranked));
}

Status Compute(const TopKOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& values = call.outputs[0];
  const std::span<Ranked> line(static_cast<Ranked*>(call.workspace), x.shape[op.axis]);
  const int64_t k = values.shape[op.axis];
  const int64_t stride = x.strides[op.axis];
  for (const Dims& index : Indices(With(x.shape, op.axis, 1))) {
    if (Interrupted(std::ssize(line))) break;
    const int64_t first = x.Offset(index);
    for (int64_t i = 0; i < std::ssize(line); ++i) {
      const uint64_t key = SortKey(x, first + i * stride);
      line[i] = {op.smallest ? key : ~key, i};
    }
    SortFirst(line, k);
    for (int64_t i = 0, at = values.Offset(index); i < k; ++i, at += values.strides[op.axis]) {
      values.Store(at, x.Load(first + line[i].position * stride));
      call.outputs[1].Store(at, {.integer = line[i].position});
    }
  }
  return {};
}

Status Compute(const LookupOp& /*op*/, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& keys = call.inputs[1];
  const int64_t count = keys.shape[0];
  int64_t next = 0;
  for (const Dims& index : Indices(x.shape)) {
    const uint64_t wanted = SortKey(x, x.Offset(index));
    int64_t low = 0;
    for (int64_t high = count; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (SortKey(keys, middle * keys.strides[0]) < wanted) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    const bool found = low < count && SortKey(keys, low * keys.strides[0]) == wanted;
    call.outputs[0].Store(next++, {.integer = found ? low : count});
  }
  return {};
}

size_t WorkspaceBytes(const NmsOp& /*op*/, const Call& call) {
  return SaturatedSize(call.inputs[0].shape[1] * (sizeof(Ranked) + sizeof(Box)));
}

Status Compute(const NmsOp& /*op*/, const Call& call) {
  const Tensor& scores = call.inputs[1];
  const auto overlap_limit = static_cast<float>(call.inputs[2].Real(0));
  const double score_floor = call.inputs[3].Real(0);
  const int64_t count_limit = call.inputs[4].host_values[0];
  auto* const candidates = static_cast<Ranked*>(call.workspace);
  auto* const kept = reinterpret_cast<Box*>(candidates + scores.shape[2]);
  auto* const rows = static_cast<int64_t*>(call.outputs[0].data);
  std::fill_n(rows, call.outputs[0].elements(), 0);
  int64_t total = 0;
  for (const Dims& group : Indices(Part(scores.shape, 0, 2))) {
    if (Interrupted(scores.shape[2])) break;
    Ranked* end = candidates;
    for (int64_t i = 0; i < scores.shape[2]; ++i) {
      const int64_t at = scores.Offset(group) + i * scores.strides[2];
      if (!(scores.Real(at) <= score_floor)) *end++ = {~SortKey(scores, at), i};
    }
    SortFirst({candidates, end}, end - candidates);
    int64_t count = 0;
    for (const Ranked* next = candidates;
         next < end && count < count_limit && !Interrupted(1 + count); ++next) {
      const Box box(call.inputs[0], group[0], next->position);
      const auto hides = [&](const Box& better) { return better.Overlaps(box, overlap_limit); };
      if (std::any_of(kept, kept + count, hides)) continue;
      kept[count++] = box;
      std::ranges::copy(Dims{group[0], group[1], next->position}, rows + 3 * total++);
    }
  }
  call.outputs[1].Store(0, {.integer = total});
  return {};
}

}  // namespace tiercel::reference
