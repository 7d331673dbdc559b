// The C API's Tensors.

#include "lite/c_handles.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

Result<TensorDesc> ReadDesc(tiercel_dtype type, int32_t rank, const int64_t* shape,
                            const int64_t* strides) {
  if (tiercel_dtype_size(type) == 0) return Error(kInvalid, "%d is not an element type", type);
  if (rank < 0 || rank > kMaxRank) {
    return Error(kInvalid, "expected a rank from 0 to %d, found %d", kMaxRank, rank);
  }
  if (rank > 0) TIERCEL_TRY(RequireArgument(shape, "shape"));
  const Dims dims(std::span(shape, rank));
  if (!IsValidShape(dims)) {
    return Error(kInvalid, "the shape %s is negative or too large", DimsText(dims).c_str());
  }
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

}  // namespace

// Inside a namespace, GCC does not give a definition the visibility of its declaration.
#pragma GCC visibility push(default)
extern "C" {

tiercel_error* tiercel_tensor_create(tiercel_dtype type, int32_t rank, const int64_t* shape,
                                     tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    TIERCEL_ASSIGN(const TensorDesc desc, ReadDesc(type, rank, shape, nullptr));
    TIERCEL_ASSIGN(const Shared<HostMemory> memory,
                   Shared<HostMemory>::Make(SystemMemory(), SystemMemory(), SIZE_MAX));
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

tiercel_error* tiercel_tensor_wrap(void* data, tiercel_dtype type, int32_t rank,
                                   const int64_t* shape, const int64_t* strides, const char* device,
                                   tiercel_tensor** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Tensor>> {
    TIERCEL_ASSIGN(const TensorDesc desc, ReadDesc(type, rank, shape, strides));
    TIERCEL_ASSIGN(const DeviceId id, DeviceId::Parse(device));
    return Tensor::Wrap(data, desc, id);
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
