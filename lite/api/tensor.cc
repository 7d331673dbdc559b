// The C API's Tensors.

#include "lite/api/handles.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

Result<TensorDesc> ReadDesc(tiercel_dtype type, int32_t rank, const int64_t* shape,
                            const int64_t* strides) {
  if (tiercel_dtype_size(type) == 0) return Error(kInvalid, "%d is not an element type", type);
  TIERCEL_ASSIGN(const Dims dims, ReadShape(rank, shape));
  TensorDesc desc = TensorDesc::Dense(static_cast<DType>(type), dims);
  for (int axis = 0; strides != nullptr && axis < rank; ++axis) {
    if (dims[axis] <= 1) continue;
    const int64_t limit = kMaxElements / (dims[axis] - 1);
    if (strides[axis] < -limit || strides[axis] > limit) {
      return Error(kInvalid, "the strides %s reach too far",
                   DimsText({strides, strides + rank}).c_str());
    }
    desc.strides[axis] = strides[axis];
  }
  return desc;
}

const TensorDesc& DescOf(const tiercel_tensor* tensor) {
  static constexpr TensorDesc kNone;
  return tensor != nullptr ? FromHandle(tensor)->desc() : kNone;
}

Status RequireCopyArguments(const tiercel_tensor* tensor, const void* host, size_t bytes) {
  TIERCEL_TRY(RequireArgument(tensor, "tensor"));
  return bytes != 0 ? RequireArgument(host, "source or target") : Status();
}

Result<Shared<HostMemory>> CallersMemory() {
  return Shared<HostMemory>::Make(SystemMemory(), SystemMemory(), SIZE_MAX);
}

Status CheckItems(tiercel_kind kind, std::span<const tiercel_tensor* const> items) {
  if (kind < TIERCEL_SEQUENCE || kind > TIERCEL_MAP)
    return Error(kInvalid, "%d is not a kind of container", kind);
  for (const tiercel_tensor* item : items) TIERCEL_TRY(RequireArgument(item, "items[i]"));
  if (kind == TIERCEL_OPTIONAL && items.size() > 1)
    return Error(kInvalid, "expected at most 1 item in an optional, found %zu", items.size());
  if (kind == TIERCEL_MAP && (items.size() != 2 || DescOf(items[0]).rank() != 1 ||
                              DescOf(items[0]).shape != DescOf(items[1]).shape)) {
    return Error(kInvalid,
                 "expected a map's keys and values as two tensors of rank 1 and equal length");
  }
  return {};
}

}  // namespace

Result<Dims> ReadShape(int32_t rank, const int64_t* shape) {
  if (rank < 0 || rank > kMaxRank)
    return Error(kInvalid, "expected a rank from 0 to %d, found %d", kMaxRank, rank);
  if (rank > 0) TIERCEL_TRY(RequireArgument(shape, "shape"));
  const Dims dims(std::span(shape, rank));
  if (IsValidShape(dims)) return dims;
  return Error(kInvalid, "the shape %s is negative or too large", DimsText(dims).c_str());
}

// Inside a namespace, GCC does not give a definition the visibility of its declaration.
#pragma GCC visibility push(default)
extern "C" {

tiercel_error* tiercel_tensor_create(tiercel_dtype type, int32_t rank, const int64_t* shape,
                                     tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    TIERCEL_ASSIGN(const TensorDesc desc, ReadDesc(type, rank, shape, nullptr));
    TIERCEL_ASSIGN(const Shared<HostMemory> memory, CallersMemory());
    return Tensor::OnHost(memory, desc);
  });
}

tiercel_error* tiercel_tensor_create_on_device(const tiercel_model* model, tiercel_dtype type,
                                               int32_t rank, const int64_t* shape,
                                               tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    TIERCEL_TRY(RequireArgument(model, "model"));
    TIERCEL_ASSIGN(const TensorDesc desc, ReadDesc(type, rank, shape, nullptr));
    return Tensor::OnDevice(Shared<Model>(FromHandle(model)), desc);
  });
}

tiercel_error* tiercel_tensor_create_pinned(const tiercel_model* model, tiercel_dtype type,
                                            int32_t rank, const int64_t* shape,
                                            tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    TIERCEL_TRY(RequireArgument(model, "model"));
    TIERCEL_ASSIGN(const TensorDesc desc, ReadDesc(type, rank, shape, nullptr));
    return Tensor::Pinned(Shared<Model>(FromHandle(model)), desc);
  });
}

tiercel_error* tiercel_tensor_wrap(void* data, tiercel_dtype type, int32_t rank,
                                   const int64_t* shape, const int64_t* strides, const char* device,
                                   tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    TIERCEL_ASSIGN(const TensorDesc desc, ReadDesc(type, rank, shape, strides));
    TIERCEL_ASSIGN(const DeviceId id, DeviceId::Parse(device));
    return Tensor::Wrap(data, desc, id);
  });
}

tiercel_error* tiercel_tensor_create_container(tiercel_kind kind,
                                               const tiercel_tensor* const* items, size_t count,
                                               tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    if (count != 0) TIERCEL_TRY(RequireArgument(items, "items"));
    TIERCEL_TRY(CheckItems(kind, {items, count}));
    TIERCEL_ASSIGN(const Shared<HostMemory> memory, CallersMemory());
    TIERCEL_ASSIGN(Shared<Tensor> container,
                   Tensor::Container(memory, static_cast<ValueKind>(kind), count));
    for (size_t i = 0; i < count; ++i) container->items()[i] = Shared<Tensor>(FromHandle(items[i]));
    return container;
  });
}

void tiercel_tensor_free(tiercel_tensor* tensor) { Shared<Tensor>::Drop(FromHandle(tensor)); }

tiercel_dtype tiercel_tensor_type(const tiercel_tensor* tensor) {
  return static_cast<tiercel_dtype>(DescOf(tensor).type);
}

int32_t tiercel_tensor_rank(const tiercel_tensor* tensor) { return DescOf(tensor).rank(); }

const int64_t* tiercel_tensor_shape(const tiercel_tensor* tensor) {
  return DescOf(tensor).shape.data();
}

const int64_t* tiercel_tensor_strides(const tiercel_tensor* tensor) {
  return DescOf(tensor).strides.data();
}

size_t tiercel_tensor_element_count(const tiercel_tensor* tensor) {
  return tensor != nullptr ? DescOf(tensor).elements() : 0;
}

void* tiercel_tensor_data(const tiercel_tensor* tensor) {
  return tensor != nullptr ? FromHandle(tensor)->data() : nullptr;
}

const char* tiercel_tensor_device(const tiercel_tensor* tensor) {
  return tensor != nullptr ? FromHandle(tensor)->device().name() : nullptr;
}

tiercel_kind tiercel_tensor_kind(const tiercel_tensor* tensor) {
  return tensor != nullptr ? static_cast<tiercel_kind>(FromHandle(tensor)->kind()) : TIERCEL_TENSOR;
}

size_t tiercel_tensor_item_count(const tiercel_tensor* tensor) {
  return tensor != nullptr ? FromHandle(tensor)->items().size() : 0;
}

const tiercel_tensor* tiercel_tensor_item(const tiercel_tensor* tensor, size_t index) {
  return index < tiercel_tensor_item_count(tensor)
             ? ToHandle(FromHandle(tensor)->items()[index].get())
             : nullptr;
}

tiercel_error* tiercel_tensor_write(tiercel_tensor* tensor, const void* source, size_t bytes) {
  const Status status = RequireCopyArguments(tensor, source, bytes);
  return status.ok() ? ToCError(FromHandle(tensor)->Write(source, bytes)) : ToCError(status);
}

tiercel_error* tiercel_tensor_read(const tiercel_tensor* tensor, void* target, size_t bytes) {
  const Status status = RequireCopyArguments(tensor, target, bytes);
  return status.ok() ? ToCError(FromHandle(tensor)->Read(target, bytes)) : ToCError(status);
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tiercel::lite
