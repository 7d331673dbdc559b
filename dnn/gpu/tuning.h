#pragma once

#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/core/vector.h"
#include "dnn/gpu/kernel_cache.h"
#include "dnn/platform/mutex.h"

namespace tiercel::gpu {

// Which of several ways to run a step has proved fastest on this GPU. Thread-safe.
class Tuning {
 public:
  // Starts with the winners in `cache`, which outlives this.
  Tuning(const KernelCache& cache, int multiprocessors, Allocator& host);

  // Picks one of `count` candidates that are all correct, listed from the most promising. It is 0
  // until a search finds better. `key` is a hash of the step's sizes and of the candidates.
  int Choose(uint64_t key, int count);

  // Tries each candidate of each choice that `measure` meets, and keeps the winners. `measure`
  // plans a whole model anew and gives its time. `report` is told of the trials done and in all.
  Status Search(FunctionRef<Result<double>()> measure, FunctionRef<void(size_t, size_t)> report);

 private:
  struct Choice {
    uint64_t key;
    int32_t count;
    int32_t chosen;
  };

  Choice* Find(uint64_t key) const;
  Status Set(const Choice& choice);
  Status Decide(Choice choice, FunctionRef<Result<double>()> measure, FunctionRef<void()> advance);
  // Adds the cache's choices that this lacks.
  void Read();
  void Write();

  const KernelCache& cache_;
  char name_[32] = {};
  Allocator& host_;
  Mutex search_mutex_;
  Mutex mutex_;
  Vector<Choice> choices_;
  Vector<Choice>* survey_ = nullptr;  // Collects the choices that are met.
};

}  // namespace tiercel::gpu
