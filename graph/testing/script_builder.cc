#include "graph/testing/script_builder.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "dnn/core/elements.h"
#include "graph/ir/builder.h"
#include "graph/testing/script_words.h"

namespace tiercel::graph {
namespace {

using Input = ScriptedGraph::Input;
using Names = std::map<std::string, Value*>;
using reference::HostTensor;

template <class T>
T Must(const Expr& where, Result<T> result) {
  if (!result.ok()) throw ScriptError(where, result.status().message());
  return *std::move(result);
}

const Expr& Item(const Expr& call, size_t index) {
  if (index >= call.items.size()) throw ScriptError(call, "too few items");
  return call.items[index];
}

// `f32[n, 4]`, alone or as a call's first item, which a range may follow.
Input Describe(const Expr& expr) {
  const Expr& tensor = expr.bracket == '(' ? Item(expr, 0) : expr;
  Input input = {TypeNamed(tensor.word), {}, 0, 1};
  if (!IsValid(input.type) || tensor.bracket != '[' || tensor.items.size() > kMaxRank) {
    throw ScriptError(tensor, "not a type and a shape");
  }
  for (const Expr& dim : tensor.items) {
    const std::optional<double> size = NumberOf(dim);
    if (!dim.IsWord() || size.value_or(0) < 0) throw ScriptError(dim, "not a size");
    input.dims.push_back({static_cast<int64_t>(size.value_or(-1)), size ? "" : dim.word});
  }
  if (IsFloat(input.type)) input.low = -1;
  if (&tensor != &expr && expr.items.size() == 3) {
    input.low = RequireNumber(expr.items[1]);
    input.high = RequireNumber(expr.items[2]);
  }
  return input;
}

void Store(HostTensor& tensor, int64_t index, double value) {
  StoreScalar(tensor.bytes.data(), tensor.type, index,
              CastScalar({.real = value}, DType::kFloat64, tensor.type));
}

HostTensor Draw(const Input& input, const Sizes& sizes, std::minstd_rand& random) {
  HostTensor tensor = {input.type, {}, {}};
  for (const auto& [size, name, usual] : input.dims) {
    tensor.shape.push_back(size >= 0              ? size
                           : sizes.contains(name) ? sizes.at(name)
                                                  : 2 + name[0] % 5);
  }
  const int64_t count = ElementCount(tensor.shape);
  tensor.bytes.resize(count * SizeOf(input.type));
  const bool real = IsFloat(input.type);
  for (int64_t i = 0; i < count; ++i) {
    const double fraction = static_cast<double>(random()) / std::minstd_rand::modulus;
    const double value = input.low + fraction * (input.high - input.low + (real ? 0 : 1));
    Store(tensor, i, real ? value : std::floor(value));
  }
  return tensor;
}

// Builds one region.
class Evaluator {
 public:
  Evaluator(ScriptedGraph& out, Builder& builder, std::minstd_rand& random, Names& names)
      : out_(out), builder_(builder), random_(random), names_(names) {}

  Values Run(const Script& script, const Values& parameters) {
    Values results;
    for (const Expr& statement : script) {
      if (statement.IsAssignment()) {
        const Expr& target = statement.items[0];
        builder_.SetSource(Text(target));
        Bind(target, target.IsWord() ? Script{target} : target.items, All(statement.items[1]));
      } else if (statement.IsCall("parameters")) {
        Bind(statement, statement.items, parameters);
      } else if (statement.IsCall("return")) {
        builder_.SetSource("return");
        for (const Expr& item : statement.items) results.push_back(One(item));
      } else {
        throw ScriptError(statement, "not a statement");
      }
    }
    return results;
  }

 private:
  void Bind(const Expr& where, const Script& targets, const Values& values) {
    if (targets.size() > values.size()) throw ScriptError(where, "too many names");
    for (size_t i = 0; i < targets.size(); ++i) names_[targets[i].word] = values[i];
  }

  Value* One(const Expr& expr, DType number_type = DType::kInt64) {
    const std::optional<double> number = NumberOf(expr);
    return number ? builder_.Scalar(number_type, *number) : All(expr)[0];
  }

  Values All(const Expr& expr) {
    if (expr.IsWord()) return {Named(expr)};
    if (expr.bracket == '[') return {expr.word.empty() ? List(expr) : Constant(expr)};
    if (expr.bracket != '(') throw ScriptError(expr, "not a value");
    if (expr.word == "between" || expr.word == "values") return {Constant(expr)};
    if (expr.word == "input" || expr.word == "unranked") return {NewInput(expr)};
    if (expr.word == "If" || expr.word == "Loop") return Control(expr);
    if (expr.word == "shape") return {Must(expr, builder_.ShapeOf(One(Item(expr, 0))))};
    if (expr.word == "dim") {
      const auto axis = static_cast<int>(RequireNumber(Item(expr, 1)));
      return {Must(expr, builder_.DimOf(One(Item(expr, 0)), axis))};
    }
    if (const DType type = TypeNamed(expr.word); IsValid(type)) {
      return {Must(expr, builder_.Cast(One(Item(expr, 0), type), type))};
    }
    if (expr.word == "Quantize") {
      const auto real = [&](int i) { return One(Item(expr, i), DType::kFloat32); };
      return {
          Must(expr, builder_.Quantize(real(0), real(1), real(2), TypeNamed(Item(expr, 3).word)))};
    }
    if (const std::optional<Opcode> opcode = OpcodeNamed(expr.word)) return {Apply(expr, *opcode)};
    return Operator(expr);
  }

  Value* Named(const Expr& expr) {
    if (expr.word == "true" || expr.word == "false") {
      return builder_.Scalar(DType::kBool, expr.word == "true" ? 1 : 0);
    }
    if (!names_.contains(expr.word)) throw ScriptError(expr, "no such name");
    return names_[expr.word];
  }

  Value* Constant(const Expr& expr) {
    const Input input = Describe(expr);
    if (std::ranges::any_of(input.dims, [](const DeclaredDim& dim) { return dim.size < 0; })) {
      throw ScriptError(expr, "a constant needs fixed sizes");
    }
    HostTensor tensor = Draw(input, {}, random_);
    for (int64_t i = 0; expr.word == "values" && i < ElementCount(tensor.shape); ++i) {
      const size_t given = std::max<size_t>(expr.items.size() - 1, 1);
      Store(tensor, i, RequireNumber(Item(expr, 1 + i % given)));
    }
    return out_.graph.Constant(tensor.type, tensor.shape, AdoptBytes(std::move(tensor.bytes)));
  }

  Value* NewInput(const Expr& expr) {
    const Input& input = out_.inputs.emplace_back(Describe(expr));
    return out_.graph.AddInput("input" + std::to_string(out_.inputs.size()), input.type,
                               expr.word == "input" ? std::optional(input.dims) : std::nullopt);
  }

  Value* List(const Expr& expr) {
    std::vector<int64_t> numbers;
    for (const Expr& item : expr.items) {
      if (const auto number = NumberOf(item)) numbers.push_back(static_cast<int64_t>(*number));
    }
    if (numbers.size() == expr.items.size()) return builder_.Integers(numbers);
    Values parts;
    for (const Expr& item : expr.items)
      parts.push_back(Must(item, builder_.Reshape(One(item), {1})));
    return Must(expr, builder_.Add(ConcatOp{}, parts));
  }

  Value* Apply(const Expr& call, Opcode opcode) {
    Values inputs;
    DType type = DType::kFloat32;
    for (const Expr& item : call.items) {
      inputs.push_back(NumberOf(item) ? nullptr : One(item));
      const bool has_own_type =
          inputs.size() == 1 && (opcode == Opcode::kSelect || opcode == Opcode::kDequantize);
      if (inputs.back() != nullptr && !has_own_type) type = inputs.back()->type();
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr) inputs[i] = One(call.items[i], type);
    }
    return Must(call, builder_.Apply(opcode, inputs));
  }

  Values Operator(const Expr& call) {
    Values inputs;
    Script steps;
    for (const Expr& item : call.items) {
      if (!item.IsAssignment()) {
        inputs.push_back(
            One(item, call.word == "Pad" && !inputs.empty() ? inputs[0]->type() : DType::kInt64));
      } else if (item.items[0].word == "program") {
        steps = item.items[1].items;
      }
    }
    if (inputs.empty()) throw ScriptError(call, "no inputs");
    Op op = OperatorOf(call, inputs[0]->rank());
    ProgramBuilder program;
    if (auto* map = std::get_if<MapOp>(&op)) map->program = Chain(call, steps, inputs, program);
    return Must(call, builder_.AddNode(op, inputs))->outputs();
  }

  // Each step takes the result so far, and as many further inputs as it needs.
  static ScalarProgram Chain(const Expr& call, const Script& steps, const Values& inputs,
                             ProgramBuilder& program) {
    int next = 0;
    const auto load = [&] {
      if (next == std::ssize(inputs)) throw ScriptError(call, "too few inputs");
      const int index = next++;
      return program.Input(index, inputs[index]->type());
    };
    int result = load();
    for (const Expr& step : steps) {
      const std::optional<Opcode> opcode = OpcodeNamed(step.word);
      if (!opcode) throw ScriptError(step, "no such instruction");
      result = program.Apply(*opcode, result, OperandCount(*opcode) == 2 ? load() : 0);
    }
    return program.program();
  }

  Builder::RegionBody Body(const Expr& block) {
    return [this, &block](Builder& builder, const Values& parameters) -> Result<Values> {
      Names names = names_;
      return Evaluator(out_, builder, random_, names).Run(block.items, parameters);
    };
  }

  Values Control(const Expr& call) {
    Value* first = One(Item(call, 0));
    Values outputs;
    if (call.word == "If") {
      outputs = Must(call, builder_.If(first, Body(Item(call, 1)), Body(Item(call, 2))));
    } else {
      Value* condition = One(Item(call, 1));
      Values initial;
      for (size_t i = 2; i + 1 < call.items.size(); ++i) initial.push_back(One(call.items[i]));
      outputs = Must(call, builder_.Loop(first, condition, initial, Body(call.items.back())));
    }
    if (outputs.empty()) throw ScriptError(call, "no results");
    return outputs;
  }

  ScriptedGraph& out_;
  Builder& builder_;
  std::minstd_rand& random_;
  Names& names_;
};

}  // namespace

Tensors ScriptedGraph::MakeInputs(const Sizes& sizes) const {
  std::minstd_rand random(987654321);
  Tensors tensors;
  for (const Input& input : inputs) tensors.push_back(Draw(input, sizes, random));
  return tensors;
}

Result<ScriptedGraph> BuildScript(const Script& script) {
  ScriptedGraph out;
  Builder builder(out.graph);
  std::minstd_rand random(123456789);
  try {
    for (Value* result : Evaluator(out, builder, random, out.names).Run(script, {})) {
      out.graph.AddOutput("output" + std::to_string(out.graph.outputs().size()), result);
    }
  } catch (const ScriptError& error) {
    return Error(StatusCode::kInvalidModel, "%s", error.what());
  }
  return out;
}

Result<ScriptedGraph> BuildScript(std::string_view text) {
  TIERCEL_ASSIGN(const Script script, ParseScript(text));
  return BuildScript(script);
}

}  // namespace tiercel::graph
