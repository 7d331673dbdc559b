#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// Beyond this many items, a loop at run time is better than as many nodes.
constexpr int64_t kMaxUnrolledItems = 4096;

const Binding& SequenceInput(Node& node, int index) {
  const Binding& input = node.AnyInput(index);
  const graph::Value* value = input.value();
  if (input.known_sequence() == nullptr &&
      (value == nullptr || !IsHandle(value->type()) || input.is_optional())) {
    Invalid("expected input %d to be a sequence", index);
  }
  return input;
}

Tensor Length(const Binding& sequence) {
  const KnownSequence* known = sequence.known_sequence();
  return known != nullptr ? known->emitter->Number(kInt64, known->items.size())
                          : sequence.AsValue().Dim(0);
}

// Counted from the front, if it and the sequence are known. `past_end` admits the length itself.
std::optional<int64_t> KnownPosition(const Binding& sequence, Tensor position,
                                     bool past_end = false) {
  const std::optional<Ints> given = position.KnownInts();
  if (sequence.known_sequence() == nullptr || !given) return std::nullopt;
  const int64_t length = std::ssize(sequence.known_sequence()->items);
  if (given->front() < -length || given->front() >= length + past_end) {
    Invalid("expected a position in a sequence of %" PRId64 ", found %" PRId64, length,
            given->front());
  }
  return given->front() + (given->front() < 0 ? length : 0);
}

// Counted from the front. Going through a Gather makes a position out of range an error.
Tensor CheckedPosition(Tensor length, Tensor position, bool past_end = false) {
  if (!past_end) return position.emit().Iota(length).Gather(0, position);
  const Tensor gaps = position.emit().Iota(length + 1);
  return gaps.Gather(0, Select(position < 0, position - 1, position));
}

Tensor PositionInput(Node& node, int index, const TensorOrNumber& absent) {
  const std::optional<Tensor> given = node.OptionalInput(index);
  return given ? OneElement(*given).Cast(kInt64) : absent.ToTensor(node.emit(), kInt64);
}

Binding At(const Binding& sequence, Tensor position) {
  if (const std::optional<int64_t> known = KnownPosition(sequence, position))
    return sequence.known_sequence()->items[*known];
  return Unbox(sequence.AsValue().Gather(0, position), sequence.item_rank());
}

// One sequence for each of the results of `make(i)`, with i below `count`.
Bindings Generate(Tensor count, const std::function<Tensors(Tensor)>& make) {
  Emitter& emit = count.emit();
  const int64_t known = count.KnownInts().value_or(Ints{0}).front();
  if (known > 0 && known <= kMaxUnrolledItems) {
    std::vector<KnownSequence> sequences;
    for (int64_t i = 0; i < known; ++i) {
      const Tensors items = make(emit.Number(kInt64, i));
      for (size_t k = 0; k < items.size(); ++k) {
        if (i == 0) sequences.push_back({&emit, items[k].type(), {}});
        sequences[k].items.push_back(items[k]);
      }
    }
    return {sequences.begin(), sequences.end()};
  }
  Tensors items;
  const Tensors handles = Repeat(count, {}, [&](Tensor i, const Tensors&) {
    items = make(i);
    Tensors boxed;
    for (const Tensor& item : items) boxed.push_back(Box(item));
    return boxed;
  });
  Bindings sequences;
  for (size_t k = 0; k < handles.size(); ++k)
    sequences.emplace_back(handles[k], items[k].value()->rank());
  return sequences;
}

void SequenceInsert(Node& node) {
  const Binding& sequence = SequenceInput(node, 0);
  const Tensor item = node.Input(1);
  const bool appends = node.AnyInput(2).empty();
  const Tensor position = PositionInput(node, 2, Length(sequence));
  if (const std::optional<int64_t> known = KnownPosition(sequence, position, true)) {
    KnownSequence longer = *sequence.known_sequence();
    longer.items.insert(longer.items.begin() + *known, item);
    return node.Output(longer);
  }
  const Tensor handles = sequence.AsValue();
  Tensors parts = {handles, Box(item).Unsqueeze({0})};
  if (!appends) {
    const Tensor cut = CheckedPosition(handles.Dim(0), position, true);
    parts = {handles.Slice(0, 0, cut), parts[1], handles.Slice(0, cut, kEnd)};
  }
  node.Output({Concat(0, parts), MergeItemRanks(sequence.item_rank(), item.value()->rank())});
}

void SequenceErase(Node& node) {
  const Binding& sequence = SequenceInput(node, 0);
  const Tensor position = PositionInput(node, 1, -1);
  if (const std::optional<int64_t> known = KnownPosition(sequence, position)) {
    KnownSequence shorter = *sequence.known_sequence();
    shorter.items.erase(shorter.items.begin() + *known);
    return node.Output(shorter);
  }
  const Tensor handles = sequence.AsValue();
  const Tensor cut = CheckedPosition(handles.Dim(0), position);
  node.Output({Concat(0, {handles.Slice(0, 0, cut), handles.Slice(0, cut + 1, kEnd)}),
               sequence.item_rank()});
}

void SplitToSequence(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const int axis = node.Axis(x, 0);
  const std::optional<Tensor> given = node.OptionalInput(1);
  const bool squeezes = !node.Flag("keepdims", true) && !given;
  const Tensor split = given ? given->Cast(kInt64) : emit.Number(kInt64, 1);
  const bool listed = split.rank() != 0;
  Ints starts = {0};
  for (const int64_t size : split.KnownInts().value_or(Ints())) {
    if (size < (listed ? 0 : 1)) Invalid("expected a size to split into, found %" PRId64, size);
    starts.push_back(starts.back() + size);
  }
  const bool fixed = listed && split.KnownInts();
  if (fixed && x.KnownDim(axis).value_or(starts.back()) != starts.back()) {
    Invalid("expected sizes that add up to axis %d of %s, found %" PRId64, axis,
            x.Describe().c_str(), starts.back());
  }
  const auto part = [&](Tensor i) -> Tensors {
    const Tensor size = listed ? split.Gather(0, i) : split;
    const Tensor start = fixed    ? emit.List(starts).Gather(0, i)
                         : listed ? split.Slice(0, 0, i).Reduce(ReduceKind::kSum, {0})
                                  : i * size;
    const Tensor slice = x.Slice(axis, start, start + size);
    return {squeezes ? slice.Squeeze({axis}) : slice};
  };
  node.Output(Generate(listed ? split.Dim(0) : (x.Dim(axis) + split - 1) / split, part)[0]);
}

void ConcatFromSequence(Node& node) {
  const Binding& sequence = SequenceInput(node, 0);
  const int64_t axis = node.Int("axis");
  const bool stacks = node.Flag("new_axis");
  if (const KnownSequence* known = sequence.known_sequence()) {
    Tensors parts;
    for (const Tensor& item : known->items) parts.push_back(stacks ? item.Unsqueeze({axis}) : item);
    return node.Output(Concat(axis, parts));
  }
  if (stacks) {
    const Tensor stacked = Repeat(Length(sequence), {}, [&](Tensor i, const Tensors&) {
      return Tensors{At(sequence, i).tensor()};
    })[0];
    return node.Output(axis == 0 ? stacked : stacked.MoveAxis(0, axis));
  }
  const Tensor first = At(sequence, node.emit().Number(kInt64, 0)).tensor();
  node.Output(Repeat(Length(sequence) - 1, {first}, [&](Tensor i, const Tensors& so_far) {
    return Tensors{Concat(axis, {so_far[0], At(sequence, i + 1).tensor()})};
  })[0]);
}

void SequenceMap(Node& node) {
  const SourceGraph& body = node.Subgraph("body");
  const auto apply = [&](Tensor i) {
    Bindings arguments;
    for (int k = 0; k < node.input_count(); ++k) {
      const Binding& input = node.AnyInput(k);
      const bool is_tensor = input.value() != nullptr && !IsHandle(input.value()->type());
      arguments.push_back(is_tensor ? input : At(SequenceInput(node, k), i));
    }
    Tensors results;
    for (const Binding& result : node.Lower(body, arguments)) results.push_back(result.tensor());
    return results;
  };
  for (const Binding& sequence : Generate(Length(SequenceInput(node, 0)), apply))
    node.Output(sequence);
}

void Optional(Node& node) {
  const SourcePort* type = node.Find<SourcePort>("type");
  const Binding& input = node.AnyInput(0);
  if (!input.empty()) return node.Output({Box(input.AsValue()), input.item_rank()});
  if (type == nullptr) Invalid("expected an input or the attribute 'type', found neither");
  SourcePort optional = *type;
  optional.containers.insert(optional.containers.begin(), ValueKind::kOptional);
  node.Output({node.emit().Number(kInt64, 0).Cast(TypeOf(optional)), kNoItemsYet});
}

void OptionalHasElement(Node& node) {
  const Binding& input = node.AnyInput(0);
  node.Output(input.is_optional() ? 0 < input.AsValue().Cast(kInt64)
                                  : node.emit().Number(kBool, !input.empty()));
}

void OptionalGetElement(Node& node) {
  const Binding& input = node.AnyInput(0);
  if (input.empty()) Invalid("expected input 0, found it missing");
  node.Output(input.is_optional() ? Unbox(input.AsValue(), input.item_rank()) : input);
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", ConcatFromSequence},
    {"Optional", Optional},
    {"OptionalGetElement", OptionalGetElement},
    {"OptionalHasElement", OptionalHasElement},
    {"SequenceAt",
     [](Node& n) { n.Output(At(SequenceInput(n, 0), OneElement(n.Input(1)).Cast(kInt64))); }},
    {"SequenceConstruct",
     [](Node& n) { n.Output(KnownSequence{&n.emit(), n.Input(0).type(), n.InputsFrom(0)}); }},
    {"SequenceEmpty",
     [](Node& n) { n.Output(KnownSequence{&n.emit(), ToDType(n.Int("dtype", 1)), {}}); }},
    {"SequenceErase", SequenceErase},
    {"SequenceInsert", SequenceInsert},
    {"SequenceLength", [](Node& n) { n.Output(Length(SequenceInput(n, 0))); }},
    {"SequenceMap", SequenceMap},
    {"SplitToSequence", SplitToSequence},
};

}  // namespace

Operators SequenceOperators() { return kSequenceOperators; }

}  // namespace tiercel::onnx
