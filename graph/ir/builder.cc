#include "graph/ir/builder.h"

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

}  // namespace tiercel::graph
