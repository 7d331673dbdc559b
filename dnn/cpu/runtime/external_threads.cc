#include "dnn/cpu/runtime/external_threads.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "dnn/cpu/runtime/thread_context.h"

namespace tiercel::cpu {
namespace {

thread_local const ExternalThreads* in_use = nullptr;

// Slots draw indices from one counter, so it does not matter how late or how few the threads come.
struct Job {
  FunctionRef<void(int64_t, int)> task;
  int64_t count;
  ThreadContext context = ThreadContext::OfThisThread();
  std::atomic<int64_t> next = 0;
};

void RunSlot(void* context, int32_t slot) {
  Job& job = *static_cast<Job*>(context);
  const UsingThreadContext using_context(job.context);
  for (int64_t index = job.next++; index < job.count && !Interrupted(); index = job.next++) {
    job.task(index, slot);
  }
}

}  // namespace

UsingExternalThreads::UsingExternalThreads(const ExternalThreads& threads)
    : outer_(std::exchange(in_use, threads.run != nullptr ? &threads : nullptr)) {}

UsingExternalThreads::~UsingExternalThreads() { in_use = outer_; }

bool RunOnExternalThreads(int threads, int64_t count, FunctionRef<void(int64_t, int)> task) {
  if (in_use == nullptr) return false;
  Job job = {task, count};
  in_use->run(in_use->context, static_cast<int32_t>(std::min<int64_t>(threads, count)), RunSlot,
              &job);
  return true;
}

}  // namespace tiercel::cpu
