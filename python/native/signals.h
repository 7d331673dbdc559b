// Running Python's signal handlers during a run on the main thread.
//
// Python notes a signal where only the holder of the GIL can see it, and a thread that computes in
// Python keeps the GIL for milliseconds. So during a run Ctrl-C first passes through a handler of
// this module, which tells the run when the GIL is worth waiting for.
#pragma once

namespace tiercel::python {

// Surrounds each call that may poll, on any thread. It needs the GIL when it begins and ends, and
// leaves the process's handlers as it found them.
class [[nodiscard]] SignalScope {
 public:
  SignalScope();
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();
};

// For a Session's cancel poll. What a handler raises, such as KeyboardInterrupt, cancels the run
// and stays set.
int HandleSignals();

}  // namespace tiercel::python
