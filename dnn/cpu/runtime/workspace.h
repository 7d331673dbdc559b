#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/threads.h"

namespace tiercel::cpu {

// An array in a kernel's workspace, or one for each thread.
template <class T>
struct Scratch {
  T* In(const RunArgs& args, int slot = 0) const {
    return reinterpret_cast<T*>(static_cast<std::byte*>(args.workspace) + offset + slot * stride);
  }

  size_t offset = 0;
  size_t stride = 0;
};

// A kernel that lays out its workspace while it is constructed.
class CpuKernel : public Kernel {
 public:
  size_t workspace_bytes() const { return workspace_bytes_; }

 protected:
  template <class T>
  Scratch<T> Reserve(int64_t count, int threads = 1) {
    const uint64_t stride = RoundUp<uint64_t>(count * sizeof(T), kAlignment);
    const Scratch<T> scratch = {workspace_bytes_, SaturatedSize(stride)};
    workspace_bytes_ = SaturatedSize(workspace_bytes_ + threads * stride);
    return scratch;
  }

 private:
  size_t workspace_bytes_ = 0;
};

template <class K, class... Args>
Prepared NewKernel(const Problem& problem, Args&&... args) {
  Prepared prepared = problem.NewKernel<K>(std::forward<Args>(args)...);
  if (prepared.kernel != nullptr) {
    prepared.workspace_bytes = static_cast<K*>(prepared.kernel)->workspace_bytes();
  }
  return prepared;
}

// What each thread's scratch holds during one run, so that its next task need not rebuild it.
class ScratchContents {
 public:
  static constexpr int64_t kNothing = -1;

  explicit ScratchContents(int threads) { std::fill_n(keys_, threads, kNothing); }

  // Gives what the slot held before.
  int64_t Replace(int slot, int64_t key) { return std::exchange(keys_[slot], key); }

 private:
  int64_t keys_[kMaxThreads];
};

// Part `index` of `total` items dealt evenly into `parts`, in multiples of `unit`.
struct Part {
  static Part Of(int64_t total, int64_t parts, int64_t index, int64_t unit = 1) {
    const int64_t units = CeilDiv(total, unit);
    const int64_t begin = units * index / parts * unit;
    return {begin, std::min(total, units * (index + 1) / parts * unit) - begin};
  }
  // The size of the largest part.
  static int64_t MaxSize(int64_t total, int64_t parts, int64_t unit = 1) {
    return CeilDiv(CeilDiv(total, unit), parts) * unit;
  }

  int64_t end() const { return begin + size; }

  int64_t begin;
  int64_t size;
};

}  // namespace tiercel::cpu
