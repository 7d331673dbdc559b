// NumPy's arrays, through the buffer protocol. This is the path of an ordinary run, whose own cost
// has to stay at a few microseconds.
#include "python/native/interop.h"

namespace tiercel::python {
namespace {

// The base of an array that lies over a result.
struct Memory {
  PyObject ob_base;
  Tensor* tensor;
};

int GetBuffer(PyObject* self, Py_buffer* view, int flags) {
  const Tensor& tensor = *reinterpret_cast<Memory*>(self)->tensor;
  return PyBuffer_FillInfo(view, self, tensor.raw_data(),
                           static_cast<Py_ssize_t>(tensor.byte_count()), 0, flags);
}

void FreeMemory(PyObject* self) {
  const Ref type(reinterpret_cast<PyObject*>(Py_TYPE(self)));
  delete reinterpret_cast<Memory*>(self)->tensor;
  PyObject_Free(self);
}

// Set by `use_numpy`, and never released.
PyObject* array_type = nullptr;
PyObject* dtypes_by_code = nullptr;
PyObject* codes_by_dtype = nullptr;
PyObject* memory_type = nullptr;
PyObject* dtype_name = nullptr;

Ref UseNumpy(PyObject* arguments) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(GetBuffer)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(FreeMemory)},
                                {}};
  static PyType_Spec spec = {"tiercel._native.Memory", sizeof(Memory), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  Parse(arguments, "OOO", &array_type, &dtypes_by_code, &codes_by_dtype);
  for (PyObject* kept : {array_type, dtypes_by_code, codes_by_dtype}) Py_INCREF(kept);
  memory_type = Own(PyType_FromSpec(&spec)).release();
  dtype_name = Own(PyUnicode_InternFromString("dtype")).release();
  return None();
}

// `tensor` is dense, on the host, and of numbers.
Ref ToArray(const Tensor& tensor) {
  const Ref dtype =
      Own(PyObject_GetItem(dtypes_by_code, Own(PyLong_FromLong(tensor.type())).get()));
  const Ref shape = FromDims(tensor.shape());
  Ref memory = None();
  if (tensor.element_count() != 0) {
    memory = Own(PyType_GenericAlloc(reinterpret_cast<PyTypeObject*>(memory_type), 0));
    reinterpret_cast<Memory*>(memory.get())->tensor = new Tensor(tensor);
  }
  return Own(
      PyObject_CallFunctionObjArgs(array_type, shape.get(), dtype.get(), memory.get(), nullptr));
}

Ref AsArray(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  return ToArray(Unbox<Tensor>(capsule));
}

Ref ToItems(const Tensor& tensor) {
  if (tensor.type() != TIERCEL_STRING) {
    return Own(PyObject_CallMethod(ToArray(tensor).get(), "tolist", nullptr));
  }
  const char* const* texts = tensor.data<const char*>();
  return MakeTuple(std::vector(texts, texts + tensor.element_count()), FromString);
}

Ref ToDict(PyObject* keys, const Tensor& values) {
  const float* floats = values.type() == TIERCEL_FLOAT32 ? values.data<float>() : nullptr;
  const Ref others = floats == nullptr ? ToItems(values) : nullptr;
  Ref dict = Own(PyDict_New());
  for (Py_ssize_t i = 0; std::cmp_less(i, values.element_count()); ++i) {
    const Ref key = Own(PySequence_GetItem(keys, i));
    const Ref value = Own(floats != nullptr ? PyFloat_FromDouble(floats[i])
                                            : PySequence_GetItem(others.get(), i));
    if (PyDict_SetItem(dict.get(), key.get(), value.get()) != 0) throw PythonError();
  }
  return dict;
}

// A classifier gives a map of floats for each row, and they share their keys.
Ref AsDicts(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const Tensor& value = Unbox<Tensor>(capsule);
  Ref keys;
  const tiercel_tensor* source_of_keys = nullptr;
  const auto to_dict = [&](const Tensor& map) {
    const std::vector<Tensor> parts = map.items();
    if (parts[0].get() != source_of_keys) keys = ToItems(parts[0]);
    source_of_keys = parts[0].get();
    return ToDict(keys.get(), parts[1]);
  };
  return MakeTuple(value.kind() == TIERCEL_MAP ? std::vector{value} : value.items(), to_dict);
}

// Refers to no tensor unless `value` is an array that the runtime can read in place.
Tensor WrapArray(PyObject* value) {
  if (reinterpret_cast<PyObject*>(Py_TYPE(value)) != array_type) return {};
  PyObject* code = PyDict_GetItem(codes_by_dtype, Own(PyObject_GetAttr(value, dtype_name)).get());
  if (code == nullptr) return {};
  Py_buffer view;
  if (PyObject_GetBuffer(value, &view, PyBUF_STRIDES) != 0) throw PythonError();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  Tensor::Dims strides(view.strides, view.strides + view.ndim);
  auto misalignment = reinterpret_cast<intptr_t>(view.buf);
  for (int64_t& stride : strides) {
    misalignment |= stride;
    stride /= view.itemsize;
  }
  if (misalignment % view.itemsize != 0) return {};
  return Tensor::Wrap(view.buf, static_cast<tiercel_dtype>(PyLong_AsLong(code)),
                      {view.shape, view.shape + view.ndim}, strides);
}

Ref RunArrays(PyObject* arguments) {
  PyObject *capsule, *given, *output_names;
  Parse(arguments, "OO!O!", &capsule, &PyDict_Type, &given, &PyTuple_Type, &output_names);
  NamedTensors inputs;
  std::vector<Ref> held;  // Another thread may change the dict during the run.
  PyObject *name, *value;
  for (Py_ssize_t position = 0; PyDict_Next(given, &position, &name, &value);) {
    Py_ssize_t length = 0;
    const char* text = PyUnicode_AsUTF8AndSize(name, &length);
    PyErr_Clear();
    if (text == nullptr || std::char_traits<char>::length(text) != static_cast<size_t>(length))
      return None();
    inputs.push_back({text, WrapArray(value)});
    if (!inputs.back().tensor) return None();
    held.emplace_back(Py_NewRef(value));
  }
  Session& session = Unbox<Session>(capsule);
  const NamedTensors outputs = WithoutGil([&] { return session.Run(inputs); });
  Ref results = Own(PyDict_New());
  Py_ssize_t index = 0;
  for (const NamedTensor& output : outputs) {
    if (PyDict_SetItem(results.get(), PyTuple_GetItem(output_names, index++),
                       ToArray(output.tensor).get()) != 0)
      throw PythonError();
  }
  return results;
}

}  // namespace

PyMethodDef array_functions[] = {
    {"use_numpy", Guarded<UseNumpy>, METH_VARARGS},
    {"as_array", Guarded<AsArray>, METH_VARARGS},
    {"as_dicts", Guarded<AsDicts>, METH_VARARGS},
    {"run_arrays", Guarded<RunArrays>, METH_VARARGS},
    {},
};

}  // namespace tiercel::python
