// The parts of the module, and the conversions that they share.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "tiercel/tiercel.hpp"

namespace nb = nanobind;

namespace tiercel::python {

using nb::literals::operator""_a;

// In the order in which they must be called, since signatures name the classes of earlier parts.
nb::class_<Tensor> BindTensor(nb::module_& module);
void BindModel(nb::module_& module);
nb::class_<Session> BindSession(nb::module_& module);
void BindArrays(nb::module_& module, nb::class_<Tensor> tensor, nb::class_<Session> session);
void BindQuantizer(nb::module_& module);
void BindTokenizer(nb::module_& module);
void BindGenerator(nb::module_& module);

// Takes the new reference that CPython returned, or throws if the call failed.
inline nb::object Own(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

// Takes a str or bytes. Bytes that are not UTF-8 survive the round trip, as in file names. Throws
// a ValueError for text that the C API cannot take.
inline std::string ToString(nb::handle text) {
  const nb::object bytes =
      nb::isinstance<nb::bytes>(text)
          ? nb::borrow(text)
          : Own(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  char* data = nullptr;
  if (PyBytes_AsStringAndSize(bytes.ptr(), &data, nullptr) != 0) throw nb::python_error();
  return data;
}

// An argument whose keys the caller chose. Unlike a std::map, it keeps their order, and ToString
// can say what is wrong with one.
template <typename Value>
using Dict = nb::typed<nb::dict, nb::str, Value>;

// None becomes an entry with no tensor.
inline NamedTensors ToNamedTensors(const nb::dict& tensors) {
  NamedTensors list;
  for (const auto [name, tensor] : tensors)
    list.push_back({ToString(name), tensor.is_none() ? Tensor() : nb::cast<Tensor>(tensor)});
  return list;
}

}  // namespace tiercel::python

// Stands in for nanobind/stl/string.h, which refuses what is not UTF-8.
template <>
struct nb::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, io_name("str | bytes", "str"))

  bool from_python(handle text, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      value = tiercel::python::ToString(text);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};
