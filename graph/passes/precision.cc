#include "graph/passes/precision.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <unordered_map>
#include <utility>

#include "dnn/core/views.h"
#include "graph/passes/faint_channels.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/scores.h"

namespace tiercel::graph {
namespace {

// Why a float32 value does not fit 16 bits.
struct Needs {
  bool Any() const { return very_high || very_low || shrunk || guarded || positional; }
  void Join(const Needs& other) {
    very_high |= other.very_high;
    very_low |= other.very_low;
    shrunk |= other.shrunk;
    guarded |= other.guarded;
    positional |= other.positional;
  }
  bool operator==(const Needs&) const = default;

  bool very_high = false;
  bool very_low = false;
  bool shrunk = false;      // Multiplied by a tiny constant, or divided by a huge one.
  bool guarded = false;     // Kept from zero by a tiny constant.
  bool positional = false;  // Computed from wide integers and constants alone.
};

Needs NeedsOf(std::span<const float> elements) {
  // Counted without branches, since every weight of the model passes through here.
  int high = 0;
  int low = 0;
  for (const float x : elements) {
    high |= static_cast<int>(x > kHalfMax) & static_cast<int>(x < INFINITY);
    low |= static_cast<int>(x < -kHalfMax) & static_cast<int>(x > -INFINITY);
  }
  return {.very_high = high != 0, .very_low = low != 0};
}

// What is known of a register or an operand.
struct Term {
  Needs needs;
  bool is_float = false;
  bool constant = false;
  bool tiny = false;  // Throughout.
  bool scalar = false;
  DType type = DType::kUndefined;
};

bool IsHugeConstant(const Term& term) { return term.constant && term.needs.Any(); }

Term ScalarTerm(DType type, double value) {
  const auto narrow = static_cast<float>(value);
  return {NeedsOf({&narrow, 1}),
          IsFloat(type),
          true,
          value != 0 && std::abs(value) < kHalfMinNormal,
          true,
          type};
}

bool IsBounded(Opcode opcode) {
  constexpr Opcode kBounded[] = {Opcode::kSign, Opcode::kErf,   Opcode::kSigmoid, Opcode::kTanh,
                                 Opcode::kSin,  Opcode::kCos,   Opcode::kAtan,    Opcode::kLog,
                                 Opcode::kExp,  Opcode::kLog1p, Opcode::kQuantize};
  return std::ranges::count(kBounded, opcode) != 0;
}

Term Execute(const Instruction& instruction, std::span<const Term> operands) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::kDequantize) {
    const Term steps = Execute({Opcode::kCast, instruction.type}, operands.first(1));
    return Execute({Opcode::kMul, instruction.type}, std::array{steps, operands[1]});
  }
  Term result = {.needs = {}, .is_float = IsFloat(instruction.type), .type = instruction.type};
  if (!result.is_float) return result;
  Needs& needs = result.needs;
  bool activation = false;
  for (const Term& x : operands) {
    needs.Join(x.needs);
    activation |= x.is_float && !x.constant && !x.needs.positional;
    // A list of tiny addends is a bias.
    needs.guarded |= x.tiny && x.scalar && (opcode == Opcode::kAdd || opcode == Opcode::kMax);
  }
  if (opcode == Opcode::kCast && !operands[0].is_float)
    needs.positional = SizeOf(operands[0].type) > 1;
  needs.positional &= !activation;
  // Dividing is what the guard is for; a product with an activation divides by a reciprocal.
  if (operands.size() == 2 && !operands[0].constant && !operands[1].constant) needs.guarded = false;

  if (opcode == Opcode::kMul) {
    needs.shrunk |= operands[0].tiny || operands[1].tiny;
  } else if (opcode == Opcode::kDiv) {
    needs.shrunk = operands[0].needs.shrunk || IsHugeConstant(operands[1]);
  } else if (opcode == Opcode::kAdd || opcode == Opcode::kSub) {
    // What is added to an ordinary activation needs no more digits than that has.
    needs.shrunk &=
        std::ranges::all_of(operands, [](const Term& x) { return x.constant || x.needs.shrunk; });
  }
  const auto both = [&](bool Needs::* side) {
    return operands[0].needs.*side && operands[1].needs.*side;
  };
  if (opcode == Opcode::kMin) {
    needs.very_high = both(&Needs::very_high);
  } else if (opcode == Opcode::kMax) {
    needs.very_low = both(&Needs::very_low);
  } else if (IsBounded(opcode)) {
    needs = {};
  } else if (opcode != Opcode::kAdd && opcode != Opcode::kSelect && opcode != Opcode::kCast) {
    const Needs& source = opcode == Opcode::kDiv ? operands[0].needs : needs;
    needs.very_high = needs.very_low = source.very_high || source.very_low;
  }
  return result;
}

Needs Run(ScalarProgram program, std::span<const Term> inputs) {
  std::vector<Term> registers;
  for (const Instruction& instruction : program) {
    InlineVector<Term, 3> operands;
    for (int k = 0; k < OperandCount(instruction.opcode); ++k) {
      operands.push_back(registers[instruction.operands[k]]);
    }
    registers.push_back(instruction.opcode == Opcode::kInput ? inputs[instruction.immediate]
                        : instruction.opcode == Opcode::kConstant
                            ? ScalarTerm(instruction.type, instruction.constant().real)
                            : Execute(instruction, operands));
  }
  return registers.back().needs;
}

// Whether a constant that the node multiplies by, or looks up, would be flushed to zeros.
bool HasTinyFactor(const Node& node) {
  if (node.As<MapOp>() != nullptr && BecomesResult(node.output())) {
    return std::ranges::any_of(node.inputs(), [](const Value* x) {
      return Magnitudes::Of(x).least_but_zero < kHalfMinNormal;
    });
  }
  // What a product or a norm adds is lost only beside a result that is as small.
  const bool product = EpilogueOf(node.op()) != nullptr;
  const int factors = product || node.As<NormOp>() != nullptr ? 2
                      : node.As<AttentionOp>() != nullptr     ? 3
                                                              : node.input_count();
  return std::ranges::any_of(std::span(node.inputs()).first(std::min(factors, node.input_count())),
                             UnderflowsHalf);
}

// Whether the greatest value in some row of an Attention's constant mask is finite, but would not
// be in float16. A row of the lowest floats attends to every key, and would then see none.
bool HasHugeMaskRow(const Node& node) {
  if (node.As<AttentionOp>() == nullptr || node.input_count() != 4) return false;
  const Value* mask = node.input(3);
  if (!mask->is_constant() || mask->byte_size() == 0) return false;
  const std::span all = FloatsOf(mask);
  const size_t keys = mask->shape().back().offset();
  for (size_t first = 0; first < all.size(); first += keys) {
    const float top = std::ranges::max(all.subspan(first, keys));
    if (std::isfinite(top) && std::abs(top) > kHalfMax) return true;
  }
  return false;
}

bool IsSum(const Node& node) {
  const auto* reduce = node.As<ReduceOp>();
  return reduce != nullptr &&
         (reduce->kind == ReduceKind::kSum || reduce->kind == ReduceKind::kProduct);
}

// Whether a Map ends in a square, a power or an exponential that only reductions read.
bool IsSummedPower(const Node& node) {
  const auto* map = node.As<MapOp>();
  if (map == nullptr) return false;
  const Instruction& last = map->program.back();
  const bool square =
      last.opcode == Opcode::kMul && (last.operands[0] == last.operands[1] ||
                                      (PrimitiveOpcode(node) && node.input(0) == node.input(1)));
  return (square || last.opcode == Opcode::kPow || last.opcode == Opcode::kExp) &&
         std::ranges::any_of(node.output()->uses(),
                             [](const Use& use) { return use.node->As<ReduceOp>() != nullptr; });
}

bool MakesIntegerFromFloat(const Node& node) {
  const auto* map = node.As<MapOp>();
  // Eight bits are pixels or quantized values, which 16-bit floats tell apart.
  return map != nullptr && std::ranges::any_of(map->program, [&](const Instruction& i) {
           return i.opcode == Opcode::kCast && IsInteger(i.type) && SizeOf(i.type) > 1 &&
                  IsFloat(map->program[i.operands[0]].type);
         });
}

class Marker {
 public:
  explicit Marker(const Graph& graph) : needs_(graph.value_count()) {}

  void Forward(const Region& region) {
    for (Node* node : region.nodes()) {
      if (!node->regions().empty()) {
        ForwardThroughRegions(*node);
      } else if (node->output()->type() == DType::kFloat32) {
        Needs& needs = Of(node->output());
        needs = Infer(*node);
        node->keep_fp32 |= needs.Any() || IsSum(*node) || IsSummedPower(*node) ||
                           FollowsSummedPower(*node) || HasTinyFactor(*node) ||
                           MultipliesShrunk(*node) || HasHugeMaskRow(*node);
        for (Node* step : ScoreSteps(*node)) step->keep_fp32 |= TouchesFloat32(*step);
        if (needs.shrunk && node->As<MapOp>() != nullptr) KeepWhatIsShrunk(*node);
      }
    }
  }

  static void Backward(const Region& region) {
    std::vector<Node*> pending;
    for (Node* node : region.nodes()) {
      for (const Region* nested : node->regions()) Backward(*nested);
      if (MakesIntegerFromFloat(*node)) pending.push_back(node);
    }
    std::unordered_map<const Node*, bool> reached;
    while (!pending.empty()) {
      Node* node = pending.back();
      pending.pop_back();
      if (std::exchange(reached[node], true)) continue;
      node->keep_fp32 |= TouchesFloat32(*node);
      for (const Value* input : node->inputs()) {
        Node* producer = input->producer();
        if (IsFloat(input->type()) && producer != nullptr && IsLight(*producer)) {
          pending.push_back(producer);
        }
      }
    }
  }

 private:
  Needs& Of(const Value* value) {
    std::optional<Needs>& needs = needs_[value->id()];
    if (!needs && value->is_constant() && value->type() == DType::kFloat32) {
      needs = NeedsOf(FloatsOf(value));
    }
    return needs ? *needs : needs.emplace();
  }

  Term TermOf(const Value* value) {
    if (value->is_constant() && value->type() == DType::kFloat32 && Product(value->shape()) == 1) {
      return ScalarTerm(value->type(), FloatsOf(value)[0]);
    }
    const Value* source = value;
    while (source->producer() != nullptr && IsView(source->producer()->op())) {
      source = source->producer()->input(0);
    }
    return {Of(value), IsFloat(value->type()), source->is_constant(), UnderflowsHalf(source),
            false,     value->type()};
  }

  // What needs a tiny factor may be too large for 16 bits, from the step that made it so.
  void KeepWhatIsShrunk(const Node& map) {
    std::vector<const Node*> pending = {&map};
    while (!pending.empty()) {
      const Node* node = pending.back();
      pending.pop_back();
      for (const Value* input : node->inputs()) {
        Node* producer = input->producer();
        if (input->type() != DType::kFloat32 || producer == nullptr || producer->keep_fp32)
          continue;
        producer->keep_fp32 = true;
        if (IsLight(*producer)) pending.push_back(producer);
      }
    }
  }

  bool MultipliesShrunk(const Node& node) {
    return EpilogueOf(node.op()) != nullptr &&
           (Of(node.input(0)).shrunk || Of(node.input(1)).shrunk);
  }

  static bool FollowsSummedPower(const Node& node) {
    const Node* map = node.As<ReduceOp>() != nullptr ? MadeBy<MapOp>(node.input(0)) : nullptr;
    return map != nullptr && IsSummedPower(*map);
  }

  Needs Infer(const Node& node) {
    std::vector<Term> terms;
    for (const Value* input : node.inputs()) terms.push_back(TermOf(input));
    if (const auto* map = node.As<MapOp>()) return Run(map->program, terms);
    if (node.As<ResampleOp>() != nullptr) return terms[0].needs;
    const ScalarProgram* epilogue = EpilogueOf(node.op());
    if (epilogue == nullptr) {
      Needs needs;
      for (const Term& term : terms) needs.Join(term.needs);
      needs.shrunk |= !terms.empty() && terms[0].tiny && node.As<GatherOp>() != nullptr;
      const bool huge_scale =
          node.As<NormOp>() != nullptr && std::ranges::any_of(terms, IsHugeConstant);
      return IsLight(node) || huge_scale ? needs : Needs();
    }
    // The accumulators of quantized operands are large, and their tiny scales undo that.
    if (!IsFloat(node.input(0)->type()) || IsQuantized(node.input(0)->type())) return {};
    // An outer product of positions and frequencies makes the angles of a rotary embedding.
    const bool outer = node.As<MatMulOp>() != nullptr && node.input(0)->rank() > 0 &&
                       node.input(0)->shape().back() == 1;
    Term sum =
        Execute({.opcode = Opcode::kMul, .type = DType::kFloat32}, std::span(terms).first(2));
    // Only huge weights count: huge activations would spread through the rest of the model.
    const bool huge = IsHugeConstant(terms[0]) || IsHugeConstant(terms[1]);
    sum.needs = {.very_high = huge,
                 .very_low = huge,
                 .shrunk = terms[0].tiny || terms[1].tiny,
                 .positional = outer && sum.needs.positional};
    terms[1] = sum;
    return epilogue->empty() ? sum.needs : Run(*epilogue, std::span(terms).subspan(1));
  }

  void ForwardThroughRegions(Node& node) {
    const auto* loop = node.As<LoopOp>();
    const int shift = loop != nullptr ? 0 : 1;
    for (const Region* region : node.regions()) {
      const Values& parameters = region->parameters();
      for (int i = shift; i < node.input_count(); ++i) {
        Of(parameters[i - shift]).Join(Of(node.input(i)));
      }
      // Until what a Loop's body carries back adds nothing.
      for (bool changed = true; std::exchange(changed, false);) {
        Forward(*region);
        for (int i = 0; loop != nullptr && i < loop->carried; ++i) {
          Needs& carried = Of(parameters[i + 2]);
          const Needs before = carried;
          carried.Join(Of(region->results()[i + 1]));
          changed |= carried != before;
        }
      }
      for (int i = 0; i < std::ssize(node.outputs()); ++i) {
        Needs& needs = Of(node.output(i));
        needs.Join(Of(region->results()[i + 1 - shift]));
        if (loop != nullptr && i < loop->carried) needs.Join(Of(parameters[i + 2]));
        node.keep_fp32 |= needs.Any();
      }
    }
  }

  using Values = std::vector<Value*>;

  std::vector<std::optional<Needs>> needs_;  // By Value::id.
};

}  // namespace

void MarkFp32Steps(Graph& graph) {
  Marker(graph).Forward(graph.main());
  Marker::Backward(graph.main());
  MarkFaintChannels(graph);
}

}  // namespace tiercel::graph
