#include "python/native/gil.h"

#include <atomic>
#include <chrono>
#include <thread>

namespace tiercel::python {
namespace {

std::atomic<unsigned long> main_thread = 0;

}  // namespace

void SetMainThread(unsigned long id) { main_thread = id; }
bool IsMainThread() { return PyThread_get_thread_ident() == main_thread; }

void Park() {
  while (true) std::this_thread::sleep_for(std::chrono::hours(1));
}

WithGil::WithGil() {
  // By now the interpreter may not even know this thread.
  if (!Py_IsInitialized() && !IsMainThread()) Park();
  state_ = ParkIfExiting(PyGILState_Ensure);
}

std::shared_ptr<PyObject> Share(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) {
            if (!Py_IsInitialized()) return;
            const WithGil gil;
            Py_DECREF(held);
          }};
}

}  // namespace tiercel::python
