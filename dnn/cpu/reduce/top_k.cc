// TopK on keys that order every type alike. It gathers candidates, and whenever they fill their
// buffer keeps the best k, whose worst turns most later elements away in one comparison.

#include <algorithm>
#include <cstring>

#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/float_order.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/number_types.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {
namespace {

// The best has the least key. Positions break ties.
struct Ranked {
  uint64_t key;
  int64_t position;
};

struct Line {
  const void* first;
  int64_t length;
  int64_t stride;
  uint64_t flip;  // Turns an element's order into its key.
};

// Up to this k, inserting each candidate in its place is quicker than sorting them in batches.
constexpr int64_t kMostInserted = 16;
// For k = 1, vectors run across lines that are shorter than this, a block of lines at a time.
constexpr int64_t kShortestLine = 32;
constexpr int64_t kLinesAtOnce = 256;
constexpr int64_t kPiece = 1 << 16;

// A stable radix sort by the bytes in which keys differ. Gives whichever array holds the result.
Ranked* Sort(Ranked* items, Ranked* spare, int64_t count) {
  uint64_t differing = 0;
  for (int64_t i = 0; i < count; ++i) differing |= items[i].key ^ items[0].key;
  for (int shift = 0; shift < 64 && !Interrupted(count); shift += 8) {
    if ((differing >> shift & 0xff) == 0) continue;
    uint32_t places[256] = {};
    for (int64_t i = 0; i < count; ++i) ++places[items[i].key >> shift & 0xff];
    uint32_t before = 0;
    for (uint32_t& place : places) before += std::exchange(place, before);
    for (int64_t i = 0; i < count; ++i) spare[places[items[i].key >> shift & 0xff]++] = items[i];
    std::swap(items, spare);
  }
  return items;
}

// The best k so far, and the candidates since they were last sorted.
class Selection {
 public:
  // Of each of the two halves of the buffer.
  static int64_t Capacity(int64_t k, int64_t length) {
    return std::min(length, k <= kMostInserted ? k + 1 : std::max<int64_t>(2 * k, 256));
  }

  Selection(int64_t k, int64_t capacity, Ranked* buffer)
      : k_(k), capacity_(capacity), items_(buffer), spare_(buffer + capacity) {}

  // Gives the largest key that is still worth offering.
  [[gnu::noinline]] uint64_t Offer(Ranked item) {
    int64_t place = count_++;
    if (k_ <= kMostInserted) {
      for (; place > 0 && items_[place - 1].key > item.key; --place)
        items_[place] = items_[place - 1];
      items_[place] = item;
      if (count_ >= k_) KeepBest();
    } else {
      items_[place] = item;
      if (count_ == capacity_) Best();
    }
    return bound_;
  }

  // In order, once k or more have been offered.
  const Ranked* Best() {
    if (k_ > kMostInserted && count_ != sorted_) {
      if (Sort(items_, spare_, count_) != items_) std::swap(items_, spare_);
      KeepBest();
    }
    return items_;
  }

 private:
  void KeepBest() {
    sorted_ = count_ = k_;
    // A later element with the worst one's key comes after it.
    bound_ = std::max<uint64_t>(items_[k_ - 1].key, 1) - 1;
  }

  int64_t k_;
  int64_t capacity_;
  Ranked* items_;
  Ranked* spare_;
  int64_t count_ = 0;
  int64_t sorted_ = 0;
  uint64_t bound_ = UINT64_MAX;
};

struct TopKLoops {
  void (*offer)(Line line, Selection& selection);
  // The position of the best element.
  int64_t (*best)(Line line);
  // Of the first element that equals `value`; or the length.
  int64_t (*find)(Line line, const void* value);
};

template <class T>
constexpr TopKLoops kLoopsOf = {
    [](Line line, Selection& selection) {
      uint64_t bound = UINT64_MAX;
      for (int64_t i = 0; i < line.length; ++i) {
        const uint64_t key =
            OrderOf(static_cast<const T*>(line.first)[i * line.stride]) ^ line.flip;
        if (key <= bound) bound = selection.Offer({key, i});
        if (i % kPiece == kPiece - 1 && Interrupted()) return;
      }
    },
    [](Line line) {
      Ranked best = {UINT64_MAX, 0};
      for (int64_t i = 0; i < line.length; ++i) {
        const uint64_t key =
            OrderOf(static_cast<const T*>(line.first)[i * line.stride]) ^ line.flip;
        // A branch here would be a guess on short lines.
        best.position += (i - best.position) & -int64_t{key < best.key};
        best.key = std::min(best.key, key);
      }
      return best.position;
    },
    [](Line line, const void* value) -> int64_t {
      const T* x = static_cast<const T*>(line.first);
      T wanted;
      std::memcpy(&wanted, value, sizeof(T));
      // -O2 vectorises a count over a fixed run, but not a search.
      constexpr int64_t kRun = 32;
      int64_t first = 0;
      for (; sizeof(T) == 4 && first + kRun <= line.length; first += kRun) {
        int matches = 0;
        for (int64_t i = 0; i < kRun; ++i) matches += x[first + i] == wanted;
        if (matches != 0) break;
      }
      return std::find(x + first, x + line.length, wanted) - x;
    }};

class TopKKernel final : public CpuKernel {
 public:
  TopKKernel(const CpuDevice& device, const TopKOp& op, const TensorDesc& x, const Dims& y)
      : loops_(WithNumberType(x.type, []<class T>(T) { return kLoopsOf<T>; })),
        extreme_(
            device.simd().typed->fold(op.smallest ? ReduceKind::kMin : ReduceKind::kMax, x.type)),
        equal_(device.simd().typed->instruction(Opcode::kEqual, x.type)),
        type_(x.type),
        width_(static_cast<int64_t>(SizeOf(x.type))),
        lines_(x),
        stride_(x.strides[op.axis]),
        length_(x.shape[op.axis]),
        inner_(CountOf(y, op.axis + 1, y.size())),
        k_(y[op.axis]),
        flip_(op.smallest ? 0 : UINT64_MAX),
        threads_(device.ThreadsFor(2 * static_cast<double>(x.elements()))),
        capacity_(Selection::Capacity(k_, length_)),
        buffers_(Reserve<Ranked>(2 * capacity_, threads_)) {
    lines_.shape[op.axis] = 1;
    CoalesceDims({&lines_, 1});
    across_ = k_ == 1 && length_ < kShortestLine && lines_.shape.back() > 8 && equal_ != nullptr;
    if (across_) block_ = Reserve<std::byte>((length_ + 1) * kLinesAtOnce * width_, threads_);
  }

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, lines_.elements(), [&](int64_t index, int64_t end, int slot) {
      while (index < end) {
        const int64_t run_end = std::min(end, RoundUp(index + 1, lines_.shape.back()));
        int64_t offset = OffsetOf(lines_, lines_.rank(), index);
        if (across_) {
          const int64_t count = std::min(kLinesAtOnce, run_end - index);
          SelectAcross(args, slot, offset, std::exchange(index, index + count), count);
          continue;
        }
        int64_t matrix = index / inner_;
        for (int64_t column = index % inner_; index < run_end;
             ++index, offset += lines_.strides.back()) {
          SelectFromLine(args, slot, offset, matrix * k_ * inner_ + column);
          if (++column < inner_) continue;
          column = 0;
          ++matrix;
        }
      }
    });
    return {};
  }

 private:
  // The offsets are those of the line's first element and first result.
  void SelectFromLine(const RunArgs& args, int slot, int64_t offset, int64_t result) const {
    const auto* x = static_cast<const std::byte*>(args.inputs[0]) + offset * width_;
    const Line line = {x, length_, stride_, flip_};
    const auto store = [&](int64_t rank, int64_t position) {
      const int64_t at = result + rank * inner_;
      CopyElement(x + position * stride_ * width_,
                  static_cast<std::byte*>(args.outputs[0]) + at * width_, width_);
      static_cast<int64_t*>(args.outputs[1])[at] = position;
    };
    if (k_ == 1) return store(0, BestOf(line));
    Selection selection(k_, capacity_, buffers_.In(args, slot));
    loops_.offer(line, selection);
    if (length_ >= kPiece && Interrupted()) return;
    const Ranked* best = selection.Best();
    for (int64_t rank = 0; rank < k_; ++rank) store(rank, best[rank].position);
  }

  // With k = 1, the results of `count` evenly spaced lines, from result `first` on.
  void SelectAcross(const RunArgs& args, int slot, int64_t offset, int64_t first,
                    int64_t count) const {
    const Source x = Source{args.inputs[0], type_, stride_, lines_.strides.back()}.Moved(offset);
    const Target block = {block_.In(args, slot), type_, kLinesAtOnce};
    void* const best = block.At(length_, 0).data;
    CopyBlock(x, block, length_, count);
    std::memcpy(best, block.data, count * width_);
    for (int64_t i = 1; i < length_; ++i)
      extreme_.pairs(best, block.At(i, 0).data, nullptr, best, count);
    uint8_t positions[kLinesAtOnce];
    uint8_t is_best[kLinesAtOnce] = {};
    std::ranges::fill(positions, kShortestLine);
    for (auto i = static_cast<uint8_t>(length_); i-- > 0;) {
      equal_(best, block.At(i, 0).data, nullptr, is_best, count);
      for (int64_t j = 0; j < kLinesAtOnce; ++j) positions[j] = is_best[j] != 0 ? i : positions[j];
    }
    auto* values = static_cast<std::byte*>(args.outputs[0]) + first * width_;
    auto* results = static_cast<int64_t*>(args.outputs[1]) + first;
    for (int64_t j = 0, width = width_; j < count; ++j) {
      // No element equals NaN.
      const int64_t position = positions[j] != kShortestLine
                                   ? positions[j]
                                   : loops_.best({x.At(0, j).data, length_, stride_, flip_});
      CopyElement(static_cast<std::byte*>(block.data) + (position * kLinesAtOnce + j) * width,
                  values + j * width, width);
      results[j] = position;
    }
  }

  // In pieces, between which the run may be interrupted.
  int64_t BestOf(const Line& line) const {
    const auto at = [&](int64_t position) {
      return static_cast<const std::byte*>(line.first) + position * line.stride * width_;
    };
    const auto best_from = [&](int64_t begin) {
      const int64_t length = std::min(kPiece, line.length - begin);
      return begin + BestOfPiece({at(begin), length, line.stride, line.flip});
    };
    int64_t best = best_from(0);
    for (int64_t begin = kPiece; begin < line.length && !Interrupted(); begin += kPiece) {
      const int64_t rival = best_from(begin);
      if (loops_.best({at(best), 2, (rival - best) * line.stride, line.flip}) == 1) best = rival;
    }
    return best;
  }

  // Vectors find the best value of a long, contiguous line. If that is NaN, no element equals it.
  int64_t BestOfPiece(const Line& line) const {
    if (line.stride == 1 && line.length >= kTypedLoopUnit && extreme_.lines != nullptr) {
      alignas(double) std::byte value[sizeof(double)];
      extreme_.lines(line.first, 1, line.length, value);
      if (const int64_t found = loops_.find(line, value); found < line.length) return found;
    }
    return loops_.best(line);
  }

  TopKLoops loops_;
  FoldLoops extreme_;
  ElementLoop equal_;
  DType type_;
  int64_t width_;
  TensorDesc lines_;  // Has an element for the start of each.
  int64_t stride_;
  int64_t length_;
  int64_t inner_;
  int64_t k_;
  uint64_t flip_;
  Parallelism threads_;
  int64_t capacity_;
  Scratch<Ranked> buffers_;
  bool across_;
  Scratch<std::byte> block_;
};

}  // namespace

Prepared PrepareTopK(Problem& problem) {
  const TopKOp& op = problem.op<TopKOp>();
  if (problem.input(0).type == DType::kBool) return Decline("bool");
  const DType type = RequireNumberOutput(problem);
  const TensorDesc& x =
      problem.input(0).type == type ? problem.input(0) : RequireDense(problem, 0, type);
  if (x.shape[op.axis] > UINT32_MAX) return Decline("an axis of 2^32 or more elements");
  return NewKernel<TopKKernel>(problem, CpuDevice::Of(problem), op, x, problem.output().shape);
}

}  // namespace tiercel::cpu
