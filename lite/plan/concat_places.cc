#include "lite/plan/concat_places.h"

#include <algorithm>
#include <ranges>

#include "dnn/core/views.h"

namespace tiercel::lite {
namespace {

// Kernels lose more on runs shorter than a cache line than the copy costs.
constexpr int64_t kLeastRunBytes = 64;

// Whether the tensor is evenly spaced runs that kernels can move in aligned vectors.
bool HasLongRuns(TensorDesc desc) {
  CoalesceDims({&desc, 1});
  const auto bytes = static_cast<int64_t>(SizeOf(desc.type));
  return desc.rank() == 2 && desc.strides[1] == 1 && desc.shape[1] * bytes >= kLeastRunBytes &&
         desc.strides[0] * bytes % kBindingAlignment == 0;
}

}  // namespace

int32_t ConcatPlaces::TensorOf(const TensorView& view) const {
  return view.storage < std::ssize(tensor_of_storage_) ? tensor_of_storage_[view.storage] - 1 : -1;
}

// The operators whose usual kernels, on the CPU and CUDA, write an output with gaps and read such
// inputs as they lie. Other kernels make the copy that the Concat would have.
bool ConcatPlaces::TakesGaps(const Op& op) const {
  const uint16_t id = IdOf(op);
  return id == MapOp::kId || id == ConcatOp::kId || IsView(op) || OperandsOf(op).shapes_only ||
         id == ConvOp::kId || id == MatMulOp::kId || id == ResampleOp::kId ||
         (on_gpu_ && id == GatherOp::kId);
}

Status ConcatPlaces::Note(const Call& call, bool is_movable, bool may_pass_in_group) {
  const bool takes_gaps = TakesGaps(*call.op);
  for (const TensorView& input : call.inputs) {
    if (const int32_t read = TensorOf(input); read >= 0) tensors_[read].may_have_gaps &= takes_gaps;
  }
  if (!is_movable) return {};
  const TensorView& output = call.outputs[0];
  if (IsOpaque(output.desc.type) || output.desc.elements() == 0) return {};
  TIERCEL_TRY(
      tensors_.Append({call.step->first_output, output.desc, takes_gaps && !may_pass_in_group}));
  TIERCEL_TRY(tensor_of_storage_.Resize(output.storage + 1));
  tensor_of_storage_[output.storage] = static_cast<int32_t>(tensors_.size());
  const auto* concat = std::get_if<ConcatOp>(call.op);
  return concat != nullptr ? NoteParts(call, concat->axis) : Status();
}

Status ConcatPlaces::NoteParts(const Call& call, int axis) {
  const int32_t concat = TensorOf(call.outputs[0]);
  int64_t start = 0;
  for (size_t i = 0; i < call.inputs.size();) {
    // Slices of one tensor may come together again.
    TensorView joined = call.inputs[i];
    int64_t& size = joined.desc.shape[axis];
    for (++i; i < call.inputs.size(); ++i) {
      const TensorView& next = call.inputs[i];
      if (next.storage != joined.storage || next.desc.strides != joined.desc.strides ||
          next.offset != joined.offset + size * joined.desc.strides[axis]) {
        break;
      }
      size += next.desc.shape[axis];
    }
    const int32_t tensor = TensorOf(joined);
    if (tensor >= 0 && joined.desc.IsDense() && joined.desc.type == call.outputs[0].desc.type &&
        joined.desc.elements() == tensors_[tensor].desc.elements()) {
      TIERCEL_TRY(parts_.Append({tensor, concat, axis, start, size}));
    }
    start += size;
  }
  return {};
}

// From the last, so that a Concat has its own place before its parts get theirs.
void ConcatPlaces::Settle() {
  for (const Part& part : parts_ | std::views::reverse) Place(part);
}

void ConcatPlaces::Place(const Part& part) {
  Tensor& tensor = tensors_[part.tensor];
  Tensor& concat = tensors_[part.concat];
  TensorDesc region = concat.desc;
  region.shape[part.axis] = part.size;
  const int64_t offset = concat.offset + part.start * region.strides[part.axis];
  const std::optional<TensorDesc> desc = Reshaped(region, tensor.desc.shape);
  if (tensor.whole >= 0 || !desc || offset * SizeOf(region.type) % kBindingAlignment != 0) return;
  if (!region.IsDense()) {
    if (!tensor.may_have_gaps || !HasLongRuns(region)) return;
    tensor.desc = *desc;
  }
  if (concat.whole < 0) concat.whole = part.concat;
  tensor.whole = concat.whole;
  tensor.offset = offset;
}

Result<std::optional<TensorView>> ConcatPlaces::Take(uint32_t value, DType declared_type,
                                                     const TensorDesc& desc, PlanBuilder& builder) {
  const Tensor* tensor = std::ranges::lower_bound(tensors_, value, {}, &Tensor::value);
  if (tensor == tensors_.end() || tensor->value != value || tensor->whole < 0 ||
      tensor->desc.type != desc.type) {
    return std::optional<TensorView>();
  }
  Tensor& whole = tensors_[tensor->whole];
  if (whole.storage < 0) {
    TIERCEL_ASSIGN(const TensorView all, builder.AddTemporary(declared_type, whole.desc));
    whole.storage = all.storage;
  }
  return std::optional(TensorView{tensor->desc, declared_type, whole.storage, tensor->offset});
}

}  // namespace tiercel::lite
