#include "python/native/interop.h"

#include <atomic>

namespace tiercel::python {
namespace {

std::atomic<unsigned long> main_thread = 0;

}  // namespace

void SetMainThread(unsigned long id) { main_thread = id; }
bool IsMainThread() { return PyThread_get_thread_ident() == main_thread; }

Ref FromString(const std::string& text) {
  return Own(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

std::string ToString(PyObject* text) {
  const Ref bytes = Own(PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape"));
  char* data = nullptr;
  if (PyBytes_AsStringAndSize(bytes.get(), &data, nullptr) != 0) throw PythonError();
  return data;
}

Ref FromDims(const Tensor::Dims& dims) {
  return MakeTuple(dims, [](int64_t dim) { return Own(PyLong_FromLongLong(dim)); });
}

Tensor::Dims ToDims(PyObject* tuple) {
  return FromTuple(tuple, [](PyObject* dim) -> int64_t { return PyLong_AsLongLong(dim); });
}

std::shared_ptr<PyObject> Share(PyObject* object) {
  return {Py_NewRef(object), [](PyObject* held) {
            if (!Py_IsInitialized()) return;
            const WithGil gil;
            Py_DECREF(held);
          }};
}

void* ToAddress(PyObject* integer) {
  void* address = PyLong_AsVoidPtr(integer);
  if (PyErr_Occurred()) throw PythonError();
  return address;
}

void RaiseError(tiercel_code code, const char* message) {
  const Ref errors(PyImport_ImportModule("tiercel._errors"));
  if (errors) Py_XDECREF(PyObject_CallMethod(errors.get(), "raise_error", "iy", code, message));
}

}  // namespace tiercel::python
