// Tensors, and their exchange with other libraries through DLPack.
#include <dlpack/dlpack.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "python/native/bindings.h"
#include "python/native/gil.h"

namespace tiercel::python {
namespace {

// Results are of the unversioned kind, which every consumer must take.
constexpr char kDlpackCapsule[] = "dltensor";
constexpr char kVersionedCapsule[] = "dltensor_versioned";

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

const DLTensor& OpenCapsule(nb::handle capsule, bool for_writing) {
  if (PyCapsule_IsValid(capsule.ptr(), kVersionedCapsule) == 0) {
    const void* managed = PyCapsule_GetPointer(capsule.ptr(), kDlpackCapsule);
    if (managed == nullptr) throw nb::python_error();
    return static_cast<const DLManagedTensor*>(managed)->dl_tensor;
  }
  const auto* managed = static_cast<const DLManagedTensorVersioned*>(
      PyCapsule_GetPointer(capsule.ptr(), kVersionedCapsule));
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    throw Error(TIERCEL_INVALID_ARGUMENT,
                "expected DLPack 1, found version " + std::to_string(managed->version.major));
  }
  if (for_writing && (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0)
    throw Error(TIERCEL_INVALID_ARGUMENT, "expected a writable array, found a read-only one");
  if (for_writing && (managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0)
    throw Error(TIERCEL_INVALID_ARGUMENT, "expected a writable array, found a copy of one");
  return managed->dl_tensor;
}

// The capsule is only borrowed: it keeps the memory alive, and frees it when it is dropped.
Tensor WrapDlpack(nb::handle capsule, const std::string& device, bool for_writing) {
  const DLTensor& source = OpenCapsule(capsule, for_writing);
  const Tensor::Dims shape(source.shape, source.shape + source.ndim);
  const Tensor::Dims strides(source.strides, source.strides + (source.strides ? source.ndim : 0));
  void* data = static_cast<char*>(source.data) + source.byte_offset;
  return Tensor::Wrap(data, FromDlpackType(source.dtype), shape, strides, device);
}

// A consumer may drop it from any thread.
struct ExportedTensor {
  Tensor tensor;
  std::shared_ptr<PyObject> owner;  // Of the memory, if `tensor` only wraps it.
  Tensor::Dims shape = tensor.shape();
  Tensor::Dims strides = tensor.strides();
  DLManagedTensor managed = {};
};

void DeleteUnlessConsumed(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, kDlpackCapsule)) return;  // A consumer renames it.
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kDlpackCapsule));
  managed->deleter(managed);
}

nb::object ToDlpack(const Tensor& tensor, int device_type, int device_index, nb::handle owner) {
  auto exported =
      std::make_unique<ExportedTensor>(tensor, owner.is_none() ? nullptr : Share(owner));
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
  nb::object capsule = Own(PyCapsule_New(&exported->managed, kDlpackCapsule, DeleteUnlessConsumed));
  std::ignore = exported.release();
  return capsule;
}

Tensor Wrap(uintptr_t address, tiercel_dtype type, const Tensor::Dims& shape,
            const Tensor::Dims& strides, const std::string& device) {
  return Tensor::Wrap(reinterpret_cast<void*>(address), type, shape, strides, device);
}

Tensor FromStrings(const std::vector<nb::str>& texts, const Tensor::Dims& shape) {
  std::vector<std::string> strings;
  for (const nb::str& text : texts) strings.push_back(ToString(text));
  return Tensor::FromStrings(std::move(strings), shape);
}

std::vector<std::string> Strings(const Tensor& tensor) {
  const char* const* texts = tensor.data<const char*>();
  return {texts, texts + tensor.element_count()};
}

uintptr_t Address(const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.raw_data()); }

void Read(const Tensor& tensor, uintptr_t address) {
  tensor.Read(reinterpret_cast<void*>(address), tensor.byte_count());
}

// Lets an array lie over a dense tensor on the host, and keep it alive.
int GetBuffer(PyObject* self, Py_buffer* view, int flags) {
  const Tensor& tensor = *nb::inst_ptr<Tensor>(self);
  return PyBuffer_FillInfo(view, self, tensor.raw_data(),
                           static_cast<Py_ssize_t>(tensor.byte_count()), 0, flags);
}

}  // namespace

nb::class_<Tensor> BindTensor(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(GetBuffer)}, {}};
  return nb::class_<Tensor>(module, "Tensor", nb::type_slots(slots))
      .def_static("wrap", Wrap, "address"_a, "dtype"_a, "shape"_a, "strides"_a, "device"_a)
      .def_static("wrap_dlpack", WrapDlpack, "capsule"_a.none(), "device"_a, "for_writing"_a)
      .def_static("from_strings", FromStrings, "strings"_a, "shape"_a)
      .def_static("container", Tensor::Container, "kind"_a, "items"_a)
      .def_prop_ro("address", Address)
      .def_prop_ro("dtype", &Tensor::type)
      .def_prop_ro("shape", &Tensor::shape)
      .def_prop_ro("strides", &Tensor::strides)
      .def_prop_ro("device", &Tensor::device)
      .def("items", &Tensor::items)
      .def("strings", Strings)
      .def("read", Read, "address"_a, ReleasesGil())
      .def("to_dlpack", ToDlpack, "device_type"_a, "device_index"_a, "owner"_a.none());
}

}  // namespace tiercel::python
