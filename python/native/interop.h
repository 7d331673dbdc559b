// What the extension's functions share: references, conversions, the GIL and errors.
#pragma once

#include <Python.h>
#include <unistd.h>

#include <memory>
#include <new>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tiercel/tiercel.hpp"

namespace tiercel::python {

// Thrown when a call into Python has failed and left its exception set.
struct PythonError {};

struct DecRef {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Ref = std::unique_ptr<PyObject, DecRef>;

// Takes the new reference that a call into Python returned, or throws if the call failed.
inline Ref Own(PyObject* object) {
  if (object == nullptr) throw PythonError();
  return Ref(object);
}

inline Ref None() { return Ref(Py_NewRef(Py_None)); }

// Py_BuildValue. Pass a Ref as `get()`, under the code "O".
template <typename... Values>
Ref Build(const char* format, Values... values) {
  return Own(Py_BuildValue(format, values...));
}

template <typename... Targets>
void Parse(PyObject* arguments, const char* format, Targets*... targets) {
  if (!PyArg_ParseTuple(arguments, format, targets...)) throw PythonError();
}

// Bytes that are not UTF-8 survive the round trip, as in file names.
Ref FromString(const std::string& text);
std::string ToString(PyObject* text);

Ref FromDims(const Tensor::Dims& dims);
Tensor::Dims ToDims(PyObject* tuple);
void* ToAddress(PyObject* integer);

template <typename T, typename Convert>
Ref MakeTuple(const std::vector<T>& items, Convert convert) {
  Ref tuple = Own(PyTuple_New(static_cast<Py_ssize_t>(items.size())));
  Py_ssize_t index = 0;
  for (const T& item : items) PyTuple_SetItem(tuple.get(), index++, convert(item).release());
  return tuple;
}

// Python holds a Model, a Session or a Tensor as a capsule with this name.
template <typename T>
inline constexpr const char* kCapsuleName = nullptr;
template <>
inline constexpr const char* kCapsuleName<Model> = "tiercel.Model";
template <>
inline constexpr const char* kCapsuleName<Session> = "tiercel.Session";
template <>
inline constexpr const char* kCapsuleName<Tensor> = "tiercel.Tensor";
template <>
inline constexpr const char* kCapsuleName<OperatorCall> = "tiercel.OperatorCall";

template <typename T>
T& Unbox(PyObject* capsule) {
  void* value = PyCapsule_GetPointer(capsule, kCapsuleName<T>);
  if (value == nullptr) throw PythonError();
  return *static_cast<T*>(value);
}

template <typename T>
Ref Box(T value) {
  auto boxed = std::make_unique<T>(std::move(value));
  const auto destroy = [](PyObject* capsule) { delete &Unbox<T>(capsule); };
  Ref capsule = Own(PyCapsule_New(boxed.get(), kCapsuleName<T>, destroy));
  std::ignore = boxed.release();
  return capsule;
}

// The main thread is the one that handles signals, and that ends the interpreter. Neither function
// needs the GIL.
void SetMainThread(unsigned long id);
bool IsMainThread();

// An interpreter that is exiting ends each other thread that asks for the GIL, by unwinding it.
// That would abort the process in a frame that must not throw, so the thread sleeps instead.
// `call` is a call into Python, which throws nothing else.
template <typename Call>
auto ParkIfExiting(Call call) {
  try {
    return call();
  } catch (...) {
    while (true) pause();
  }
}

// Calls `work`, which must not touch Python, while other Python threads run.
template <typename Work>
auto WithoutGil(Work work) {
  const auto retake = [](PyThreadState* state) {
    ParkIfExiting([&] { PyEval_RestoreThread(state); });
  };
  const std::unique_ptr<PyThreadState, decltype(retake)> released(PyEval_SaveThread(), retake);
  return work();
}

// Holds the GIL, on any thread.
class [[nodiscard]] WithGil {
 public:
  WithGil() : state_(Take()) {}
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  static PyGILState_STATE Take() {
    // By now the interpreter may not even know this thread.
    while (!Py_IsInitialized() && !IsMainThread()) pause();
    return ParkIfExiting(PyGILState_Ensure);
  }

  PyGILState_STATE state_;
};

// A new reference that any thread may drop.
std::shared_ptr<PyObject> Share(PyObject* object);

template <typename Convert>
auto FromTuple(PyObject* tuple, Convert convert) {
  std::vector<decltype(convert(tuple))> items;
  for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); ++i)
    items.push_back(convert(PyTuple_GetItem(tuple, i)));
  if (PyErr_Occurred()) throw PythonError();
  return items;
}

// Sets the subclass of tiercel.Error that belongs to `code`.
void RaiseError(tiercel_code code, const char* message);

// Makes a function of the module out of one that throws.
template <Ref (*kFunction)(PyObject* arguments)>
PyObject* Guarded(PyObject* /*module*/, PyObject* arguments) {
  try {
    return kFunction(arguments).release();
  } catch (const PythonError&) {
    return nullptr;
  } catch (const Error& error) {
    // A signal's handler or a custom operator may have raised what ended the run.
    if (!PyErr_Occurred()) RaiseError(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    RaiseError(TIERCEL_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    RaiseError(TIERCEL_INTERNAL_ERROR, error.what());
  }
  return nullptr;
}

// The module's functions, each list ending in an empty entry. _native.pyi gives their signatures.
extern PyMethodDef array_functions[];
extern PyMethodDef model_functions[];
extern PyMethodDef quantize_functions[];
extern PyMethodDef session_functions[];
extern PyMethodDef tensor_functions[];

}  // namespace tiercel::python
