// The module tiercel._native: a thin layer over the C++ API, on CPython's limited API.
#include "python/native/interop.h"

PyMODINIT_FUNC PyInit__native() {
  namespace python = tiercel::python;
  static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "tiercel._native"};
  python::Ref native(PyModule_Create(&definition));
  const bool complete = native &&
                        PyModule_AddFunctions(native.get(), python::array_functions) == 0 &&
                        PyModule_AddFunctions(native.get(), python::model_functions) == 0 &&
                        PyModule_AddFunctions(native.get(), python::quantize_functions) == 0 &&
                        PyModule_AddFunctions(native.get(), python::session_functions) == 0 &&
                        PyModule_AddFunctions(native.get(), python::tensor_functions) == 0 &&
                        PyModule_AddStringConstant(native.get(), "VERSION", tiercel_version()) == 0;
  return complete ? native.release() : nullptr;
}
