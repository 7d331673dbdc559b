#include "graph/testing/interpreter.h"

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>

#include "dnn/core/elements.h"

namespace tiercel::graph {
namespace {

using reference::HostTensor;

int64_t IntegerAt(const HostTensor& tensor, int64_t index = 0) {
  return LoadScalar(tensor.bytes.data(), tensor.type, index).integer;
}

HostTensor ScalarTensor(DType type, int64_t value) {
  HostTensor tensor = {type, {}, std::vector<std::byte>(SizeOf(type))};
  StoreScalar(tensor.bytes.data(), type, 0, {.integer = value});
  return tensor;
}

Status RequireOne(const Dims& shape) {
  if (ElementCount(shape) == 1) return {};
  return Error(StatusCode::kInvalidArgument, "a condition or trip limit is not one element");
}

HostTensor Converted(const reference::TensorRef& x, DType type) {
  const int64_t count = ElementCount(x.shape);
  HostTensor y = {type, x.shape, std::vector<std::byte>(count * SizeOf(type))};
  ConvertElements(x.data, x.type, y.bytes.data(), type, count);
  return y;
}

// Takes float16 inputs in either width, and gives float32 for float16.
Result<Tensors> EvaluateWide(Op op, std::vector<reference::TensorRef> inputs) {
  Tensors widened(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].type != DType::kFloat16) continue;
    widened[i] = Converted(inputs[i], DType::kFloat32);
    inputs[i] = widened[i].ref();
  }
  std::vector<Instruction> program;
  if (auto* map = std::get_if<MapOp>(&op)) {
    for (Instruction instruction : map->program) {
      if (instruction.type == DType::kFloat16 && instruction.opcode != Opcode::kCast)
        instruction.type = DType::kFloat32;
      program.push_back(instruction);
    }
    map->program = program;
  }
  TIERCEL_ASSIGN(Tensors outputs, reference::Evaluate(op, inputs));
  for (HostTensor& y : outputs) {
    if (y.type == DType::kFloat16) y = Converted(y.ref(), DType::kFloat32);
  }
  return outputs;
}

// One run of one region.
class Frame {
 public:
  // `contradiction` receives the first claim that a run breaks.
  Frame(const Graph& graph, const Observer& observer, std::string& contradiction, bool wide)
      : graph_(graph), observer_(observer), contradiction_(contradiction), wide_(wide) {}

  Result<Tensors> Run(const Region& region, Tensors arguments) {
    Bind(region.parameters(), std::move(arguments));
    for (const Node* node = region.first(); node != nullptr; node = node->next()) {
      Result<Tensors> outputs = RunNode(*node);
      if (!outputs.ok()) return std::move(outputs).status().In("%s", NameOf(node->op()));
      if (observer_) observer_(*node, *outputs);
      Bind(node->outputs(), *std::move(outputs));
    }
    Tensors results = Read(region.results());
    for (size_t i = 0; i < results.size(); ++i) {
      const DType declared = region.results()[i]->type();
      if (wide_ && declared == DType::kFloat16) results[i] = Converted(results[i].ref(), declared);
    }
    return results;
  }

 private:
  void Claim(const Dim& claimed, int64_t found) {
    if (claimed.unknown()) return;
    const Symbols::Range range = graph_.symbols().RangeOf(claimed);
    const int64_t earlier = sizes_.try_emplace(claimed, found).first->second;
    if (contradiction_.empty() && (found < range.low || found > range.high || found != earlier)) {
      contradiction_ = graph_.symbols().Text(claimed) + " is " + std::to_string(found);
    }
  }

  void Bind(const std::vector<Value*>& values, Tensors tensors) {
    for (size_t i = 0; i < values.size(); ++i) {
      const TensorFacts& facts = values[i]->facts();
      const HostTensor& tensor = tensors_[values[i]] = std::move(tensors[i]);
      if (!facts.shape) continue;
      Claim(facts.shape->size(), tensor.shape.size());
      for (int axis = 0; axis < std::min(facts.shape->size(), tensor.shape.size()); ++axis) {
        Claim((*facts.shape)[axis], tensor.shape[axis]);
      }
      if (!facts.contents || std::ssize(*facts.contents) != ElementCount(tensor.shape)) continue;
      for (int k = 0; k < std::ssize(*facts.contents); ++k) {
        Claim((*facts.contents)[k], IntegerAt(tensor, k));
      }
    }
  }

  reference::TensorRef Ref(const Value* value) const {
    if (!value->is_constant()) return tensors_.at(value).ref();
    return {value->type(), value->fixed_shape().value_or(Dims()), value->data()};
  }

  Tensors Read(std::span<Value* const> values) const {
    Tensors tensors;
    for (const Value* value : values) {
      const reference::TensorRef ref = Ref(value);
      const auto* first = static_cast<const std::byte*>(ref.data);
      tensors.push_back(
          {ref.type, ref.shape, {first, first + ElementCount(ref.shape) * SizeOf(ref.type)}});
    }
    return tensors;
  }

  Result<Tensors> RunNode(const Node& node) {
    const int deciding = node.As<LoopOp>() != nullptr ? 2 : node.As<IfOp>() != nullptr ? 1 : 0;
    for (int i = 0; i < deciding; ++i) TIERCEL_TRY(RequireOne(Ref(node.input(i)).shape));
    if (node.As<LoopOp>() != nullptr) return RunLoop(node);
    if (node.As<IfOp>() != nullptr) {
      const bool condition = IntegerAt(Read({node.inputs().data(), 1})[0]) != 0;
      return Frame(graph_, observer_, contradiction_, wide_)
          .Run(*node.regions()[condition ? 0 : 1], Read(std::span(node.inputs()).subspan(1)));
    }
    std::vector<reference::TensorRef> inputs;
    for (const Value* input : node.inputs()) inputs.push_back(Ref(input));
    return wide_ ? EvaluateWide(node.op(), inputs) : reference::Evaluate(node.op(), inputs);
  }

  Result<Tensors> RunLoop(const Node& node) {
    const int carried = node.As<LoopOp>()->carried;
    Tensors state = Read(node.inputs());
    const int64_t limit = IntegerAt(state[0]);
    Tensors outputs(node.outputs().size());
    for (int k = carried; k < std::ssize(outputs); ++k) {
      outputs[k].type = node.output(k)->type();
      outputs[k].shape = {0};
      for (const Dim& dim : node.regions()[0]->results()[k + 1]->shape()) {
        outputs[k].shape.push_back(dim.number().value_or(0));
      }
    }
    for (int64_t i = 0; i < limit && IntegerAt(state[1]) != 0; ++i) {
      state[0] = ScalarTensor(DType::kInt64, i);
      state[1] = ScalarTensor(DType::kBool, 1);
      TIERCEL_ASSIGN(
          const Tensors results,
          Frame(graph_, observer_, contradiction_, wide_).Run(*node.regions()[0], state));
      TIERCEL_TRY(RequireOne(results[0].shape));
      std::copy_n(results.begin(), carried + 1, state.begin() + 1);
      for (int k = carried; k < std::ssize(outputs); ++k) {
        const HostTensor& row = results[k + 1];
        if (i > 0 && Dims(std::span(outputs[k].shape).subspan(1)) != row.shape) {
          return Error(StatusCode::kInvalidArgument, "a scan value changes its shape");
        }
        outputs[k].shape = {i + 1};
        for (const int64_t size : row.shape) outputs[k].shape.push_back(size);
        outputs[k].bytes.insert(outputs[k].bytes.end(), row.bytes.begin(), row.bytes.end());
      }
    }
    std::copy_n(state.begin() + 2, carried, outputs.begin());
    return outputs;
  }

  const Graph& graph_;
  const Observer& observer_;
  std::string& contradiction_;
  bool wide_;
  std::unordered_map<const Value*, HostTensor> tensors_;
  std::map<Dim, int64_t> sizes_;
};

}  // namespace

Result<Tensors> Interpret(const Graph& graph, const Tensors& inputs, const Observer& observer) {
  std::string contradiction;
  Result<Tensors> outputs = Frame(graph, observer, contradiction, false).Run(graph.main(), inputs);
  if (!outputs.ok() || contradiction.empty()) return outputs;
  return Error(StatusCode::kInternal, "against what the graph claims, %s", contradiction.c_str());
}

Result<Tensors> InterpretWide(const Graph& graph, const Tensors& inputs) {
  std::string contradiction;
  return Frame(graph, {}, contradiction, true).Run(graph.main(), inputs);
}

}  // namespace tiercel::graph
