#include "serialization/onnx/binding.h"

#include <algorithm>

namespace tiercel::onnx {

int MergeItemRanks(int a, int b) {
  if (a == kNoItemsYet || b == kNoItemsYet) return std::max(a, b);
  return a == b ? a : kAnyItemRank;
}

Binding::Binding(KnownSequence sequence) : item_rank_(kNoItemsYet) {
  for (const Tensor& item : sequence.items) {
    if (item.type() != sequence.item_type) {
      Invalid("expected every item to be %s, found %s", NameOf(sequence.item_type),
              item.Describe().c_str());
    }
    item_rank_ = MergeItemRanks(item_rank_, item.value()->rank());
  }
  held_ = std::move(sequence);
}

Binding::Binding(Emitter& emitter, const SourceTensor& constant)
    : held_(constant.type == DType::kString
                ? Strings(emitter, constant.shape, constant.strings)
                : emitter.Constant(constant.type, constant.shape, constant.bytes)) {}

bool Binding::is_optional() const {
  return value() != nullptr && IsHandle(value()->type()) && value()->rank() == 0;
}

int Binding::item_rank() const {
  return value() != nullptr && !IsHandle(value()->type()) ? value()->rank() : item_rank_;
}

Tensor Binding::tensor() const {
  if (empty()) Invalid("expected a tensor, found nothing");
  if (value() == nullptr || IsHandle(value()->type()))
    Invalid("expected a tensor, found a sequence, an optional or a map");
  return std::get<Tensor>(held_);
}

Tensor Binding::AsValue() const {
  if (empty()) Invalid("expected a value, found nothing");
  const KnownSequence* sequence = known_sequence();
  if (sequence == nullptr) return std::get<Tensor>(held_);
  if (sequence->items.empty()) return sequence->emitter->List({}).Cast(Boxed(sequence->item_type));
  Tensors handles;
  for (const Tensor& item : sequence->items) handles.push_back(Box(item).Unsqueeze({0}));
  return Concat(0, handles);
}

Tensor Box(Tensor x) { return x.emit().Add(BoxOp(), {x}); }

Binding Unbox(Tensor handle, int item_rank) {
  // Only sequences and maps lie inside other containers, and both are lists of handles.
  const int rank = HandleDepth(handle.type()) > 1 ? 1 : std::max(item_rank, kAnyItemRank);
  return {handle.emit().Add(UnboxOp{rank}, {handle}), item_rank};
}

Tensor Strings(Emitter& emitter, const Dims& shape, const std::vector<std::string>& strings) {
  // One more, so that even an empty tensor has an address.
  std::vector<int64_t> numbers(strings.size() + 1);
  std::ranges::transform(strings, numbers.begin(), [&](const std::string& text) {
    if (text.find('\0') != std::string::npos)
      Unsupported("a string holds a zero byte after '%.40s'", text.c_str());
    return emitter.builder().graph().InternString(text);
  });
  return emitter.Constant(DType::kString, shape, graph::AdoptBytes(std::move(numbers)));
}

DType TypeOf(const SourcePort& port) {
  const std::vector<ValueKind>& kinds = port.containers;
  DType type = ToDType(port.onnx_type);
  for (size_t level = 0; level < kinds.size(); ++level) {
    if (level == kMaxHandleDepth || (level > 0 && (kinds[level] == ValueKind::kOptional ||
                                                   kinds[level - 1] == ValueKind::kMap))) {
      Unsupported("its sequences, optionals and maps nest in a way that no operator takes");
    }
    type = Boxed(type);
  }
  return type;
}

}  // namespace tiercel::onnx
