#include "graph/passes/faint_channels.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graph/passes/dequantized.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"

namespace tiercel::graph {
namespace {

constexpr double kHalfRounding = 0x1p-11;  // Relative, in the normal range.
constexpr double kHalfFlush = 0x1p-25;     // Absolute, below it.
constexpr double kQuantizedSum = 0x1p14;

// Estimates, for which an ordinary activation has the size 1.
struct Channel {
  bool IsDamaged() const { return lost > size * kHalfRounding; }
  bool Shows() const { return IsDamaged() && lost >= kHalfRounding; }

  double size = 1;
  double lost = 0;  // To underflow, if no step were marked.
  bool constant = false;
};

constexpr Channel kRuined = {.size = 1, .lost = 1};

struct Channels {
  // Sizes need not agree yet where a rank is unknown.
  const Channel& operator[](size_t index) const { return each[std::min(index, each.size() - 1)]; }
  bool IsDamaged() const { return std::ranges::any_of(each, &Channel::IsDamaged); }

  // For when it is no longer known where each channel lies.
  Channels Scattered() const {
    const auto harm = [](const Channel& x) { return x.IsDamaged() ? x.lost : 0; };
    return {.each = {std::ranges::max(each, {}, harm)}, .scattered = scattered || each.size() > 1};
  }

  std::vector<Channel> each = {Channel()};  // One stands for all.
  int place = 1;                            // Of their axis, counted from the end.
  bool scattered = false;
};

bool IsFloat32Constant(const Value* value) {
  return value->is_constant() && value->type() == DType::kFloat32 && value->byte_size() != 0;
}

double FiniteMagnitude(double x) { return std::isfinite(x) ? std::abs(x) : 0; }

Dim SizeAt(const Value* value, int place) {
  return place <= value->rank() ? value->shape()[value->rank() - place] : Dim(1);
}

// The number of elements from one index of that axis to the next.
Dim StrideAt(const Value* value, int place) {
  return Product(std::span(value->shape()).last(std::min(place - 1, value->rank())));
}

// The peak of each slice of a constant. One that has reached `enough` is read no further.
Channels PeaksAt(const Value* constant, int place, double enough = INFINITY) {
  const std::span elements = FloatsOf(constant);
  const int64_t count = SizeAt(constant, place).offset();
  const int64_t run = StrideAt(constant, place).offset();
  Channels peaks = {.each = std::vector(count, Channel{0, 0, true}), .place = place};
  int64_t open = count;
  for (int64_t slice = 0; open > 0 && slice * run < std::ssize(elements); ++slice) {
    double& peak = peaks.each[slice % count].size;
    for (int64_t i = 0; i < run && peak < enough; ++i) {
      peak = std::max(peak, FiniteMagnitude(elements[slice * run + i]));
      open -= peak >= enough ? 1 : 0;
    }
  }
  return peaks;
}

bool IsFaint(double size) { return size > 0 && size < kHalfMinNormal; }

// What float16 makes of each slice of a constant, with no regard to the size of the normal ones.
Channels NarrowedAt(const Value* constant, int place) {
  if (!IsFloat32Constant(constant)) return {};
  Channels slices = PeaksAt(constant, place, kHalfMinNormal);
  for (Channel& x : slices.each) {
    x = IsFaint(x.size) ? Channel{x.size, std::min(x.size, kHalfFlush)} : Channel();
  }
  return slices;
}

Channel Either(const Channel& a, const Channel& b) {
  if (a.constant != b.constant) return a.constant ? b : a;
  if (a.IsDamaged() != b.IsDamaged()) return a.IsDamaged() ? a : b;
  return {std::max(a.size, b.size), std::max(a.lost, b.lost), a.constant};
}

Channel Execute(const Instruction& instruction, const Channel& a, const Channel& b,
                const Channel& c) {
  switch (instruction.opcode) {
    case Opcode::kMul:
      return {a.size * b.size, std::max(a.lost * b.size, b.lost * a.size),
              a.constant && b.constant};
    case Opcode::kDiv:
      if (b.IsDamaged()) return kRuined;
      return b.size == 0 ? a : Channel{a.size / b.size, a.lost / b.size, a.constant && b.constant};
    case Opcode::kAdd:
    case Opcode::kSub:
      // A constant hides no loss, since the true size of the other term is unknown.
      if (a.constant != b.constant) return a.constant ? b : a;
      return {std::max(a.size, b.size), std::max(a.lost, b.lost), a.constant};
    case Opcode::kMin:
    case Opcode::kMax:
      return Either(a, b);
    case Opcode::kSelect: {
      const Channel chosen = Either(b, c);
      return a.IsDamaged() && !chosen.IsDamaged() ? a : Channel{chosen.size, chosen.lost};
    }
    case Opcode::kCast:
      return IsInteger(instruction.type) && !a.Shows() ? Channel() : a;
    case Opcode::kQuantize: {
      Channel steps = Execute({Opcode::kDiv}, a, b, {});
      if (IsByte(instruction.type)) steps = Execute({Opcode::kRound}, steps, {}, {});
      return Execute({Opcode::kCast, instruction.type}, steps, {}, {});
    }
    case Opcode::kDequantize:
      return Execute({Opcode::kMul}, a, b, {});
    case Opcode::kRound:
    case Opcode::kExp:
    case Opcode::kSigmoid:
    case Opcode::kCos:
      return {.size = 1, .lost = a.lost};
    case Opcode::kNeg:
    case Opcode::kAbs:
    case Opcode::kErf:
    case Opcode::kTanh:
    case Opcode::kGelu:
    case Opcode::kGeluTanh:
    case Opcode::kSilu:
    case Opcode::kHardSwish:
      return a;
    default:
      return a.IsDamaged() || b.IsDamaged() ? kRuined : Channel();
  }
}

Channel Run(ScalarProgram program, std::span<const Channels> inputs, size_t index) {
  Channel registers[kMaxProgramLength];
  for (size_t i = 0; i < program.size(); ++i) {
    const Instruction& instruction = program[i];
    const auto operand = [&](int k) {
      return k < OperandCount(instruction.opcode) ? registers[instruction.operands[k]] : Channel();
    };
    if (instruction.opcode == Opcode::kInput) {
      registers[i] = inputs[instruction.immediate][index];
    } else if (instruction.opcode == Opcode::kConstant) {
      registers[i] = {IsFloat(instruction.type) ? FiniteMagnitude(instruction.constant().real) : 1,
                      0, true};
    } else {
      registers[i] = Execute(instruction, operand(0), operand(1), operand(2));
    }
  }
  return registers[program.size() - 1];
}

// Calls visit(input channel, output column, magnitude) for each weight of a MatMul or convolution.
void ForEachWeight(const Node& node, const auto& visit) {
  const Value* weights = node.input(1);
  const std::span elements = FloatsOf(weights);
  const auto size = [&](int place) { return SizeAt(weights, place).offset(); };
  const int64_t width = size(1);
  const int64_t rows = std::ssize(elements) / width;
  const auto* conv = node.As<ConvOp>();
  for (int64_t row = 0; row < rows; ++row) {
    const float* first = &elements[row * width];
    if (conv != nullptr) {
      const int64_t columns = size(weights->rank());
      const int64_t column = row / (rows / columns);
      const int64_t channel = column / (columns / conv->groups) * width;
      for (int64_t i = 0; i < width; ++i) visit(channel + i, column, FiniteMagnitude(first[i]));
    } else {
      const bool local = node.As<LocalConvOp>() != nullptr;
      const int64_t group = local ? row / (size(2) * size(3) * size(4)) % size(5) : 0;
      const int64_t channel = group * size(2) + row % size(2);
      for (int64_t i = 0; i < width; ++i) {
        visit(channel, group * width + i, FiniteMagnitude(first[i]));
      }
    }
  }
}

// Where the channels of `node`'s input lie in its output, if they keep their order and number.
std::optional<int> PlaceAfter(const Node& node, int place) {
  const Value* x = node.input(0);
  const Value* y = node.output();
  if (place > x->rank() || !y->has_rank()) return std::nullopt;
  const int axis = x->rank() - place;
  if (const auto* transpose = node.As<TransposeOp>()) {
    return y->rank() - static_cast<int>(Inverse(transpose->permutation)[axis]);
  }
  if (node.As<ReshapeOp>() != nullptr) {
    for (int to = 1; to <= y->rank(); ++to) {
      if (SizeAt(y, to) == SizeAt(x, place) && StrideAt(y, to) == StrideAt(x, place)) return to;
    }
  } else if (node.As<ReduceOp>() != nullptr || node.As<SliceOp>() != nullptr) {
    const auto axes = AxesOf(node.input(node.As<SliceOp>() != nullptr ? 3 : 1), x->rank());
    if (!axes || axes->empty() || std::ranges::count(*axes, axis) != 0) return std::nullopt;
    const auto later = std::ranges::count_if(*axes, [&](int64_t other) { return other > axis; });
    return y->rank() == x->rank() ? place : place - static_cast<int>(later);
  } else if (node.As<PoolOp>() != nullptr || node.As<PadOp>() != nullptr ||
             node.As<BroadcastOp>() != nullptr) {
    if (SizeAt(y, place) == SizeAt(x, place)) return place;
  }
  return std::nullopt;
}

class Follower {
 public:
  void Follow(const Region& region) {
    for (Node* node : region.nodes()) {
      if (!node->regions().empty()) {
        FollowRegions(*node);
      } else if (const auto* map = node->As<MapOp>()) {
        Store(*node, Mapped(map->program, std::nullopt, node->inputs()));
      } else if (const ScalarProgram* epilogue = EpilogueOf(node->op())) {
        const Channels sums = Sums(*node);
        const std::span operands = std::span(node->inputs()).subspan(kFirstEpilogueOperand);
        Store(*node, epilogue->empty() ? sums : Mapped(*epilogue, sums, operands));
      } else if (node->As<NormOp>() != nullptr) {
        Store(*node, Normalized(*node));
      } else if (node->As<GroupNormOp>() != nullptr) {
        // It brings the faintest group to full size.
        if (Of(node->input(0)).IsDamaged()) Keep(node);
      } else if (node->As<SoftmaxOp>() == nullptr && node->As<ShapeExprOp>() == nullptr) {
        Store(*node, Moved(*node));
      }
    }
  }

  // A result is stored as it is declared, so only what was lost before that counts.
  void KeepResults(const Region& main) {
    for (const Value* result : main.results()) {
      if (damaged_.contains(result) && !intact_.contains(result)) Keep(result->producer());
    }
  }

 private:
  Channels Of(const Value* value) const {
    const auto found = damaged_.find(value);
    return found != damaged_.end() ? found->second : Channels();
  }

  // Marks the node, and those through which a loss comes to it.
  void Keep(Node* last) {
    for (std::vector pending = {last}; !pending.empty();) {
      Node* node = pending.back();
      pending.pop_back();
      if (node == nullptr || !kept_.insert(node).second) continue;
      node->keep_fp32 |= TouchesFloat32(*node);
      for (int i = drowns_.contains(node) ? 1 : 0; i < node->input_count(); ++i) {
        if (damaged_.contains(node->input(i))) pending.push_back(node->input(i)->producer());
      }
    }
  }

  void Store(Node& node, Channels channels) {
    const bool narrowed = node.output()->type() == DType::kFloat32;
    if (narrowed ? std::ranges::any_of(channels.each, &Channel::Shows) : channels.IsDamaged()) {
      Keep(&node);
    }
    if (!narrowed) return;
    if (!channels.IsDamaged()) intact_.insert(node.output());
    for (Channel& x : channels.each) {
      // A loss that shows has been prevented, and only the size remains.
      const double lost = std::max(x.Shows() ? 0 : x.lost, std::min(x.size, kHalfFlush));
      x = {x.size, lost};
      if (!x.IsDamaged()) x = {std::min(x.size, 1.0)};
    }
    if (channels.IsDamaged()) damaged_[node.output()] = std::move(channels);
  }

  Channels Mapped(ScalarProgram program, const std::optional<Channels>& sums,
                  std::span<Value* const> operands) const {
    std::vector<Channels> inputs;
    if (sums) inputs.push_back(*sums);
    for (const Value* x : operands) inputs.push_back(Of(x));
    Channels result = {.each = {}, .place = PlaceOf(inputs, operands)};
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!IsFloat32Constant(operands[i])) continue;
      inputs[i + (sums ? 1 : 0)] = PeaksAt(operands[i], result.place);
    }
    size_t count = 1;
    for (Channels& x : inputs) {
      if (x.place != result.place || (count > 1 && x.each.size() != count)) x = x.Scattered();
      count = std::max(count, x.each.size());
      result.scattered |= x.scattered;
    }
    for (size_t i = 0; i < count; ++i) result.each.push_back(Run(program, inputs, i));
    return result;
  }

  // The axis of a loss so far, or else of a list of constants.
  static int PlaceOf(std::span<const Channels> inputs, std::span<Value* const> operands) {
    for (const Channels& x : inputs) {
      if (x.each.size() > 1) return x.place;
    }
    for (const Value* x : operands) {
      if (!IsFloat32Constant(x) || WithoutUnits(x->shape()).size() != 1) continue;
      for (int place = 1; place <= x->rank(); ++place) {
        if (SizeAt(x, place) != 1) return place;
      }
    }
    return 1;
  }

  Channels Sums(Node& node) {
    const Value* a = node.input(0);
    const Value* b = node.input(1);
    if (IsQuantized(a->type())) return {.each = {{.size = kQuantizedSum}}};
    const bool matrices = node.As<MatMulOp>() != nullptr;
    Channels x = Of(a);
    if (x.scattered || (x.each.size() > 1 && x.place != 1)) {
      Keep(&node);
      x = {};
    }
    if (IsFloat32Constant(b) && b->rank() > 1) return Weighted(node, x);
    if (damaged_.contains(b)) {
      Keep(&node);
      const Channels columns = Of(b);
      return matrices && b->rank() > 1 && columns.place == 1 ? columns : columns.Scattered();
    }
    if (matrices && a->rank() > 1) {
      const Channels rows = NarrowedAt(a, 2);
      if (rows.IsDamaged()) return b->rank() > 1 ? rows : rows.Scattered();
    }
    // Weights that are not known are taken to be ordinary.
    return std::ranges::all_of(x.each, &Channel::IsDamaged) ? Channels{x.Scattered().each}
                                                            : Channels();
  }

  Channels Weighted(const Node& node, const Channels& x) {
    const Value* weights = node.input(1);
    const bool local = node.As<LocalConvOp>() != nullptr;
    const int place = node.As<ConvOp>() != nullptr ? weights->rank() : 1;
    if (!x.IsDamaged() && !local && !NarrowedAt(weights, place).IsDamaged()) return {};
    struct Column {
      Channel sum = {.size = 0};
      double peak = 0;
      double flushed = 0;
    };
    const int64_t groups = local ? SizeAt(weights, 5).offset() : 1;
    std::vector<Column> columns(groups * SizeAt(weights, place).offset());
    ForEachWeight(node, [&](int64_t channel, int64_t index, double weight) {
      Column& column = columns[index];
      column.sum.size += x[channel].size * weight;
      column.sum.lost += x[channel].lost * weight;
      column.peak = std::max(column.peak, weight);
      column.flushed += x[channel].size * std::min(weight, kHalfFlush);
    });
    if (std::ranges::none_of(columns, &Channel::IsDamaged, &Column::sum)) drowns_.insert(&node);
    Channels sums = {.each = {}};
    for (const auto& [sum, peak, flushed] : columns) {
      sums.each.push_back({sum.size, sum.lost + (IsFaint(peak) ? flushed : 0)});
    }
    return sums;
  }

  Channels Normalized(Node& node) {
    const NormOp& norm = *node.As<NormOp>();
    Channels x = Of(node.input(0));
    if (x.IsDamaged() && (x.place != 1 || std::ranges::all_of(x.each, &Channel::IsDamaged))) {
      Keep(&node);
      x = {};
    }
    const auto affine = [&](int index, double absent) {
      if (index >= node.input_count()) return Channels{.each = {{.size = absent}}};
      return IsFloat32Constant(node.input(index)) ? PeaksAt(node.input(index), 1) : Channels();
    };
    const Channels scale = affine(1, 1);
    const Channels bias = affine(2, 0);
    Channels result = {.each = {}};
    for (size_t i = 0; i < std::max({x.each.size(), scale.each.size(), bias.each.size()}); ++i) {
      const double size = (norm.center ? 1 : x[i].size) * scale[i].size;
      result.each.push_back({std::max(size, bias[i].size), x[i].lost * scale[i].size});
    }
    return result;
  }

  Channels Moved(Node& node) {
    if (node.As<GatherOp>() != nullptr && node.input(0)->is_constant()) {
      return NarrowedAt(node.input(0), 1).Scattered();
    }
    const auto first =
        std::ranges::find_if(node.inputs(), [&](const Value* x) { return damaged_.contains(x); });
    if (first == node.inputs().end()) return {};
    Channels x = Of(*first);
    if (const auto joined = Joined(node, x.place)) return *joined;
    if (const auto place = PlaceAfter(node, x.place); place && first == node.inputs().begin()) {
      x.place = *place;
      return x;
    }
    if (!IsLight(node)) Keep(&node);
    return x.Scattered();
  }

  // For a Concat along the axis of the channels.
  std::optional<Channels> Joined(const Node& node, int place) const {
    const auto* concat = node.As<ConcatOp>();
    if (concat == nullptr || concat->axis != node.output()->rank() - place) return std::nullopt;
    Channels joined = {.each = {}, .place = place};
    for (const Value* input : node.inputs()) {
      const Channels part = Of(input);
      const std::optional<int64_t> count = SizeAt(input, place).number();
      if (!input->has_rank() || !count || *count > kMaxJoined || part.scattered ||
          (part.each.size() > 1 && part.place != place)) {
        return std::nullopt;
      }
      for (int64_t i = 0; i < *count; ++i) joined.each.push_back(part[i]);
    }
    return joined.each.empty() ? std::nullopt : std::optional(joined);
  }

  void FollowRegions(Node& node) {
    const int shift = node.As<LoopOp>() != nullptr ? 0 : 1;
    const auto pass = [&](const Value* from, const Value* to) {
      if (!damaged_.contains(from)) return;
      Keep(&node);
      Keep(from->producer());
      damaged_[to] = Of(from).Scattered();
    };
    for (const Region* region : node.regions()) {
      for (int i = shift; i < node.input_count(); ++i) {
        pass(node.input(i), region->parameters()[i - shift]);
      }
      Follow(*region);
      for (int i = 0; i < std::ssize(node.outputs()); ++i) {
        pass(region->results()[i + 1 - shift], node.output(i));
      }
    }
  }

  // A declared size costs a model nothing, so it must not decide how much memory is taken.
  static constexpr int64_t kMaxJoined = 1 << 16;

  std::unordered_map<const Value*, Channels> damaged_;
  std::unordered_set<const Value*> intact_;  // Until they are stored.
  std::unordered_set<const Node*> drowns_;   // GEMMs in whose sums the input's loss vanishes.
  std::unordered_set<const Node*> kept_;
};

}  // namespace

void MarkFaintChannels(Graph& graph) {
  Follower follower;
  follower.Follow(graph.main());
  follower.KeepResults(graph.main());
}

}  // namespace tiercel::graph
