#include "graph/ir/builder.h"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "dnn/core/elements.h"
#include "graph/ir/inference.h"

namespace tiercel::graph {
namespace {

Value* OneElement(Graph& graph, tiercel::Scalar value, DType from, DType to) {
  std::vector<int64_t> storage(1);
  StoreScalar(storage.data(), to, 0, CastScalar(value, from, to));
  return graph.Constant(to, {}, AdoptBytes(std::move(storage)));
}

Result<Value*> ReadDims(Builder& builder, Value* x, const std::vector<int64_t>& axes, bool scalar) {
  std::vector<int64_t> code;
  for (const int64_t axis : axes) {
    if (x->has_rank() && (axis < 0 || axis >= x->rank())) {
      return Error(StatusCode::kInvalidModel, "axis %" PRId64 " is out of range for rank %d", axis,
                   x->rank());
    }
    code.insert(code.end(), {static_cast<int64_t>(ShapeOpcode::kDim), 0, axis});
  }
  return builder.Add(ShapeExprOp{code, scalar}, {x});
}

Status RequireOne(const Symbols& symbols, const Value* value, DType type, const char* role) {
  const bool several = value->has_rank() && symbols.ProveDifferent(Product(value->shape()), 1);
  if (value->type() == type && !several) return {};
  return Error(StatusCode::kInvalidModel, "expected %s to be one %s, found %s of shape %s", role,
               NameOf(type), NameOf(value->type()), symbols.Text(value->shape()).c_str());
}

Status RequireSameType(const Value* a, const Value* b, const char* role, size_t index) {
  if (a->type() == b->type()) return {};
  return Error(StatusCode::kInvalidModel, "expected %s %zu to have one type, found %s and %s", role,
               index, NameOf(a->type()), NameOf(b->type()));
}

// The dimensions on which two tensors provably agree, and Unknown for the rest.
std::optional<Shape> CommonShape(const Value* a, const Value* b) {
  if (!a->has_rank() || a->rank() != b->rank()) return std::nullopt;
  Shape shape = a->shape();
  for (int i = 0; i < shape.size(); ++i) {
    if (shape[i] != b->shape()[i]) shape[i] = Dim::Unknown();
  }
  return shape;
}

// Gives each Unknown dimension a symbol.
TensorFacts Instantiate(Symbols& symbols, Scope scope, DType type, std::optional<Shape> shape) {
  for (int i = 0; shape && i < shape->size(); ++i) {
    if ((*shape)[i].unknown()) (*shape)[i] = symbols.NewSize(scope);
  }
  return {type, std::move(shape), std::nullopt};
}

// Forgets what a carried value does not keep from one iteration to the next. With `wholly`, one
// change forgets every dimension, which bounds the number of attempts.
bool Widen(Symbols& symbols, std::optional<Shape>& assumed, const Value* next, bool wholly) {
  if (!assumed) return false;
  if (assumed->size() != next->rank()) {
    assumed.reset();
    return true;
  }
  bool changed = false;
  for (int i = 0; i < assumed->size(); ++i) {
    Dim& dim = (*assumed)[i];
    if (dim.unknown() || symbols.Resolve(dim) == next->shape()[i]) continue;
    dim = Dim::Unknown();
    changed = true;
  }
  if (changed && wholly) assumed = Shape(assumed->size(), Dim::Unknown());
  return changed;
}

Result<std::optional<Shape>> StackedShape(const Value* scan) {
  if (!scan->has_rank()) return std::optional<Shape>();
  if (scan->rank() == kMaxRank) {
    return Error(StatusCode::kUnsupported, "a scan output is over the rank limit of %d", kMaxRank);
  }
  Shape shape = {Dim::Unknown()};
  for (const Dim& dim : scan->shape()) shape.push_back(dim.number() ? dim : Dim::Unknown());
  return std::optional(shape);
}

Status CheckLoopResults(const Symbols& symbols, const Values& results, const Values& initial) {
  if (results.size() <= initial.size()) {
    return Error(StatusCode::kInvalidModel,
                 "expected the body to give a condition and %zu carried values, found %zu results",
                 initial.size(), results.size());
  }
  for (size_t i = 0; i < initial.size(); ++i) {
    TIERCEL_TRY(RequireSameType(initial[i], results[i + 1], "carried value", i));
  }
  return RequireOne(symbols, results[0], DType::kBool, "the body's condition");
}

}  // namespace

Node* Builder::Place(Node* node) {
  node->sources = sources_;
  region_->Insert(node, before_);
  return node;
}

Result<Node*> Builder::AddNode(const Op& op, Values inputs) {
  for (Value*& input : inputs) input = Capture(input);
  TIERCEL_ASSIGN(auto outputs, InferFacts(graph_->symbols(), region_->scope(), op, inputs));
  return Place(graph_->NewNode(op, std::move(inputs), std::move(outputs)));
}

Result<Value*> Builder::Add(const Op& op, Values inputs) {
  TIERCEL_ASSIGN(Node* const node, AddNode(op, std::move(inputs)));
  return node->output();
}

Value* Builder::Scalar(DType type, double value) const {
  return OneElement(*graph_, {.real = value}, DType::kFloat64, type);
}

Value* Builder::Integer(int64_t value, DType type) const {
  return OneElement(*graph_, {.integer = value}, DType::kInt64, type);
}

Value* Builder::Integers(const std::vector<int64_t>& values) const {
  return graph_->Constant(DType::kInt64, {std::ssize(values)}, AdoptBytes(values));
}

Result<Value*> Builder::Apply(Opcode opcode, Values inputs) {
  if (std::ssize(inputs) != OperandCount(opcode)) {
    return Error(StatusCode::kInvalidModel, "expected %d inputs, found %zu", OperandCount(opcode),
                 inputs.size());
  }
  ProgramBuilder program;
  int registers[3] = {};
  for (int i = 0; i < std::ssize(inputs); ++i) registers[i] = program.Input(i, inputs[i]->type());
  program.Apply(opcode, registers[0], registers[1], registers[2]);
  return Add(MapOp{program.program()}, std::move(inputs));
}

Result<Value*> Builder::Cast(Value* x, DType type) {
  if (x->type() == type) return x;
  ProgramBuilder program;
  program.Cast(program.Input(0, x->type()), type);
  return Add(MapOp{program.program()}, {x});
}

Result<Value*> Builder::Quantize(Value* x, Value* scale, Value* zero, DType type) {
  const Values inputs = {x, scale, zero};
  ProgramBuilder program;
  for (int i = 0; i < 3; ++i) program.Input(i, inputs[i]->type());
  program.Quantize(0, 1, 2, type);
  return Add(MapOp{program.program()}, inputs);
}

Result<Value*> Builder::Transpose(Value* x, const Dims& permutation) {
  TransposeOp op = {permutation};
  for (int64_t& axis : op.permutation) axis += axis < 0 ? permutation.size() : 0;
  return Add(op, {x});
}

Result<Value*> Builder::Reshape(Value* x, const std::vector<int64_t>& target) {
  return Add(ReshapeOp{ReshapeMode::kTarget}, {x, Integers(target)});
}

Result<Value*> Builder::Squeeze(Value* x, const std::vector<int64_t>& axes) {
  return Add(ReshapeOp{ReshapeMode::kSqueeze}, {x, Integers(axes)});
}

Result<Value*> Builder::Unsqueeze(Value* x, const std::vector<int64_t>& axes) {
  return Add(ReshapeOp{ReshapeMode::kUnsqueeze}, {x, Integers(axes)});
}

Result<Value*> Builder::Slice(Value* x, int64_t axis, int64_t start, int64_t end) {
  return Add(SliceOp{}, {x, Integers({start}), Integers({end}), Integers({axis}), Integers({1})});
}

Result<Value*> Builder::ShapeOf(Value* x) {
  const int64_t code[] = {static_cast<int64_t>(ShapeOpcode::kAllDims), 0};
  return Add(ShapeExprOp{code, false}, {x});
}

Result<Value*> Builder::DimsOf(Value* x, const std::vector<int64_t>& axes) {
  return ReadDims(*this, x, axes, false);
}

Result<Value*> Builder::DimOf(Value* x, int axis) { return ReadDims(*this, x, {axis}, true); }

Value* Builder::Capture(Value* value) {
  if (parent_ == nullptr || value->is_constant() || value->region() == region_) return value;
  Value* outer = parent_->Capture(value);
  Value*& parameter = parameter_of_[outer];
  if (parameter == nullptr) {
    parameter = graph_->AddParameter(*region_, outer->facts());
    parameter->name = outer->name;
    captured_.push_back(outer);
  }
  return parameter;
}

Builder Builder::Nested() {
  Builder nested(*graph_, *graph_->NewRegion(), nullptr);
  nested.parent_ = this;
  nested.sources_ = sources_;
  return nested;
}

Status Builder::Fill(const RegionBody& body) {
  // A copy, since capturing adds parameters.
  TIERCEL_ASSIGN(Values results, body(*this, Values(region_->parameters())));
  for (Value*& result : results) result = Capture(result);
  region_->SetResults(std::move(results));
  return {};
}

Result<Values> Builder::If(Value* condition, const RegionBody& then_body,
                           const RegionBody& else_body) {
  Symbols& symbols = graph_->symbols();
  TIERCEL_TRY(RequireOne(symbols, condition, DType::kBool, "the condition"));
  Builder yes = Nested();
  Builder no = Nested();
  std::vector<TensorFacts> outputs;
  const auto build = [&]() -> Status {
    TIERCEL_TRY(yes.Fill(then_body));
    // Capturing in turn leaves both branches with the same parameters in the same order.
    for (Value* value : yes.captured_) no.Capture(value);
    TIERCEL_TRY(no.Fill([&](Builder& builder, const Values&) { return else_body(builder, {}); }));
    for (Value* value : no.captured_) yes.Capture(value);
    const Values& first = yes.region_->results();
    const Values& second = no.region_->results();
    if (first.size() != second.size()) {
      return Error(StatusCode::kInvalidModel,
                   "expected as many results from both branches, found %zu and %zu", first.size(),
                   second.size());
    }
    for (size_t i = 0; i < first.size(); ++i) {
      TIERCEL_TRY(RequireSameType(first[i], second[i], "result", i));
      // What both branches agree on mentions the symbols of neither.
      outputs.push_back(Instantiate(symbols, region_->scope(), first[i]->type(),
                                    CommonShape(first[i], second[i])));
    }
    return {};
  };
  if (Status status = build(); !status.ok()) {
    yes.region_->Clear();
    no.region_->Clear();
    return status;
  }
  Values inputs = {Capture(condition)};
  inputs.insert(inputs.end(), yes.captured_.begin(), yes.captured_.end());
  return Place(graph_->NewNode(IfOp{}, inputs, outputs, {yes.region_, no.region_}))->outputs();
}

Result<Values> Builder::Loop(Value* trip_limit, Value* condition, const Values& initial,
                             const RegionBody& body) {
  Symbols& symbols = graph_->symbols();
  TIERCEL_TRY(RequireOne(symbols, trip_limit, DType::kInt64, "the trip limit"));
  TIERCEL_TRY(RequireOne(symbols, condition, DType::kBool, "the condition"));
  std::vector<std::optional<Shape>> assumed;
  for (const Value* value : initial) assumed.push_back(value->facts().shape);

  // Assumes that shapes stay as they start, and builds the body again until that is so.
  for (int attempt = 0;; ++attempt) {
    Builder inner = Nested();
    Region& region = *inner.region_;
    graph_->AddParameter(region, {DType::kInt64, Shape(), {{symbols.NewSize(region.scope())}}});
    graph_->AddParameter(region, {DType::kBool, Shape(), std::nullopt});
    for (size_t i = 0; i < initial.size(); ++i) {
      graph_->AddParameter(region,
                           Instantiate(symbols, region.scope(), initial[i]->type(), assumed[i]));
    }
    Status status = inner.Fill(body);
    if (status.ok()) status = CheckLoopResults(symbols, region.results(), initial);
    bool widened = false;
    for (size_t i = 0; status.ok() && i < initial.size(); ++i) {
      widened |= Widen(symbols, assumed[i], region.results()[i + 1], attempt > 0);
    }
    if (!status.ok() || widened) {
      region.Clear();
      TIERCEL_TRY(std::move(status));
      continue;
    }

    std::vector<TensorFacts> outputs;
    for (size_t i = 0; i + 1 < region.results().size(); ++i) {
      const Value* result = region.results()[i + 1];
      Result<std::optional<Shape>> shape = i < initial.size() ? assumed[i] : StackedShape(result);
      if (!shape.ok()) {
        region.Clear();
        return std::move(shape).status();
      }
      outputs.push_back(Instantiate(symbols, region_->scope(), result->type(), *shape));
    }
    Values inputs = {Capture(trip_limit), Capture(condition)};
    for (Value* value : initial) inputs.push_back(Capture(value));
    inputs.insert(inputs.end(), inner.captured_.begin(), inner.captured_.end());
    const LoopOp op = {static_cast<int>(initial.size())};
    return Place(graph_->NewNode(op, inputs, outputs, {&region}))->outputs();
  }
}

}  // namespace tiercel::graph
