// The module tiercel._native: a thin layer over the C++ API. Element types are ONNX's numbers.
#include <exception>
#include <new>

#include "python/native/bindings.h"
#include "python/native/gil.h"
#include "python/native/serving.h"

namespace tiercel::python {
namespace {

// Sets the subclass of tiercel.Error that belongs to `code`.
void RaiseError(tiercel_code code, const char* message) {
  const nb::object errors =
      nb::steal(ParkIfExiting([] { return PyImport_ImportModule("tiercel._errors"); }));
  if (!errors.is_valid()) return;
  Py_XDECREF(ParkIfExiting(
      [&] { return PyObject_CallMethod(errors.ptr(), "raise_error", "iy", code, message); }));
}

void TranslateException(const std::exception_ptr& exception, void* /*payload*/) {
  // No C++ exception: an exiting interpreter is unwinding this thread, from a finalizer perhaps.
  if (!exception) Park();
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    // A signal's handler or a custom operator may have raised what ended the run.
    if (!PyErr_Occurred()) RaiseError(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    RaiseError(TIERCEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    RaiseError(TIERCEL_INTERNAL_ERROR, error.what());
  }
}

void Bind(nb::module_& module) {
  // Daemon threads still hold objects at exit, and the library never prints. NB_DOMAIN keeps this
  // setting and the translator from other extensions.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(TranslateException);
  module.def("version", tiercel_version);
  module.def("set_main_thread", SetMainThread, "id"_a);
  const nb::class_<Tensor> tensor = BindTensor(module);
  BindModel(module);
  BindArrays(module, tensor, BindSession(module));
  BindQuantizer(module);
  BindTokenizer(module);
  BindGenerator(module);
  BindServing(module);
}

}  // namespace
}  // namespace tiercel::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares the parameter.
NB_MODULE(_native, module) { tiercel::python::Bind(module); }
