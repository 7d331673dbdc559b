// Tensors, and their exchange with other libraries through DLPack.
#include <dlpack/dlpack.h>

#include <algorithm>

#include "python/native/interop.h"

namespace tiercel::python {
namespace {

// The unversioned kind, which every producer and consumer still speaks.
constexpr char kDlpackCapsule[] = "dltensor";

struct DlpackType {
  tiercel_dtype type;
  DLDataTypeCode code;
};

constexpr DlpackType kDlpackTypes[] = {
    {TIERCEL_FLOAT16, kDLFloat},
    {TIERCEL_FLOAT32, kDLFloat},
    {TIERCEL_FLOAT64, kDLFloat},
    {TIERCEL_INT8, kDLInt},
    {TIERCEL_INT16, kDLInt},
    {TIERCEL_INT32, kDLInt},
    {TIERCEL_INT64, kDLInt},
    {TIERCEL_UINT8, kDLUInt},
    {TIERCEL_UINT16, kDLUInt},
    {TIERCEL_UINT32, kDLUInt},
    {TIERCEL_UINT64, kDLUInt},
    {TIERCEL_BOOL, kDLBool},
    {TIERCEL_BFLOAT16, kDLBfloat},
    {TIERCEL_FLOAT8_E4M3FN, kDLFloat8_e4m3fn},
    {TIERCEL_FLOAT8_E4M3FNUZ, kDLFloat8_e4m3fnuz},
    {TIERCEL_FLOAT8_E5M2, kDLFloat8_e5m2},
    {TIERCEL_FLOAT8_E5M2FNUZ, kDLFloat8_e5m2fnuz},
    {TIERCEL_FLOAT8_E8M0FNU, kDLFloat8_e8m0fnu},
};

DLDataType ToDlpackType(tiercel_dtype type) {
  const DlpackType* entry = std::ranges::find(kDlpackTypes, type, &DlpackType::type);
  if (entry == std::end(kDlpackTypes))
    throw Error(TIERCEL_UNSUPPORTED,
                std::string("DLPack has no type for unpacked ") + tiercel_dtype_name(type));
  return {static_cast<uint8_t>(entry->code), static_cast<uint8_t>(8 * tiercel_dtype_size(type)), 1};
}

tiercel_dtype FromDlpackType(DLDataType type) {
  for (const DlpackType& entry : kDlpackTypes) {
    const bool same_width = 8 * tiercel_dtype_size(entry.type) == type.bits;
    if (entry.code == type.code && same_width && type.lanes == 1) return entry.type;
  }
  throw Error(TIERCEL_INVALID_ARGUMENT, "expected real numbers or booleans, found DLPack type " +
                                            std::to_string(type.code) + " of " +
                                            std::to_string(type.bits) + " bits");
}

Ref Wrap(PyObject* arguments) {
  PyObject *address, *shape, *strides;
  tiercel_dtype type;
  Parse(arguments, "OiOO", &address, &type, &shape, &strides);
  return Box(Tensor::Wrap(ToAddress(address), type, ToDims(shape), ToDims(strides)));
}

// The capsule is only borrowed: it keeps the memory alive, and frees it when it is dropped.
Ref WrapDlpack(PyObject* arguments) {
  PyObject* capsule;
  const char* device;
  Parse(arguments, "Os", &capsule, &device);
  const auto* managed =
      static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kDlpackCapsule));
  if (managed == nullptr) throw PythonError();
  const DLTensor& source = managed->dl_tensor;
  const Tensor::Dims shape(source.shape, source.shape + source.ndim);
  const Tensor::Dims strides(source.strides, source.strides + (source.strides ? source.ndim : 0));
  void* data = static_cast<char*>(source.data) + source.byte_offset;
  return Box(Tensor::Wrap(data, FromDlpackType(source.dtype), shape, strides, device));
}

// Owns no Python object, so a consumer may drop it from any thread.
struct ExportedTensor {
  Tensor tensor;
  Tensor::Dims shape = tensor.shape();
  Tensor::Dims strides = tensor.strides();
  DLManagedTensor managed = {};
};

void DeleteUnlessConsumed(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, kDlpackCapsule)) return;  // A consumer renames it.
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kDlpackCapsule));
  managed->deleter(managed);
}

Ref ToDlpack(PyObject* arguments) {
  PyObject* tensor;
  int device_type, device_index;
  Parse(arguments, "O(ii)", &tensor, &device_type, &device_index);
  auto exported = std::make_unique<ExportedTensor>(Unbox<Tensor>(tensor));
  exported->managed = {
      .dl_tensor = {.data = exported->tensor.raw_data(),
                    .device = {static_cast<DLDeviceType>(device_type), device_index},
                    .ndim = static_cast<int32_t>(exported->shape.size()),
                    .dtype = ToDlpackType(exported->tensor.type()),
                    .shape = exported->shape.data(),
                    .strides = exported->strides.data()},
      .manager_ctx = exported.get(),
      .deleter = [](DLManagedTensor* self) {
        delete static_cast<ExportedTensor*>(self->manager_ctx);
      }};
  Ref capsule = Own(PyCapsule_New(&exported->managed, kDlpackCapsule, DeleteUnlessConsumed));
  std::ignore = exported.release();
  return capsule;
}

Ref CreateOnDevice(PyObject* arguments) {
  PyObject *model, *shape;
  tiercel_dtype type;
  Parse(arguments, "OiO", &model, &type, &shape);
  return Box(Unbox<Model>(model).CreateTensor(type, ToDims(shape)));
}

Ref FromStrings(PyObject* arguments) {
  PyObject *strings, *shape;
  Parse(arguments, "OO", &strings, &shape);
  return Box(Tensor::FromStrings(FromTuple(strings, ToString), ToDims(shape)));
}

Ref Strings(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const Tensor& tensor = Unbox<Tensor>(capsule);
  const char* const* texts = tensor.data<const char*>();
  return MakeTuple(std::vector(texts, texts + tensor.element_count()), FromString);
}

Ref Container(PyObject* arguments) {
  tiercel_kind kind;
  PyObject* items;
  Parse(arguments, "iO", &kind, &items);
  return Box(Tensor::Container(
      kind, FromTuple(items, [](PyObject* item) { return Unbox<Tensor>(item); })));
}

Ref Items(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  return MakeTuple(Unbox<Tensor>(capsule).items(), Box<Tensor>);
}

Ref DescribeTensor(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const Tensor& tensor = Unbox<Tensor>(capsule);
  return Build("OiOs", Own(PyLong_FromVoidPtr(tensor.raw_data())).get(), tensor.type(),
               FromDims(tensor.shape()).get(), tensor.device().c_str());
}

Ref Read(PyObject* arguments) {
  PyObject *capsule, *address;
  Parse(arguments, "OO", &capsule, &address);
  const Tensor& tensor = Unbox<Tensor>(capsule);
  void* target = ToAddress(address);
  WithoutGil([&] { tensor.Read(target, tensor.byte_count()); });
  return None();
}

}  // namespace

PyMethodDef tensor_functions[] = {
    {"wrap", Guarded<Wrap>, METH_VARARGS},
    {"wrap_dlpack", Guarded<WrapDlpack>, METH_VARARGS},
    {"to_dlpack", Guarded<ToDlpack>, METH_VARARGS},
    {"create_on_device", Guarded<CreateOnDevice>, METH_VARARGS},
    {"describe_tensor", Guarded<DescribeTensor>, METH_VARARGS},
    {"read", Guarded<Read>, METH_VARARGS},
    {"from_strings", Guarded<FromStrings>, METH_VARARGS},
    {"strings", Guarded<Strings>, METH_VARARGS},
    {"container", Guarded<Container>, METH_VARARGS},
    {"items", Guarded<Items>, METH_VARARGS},
    {},
};

}  // namespace tiercel::python
