// NumPy's arrays, through the buffer protocol. This is the path of an ordinary run, whose own cost
// has to stay at a few microseconds. nb::ndarray is slower, and lacks the types of ml_dtypes.
#include <memory>
#include <utility>

#include "python/native/bindings.h"
#include "python/native/gil.h"
#include "python/native/signals.h"

namespace tiercel::python {
namespace {

// Set by `use_numpy`, and never released.
nb::handle array_type;
nb::handle dtypes_by_code;
nb::handle codes_by_dtype;
nb::handle dtype_name;

void UseNumpy(nb::type_object type, nb::dict dtypes, nb::dict codes) {
  array_type = type.release();
  dtypes_by_code = dtypes.release();
  codes_by_dtype = codes.release();
  dtype_name = Own(PyUnicode_InternFromString("dtype")).release();
}

// `tensor` is dense, on the host, and of numbers. It becomes the array's base.
nb::object ToArray(Tensor tensor) {
  const nb::object dtype = dtypes_by_code[nb::int_(tensor.type())];
  const int32_t rank = tiercel_tensor_rank(tensor.get());
  const int64_t* dims = tiercel_tensor_shape(tensor.get());
  const nb::object shape = Own(PyTuple_New(rank));
  for (int32_t i = 0; i < rank; ++i)
    PyTuple_SetItem(shape.ptr(), i, nb::int_(dims[i]).release().ptr());
  return array_type(shape, dtype,
                    tensor.element_count() == 0 ? nb::none() : nb::cast(std::move(tensor)));
}

nb::object ToList(const Tensor& tensor) {
  if (tensor.type() == TIERCEL_STRING) return nb::cast(tensor).attr("strings")();
  return ToArray(tensor).attr("tolist")();
}

nb::dict ToDict(nb::handle keys, const Tensor& values) {
  const float* floats = values.type() == TIERCEL_FLOAT32 ? values.data<float>() : nullptr;
  const nb::object others = floats == nullptr ? ToList(values) : nb::object();
  nb::dict dict;
  for (size_t i = 0; i < values.element_count(); ++i)
    dict[nb::object(keys[i])] = floats != nullptr ? nb::cast(floats[i]) : nb::object(others[i]);
  return dict;
}

// A classifier gives a map of floats for each row, and they share their keys.
std::vector<nb::dict> ToDicts(const Tensor& value) {
  std::vector<nb::dict> dicts;
  nb::object keys;
  const tiercel_tensor* source_of_keys = nullptr;
  for (const Tensor& map : value.kind() == TIERCEL_MAP ? std::vector{value} : value.items()) {
    const std::vector<Tensor> parts = map.items();
    if (parts[0].get() != source_of_keys) keys = ToList(parts[0]);
    source_of_keys = parts[0].get();
    dicts.push_back(ToDict(keys, parts[1]));
  }
  return dicts;
}

// Refers to no tensor unless `value` is an array that the runtime can read in place.
Tensor WrapArray(nb::handle value) {
  if (!value.type().is(array_type)) return {};
  PyObject* code = PyDict_GetItem(codes_by_dtype.ptr(), nb::getattr(value, dtype_name).ptr());
  if (code == nullptr) return {};
  Py_buffer view;
  if (PyObject_GetBuffer(value.ptr(), &view, PyBUF_STRIDES) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  Tensor::Dims strides(view.strides, view.strides + view.ndim);
  auto misalignment = reinterpret_cast<intptr_t>(view.buf);
  for (int64_t& stride : strides) {
    misalignment |= stride;
    stride /= view.itemsize;
  }
  if (misalignment % view.itemsize != 0) return {};
  return Tensor::Wrap(view.buf, nb::cast<tiercel_dtype>(nb::handle(code)),
                      {view.shape, view.shape + view.ndim}, strides);
}

nb::object RunArrays(Session& session, const nb::dict& given, const nb::tuple& output_names) {
  NamedTensors inputs;
  std::vector<nb::object> held;  // Another thread may change the dict during the run.
  for (const auto [name, value] : given) {
    Py_ssize_t length = 0;
    const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &length);
    if (text == nullptr) PyErr_Clear();
    if (text == nullptr || std::cmp_not_equal(std::char_traits<char>::length(text), length))
      return nb::none();
    inputs.push_back({text, WrapArray(value)});
    if (!inputs.back().tensor) return nb::none();
    held.push_back(nb::borrow(value));
  }
  NamedTensors outputs;
  {
    const SignalScope signals;
    const WithoutGil released;
    session.Run(inputs, outputs);
  }
  nb::dict results;
  for (size_t i = 0; i < outputs.size(); ++i)
    results[nb::handle(output_names[i])] = ToArray(std::move(outputs[i].tensor));
  return results;
}

}  // namespace

void BindArrays(nb::module_& module, nb::class_<Tensor> tensor, nb::class_<Session> session) {
  module.def("use_numpy", UseNumpy, "array_type"_a, "dtypes"_a, "codes"_a);
  tensor.def("as_array", ToArray, nb::sig("def as_array(self) -> numpy.ndarray"))
      .def("as_dicts", ToDicts, "Of a map, or of a sequence of maps.");
  // Naming the arguments would select nanobind's slower dispatcher.
  session.def("run_arrays", RunArrays,
              nb::sig("def run_arrays(self, inputs: dict, output_names: tuple[str, ...], /)"
                      " -> dict[str, typing.Any] | None"),
              "None, with nothing run, unless each input is an array that can be read in place.");
}

}  // namespace tiercel::python
