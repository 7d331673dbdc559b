// The GIL, in an interpreter that may exit while daemon threads are inside the module.
//
// Such an interpreter ends each other thread that asks for the GIL, by unwinding it. That aborts
// the process in a frame that must not throw, as those of nanobind's own guards are. Here the
// thread sleeps instead.
#pragma once

#include <memory>

#include "python/native/bindings.h"

namespace tiercel::python {

// The main thread is the one that handles signals, and that ends the interpreter. Neither function
// needs the GIL.
void SetMainThread(unsigned long id);
bool IsMainThread();

// Sleeps until the process ends.
[[noreturn]] void Park();

// `call` uses CPython's C API, which throws nothing else. A destructor stops the unwinding, because
// catching it aborts while another exception is being handled. Inlined in a function that must not
// throw, that destructor could be left out.
template <typename Call>
[[gnu::noinline]] auto ParkIfExiting(Call call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      if (!returned) Park();
    }
  } guard;
  const auto result = call();
  guard.returned = true;
  return result;
}

// Calls a function that is written in Python, and so may give up the GIL.
template <typename... Arguments>
nb::object CallPython(nb::handle function, const Arguments&... arguments) {
  const auto call = [&](const auto&... objects) {
    return ParkIfExiting(
        [&] { return PyObject_CallFunctionObjArgs(function.ptr(), objects.ptr()..., nullptr); });
  };
  return Own(call(nb::cast(arguments)...));
}

// Lets other Python threads run. Its scope must not touch Python.
class [[nodiscard]] WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    ParkIfExiting([&] {
      PyEval_RestoreThread(state_);
      return true;
    });
  }

 private:
  PyThreadState* state_;
};

// Annotates a binding whose whole body runs without the GIL.
using ReleasesGil = nb::call_guard<WithoutGil>;

// Holds the GIL, on any thread.
class [[nodiscard]] WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

// A new reference that any thread may drop.
std::shared_ptr<PyObject> Share(nb::handle object);

}  // namespace tiercel::python
