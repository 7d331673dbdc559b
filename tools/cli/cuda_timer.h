#pragma once

#include <string>

namespace tiercel::cli {

// A CUDA stream and a pair of events on it. It opens the driver at run time, so that the command
// line needs none for the CPU. Every call may throw a Failure.
class CudaTimer {
 public:
  // `device` is "cuda:N".
  explicit CudaTimer(const std::string& device);
  CudaTimer(const CudaTimer&) = delete;
  CudaTimer& operator=(const CudaTimer&) = delete;
  ~CudaTimer();

  void* stream() const { return stream_; }

  void Start() const;
  void Stop() const;
  // Waits for the work queued before Stop.
  double Milliseconds() const;

 private:
  template <typename... Arguments>
  int TryCall(const char* function, Arguments... arguments) const;
  template <typename... Arguments>
  void Call(const char* function, Arguments... arguments) const;

  void* driver_ = nullptr;
  int device_ = 0;
  void* stream_ = nullptr;
  void* start_ = nullptr;
  void* stop_ = nullptr;
};

}  // namespace tiercel::cli
