#include "dnn/cpu/runtime/threads.h"

#include <algorithm>
#include <atomic>
#include <tuple>

#include "dnn/core/allocator.h"
#include "dnn/cpu/runtime/external_threads.h"
#include "dnn/cpu/runtime/thread_context.h"
#include "dnn/platform/clock.h"
#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"
#include "dnn/platform/processor.h"
#include "dnn/platform/threads.h"

namespace tiercel::cpu {
namespace {

// Waking a sleeper takes about 50 us in a virtual machine, so a worker outwaits the small steps
// that the caller runs alone. On a battery it only bridges the gap between two parallel steps.
constexpr double kSpinSeconds = platform::kIsMobile ? 50e-6 : 200e-6;
// The system often wakes a worker on its caller's core, where its spinning would hold the caller
// up.
constexpr double kYieldAfterSeconds = 20e-6;
// Enough that a slow or late core's work moves to the others.
constexpr int kRangesPerThread = 8;

// A caller that waits for its workers still polls its interrupt.
constexpr double kCallersNapSeconds = 0.01;

// False if `ready` is still not so when it is time to sleep.
template <class Ready>
bool SpinUntil(Ready ready, bool yields = false) {
  for (double start = 0;;) {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      platform::SpinHint();
    }
    const double now = platform::Seconds();
    if (start == 0) start = now;
    if (now - start > kSpinSeconds) return false;
    if (yields && now - start > kYieldAfterSeconds) platform::Yield();
  }
}

struct Job;

// One slot's part of a job. It has no constructor, so that a job pays only for those it uses.
struct alignas(kAlignment) Share {
  // Takes the first or the last index that is left; -1 if there is none.
  int64_t Take(bool first) {
    // The libc++ of Xcode and of the NDK may lack std::atomic_ref.
    uint64_t seen = __atomic_load_n(&range, __ATOMIC_RELAXED);
    while (true) {
      const uint64_t begin = seen >> 32;
      const uint64_t end = seen & UINT32_MAX;
      if (begin == end) return -1;
      const uint64_t rest = first ? seen + (uint64_t{1} << 32) : seen - 1;
      if (__atomic_compare_exchange_n(&range, &seen, rest, /*weak=*/true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED)) {
        return static_cast<int64_t>(first ? begin : end - 1);
      }
    }
  }

  uint64_t range;  // The first index in the upper half, the end in the lower.
  Job* job;
  int slot;
  int worker;
};

// Lives on the caller's stack.
struct Job {
  static constexpr uint32_t kCallerAsleep = 1U << 31;

  explicit Job(FunctionRef<void(int64_t, int)> task) : task(task) {}

  void Work(int slot) {
    for (int i = 0; i < slots; ++i) {
      Share& share = shares[(slot + i) % slots];
      for (int64_t index = 0; (index = share.Take(i == 0)) >= 0;) {
        if (context.interrupt != nullptr && context.interrupt->IsRaised()) return;
        task(index, slot);
      }
    }
  }

  FunctionRef<void(int64_t, int)> task;
  ThreadContext context = ThreadContext::OfThisThread();
  int slots = 0;
  // The workers that may still touch the job.
  std::atomic<uint32_t> holders = 0;
  Share shares[kMaxThreads];
};

// A worker's mailbox holds one of these, or the address of the Share that it is offered.
enum Mail : uintptr_t { kSpinning, kAsleep, kWorking, kStop };

struct alignas(kAlignment) Worker {
  // False if the worker is busy.
  bool Post(uintptr_t mail) {
    uintptr_t seen = mailbox.load(std::memory_order_relaxed);
    do {
      if (seen > kAsleep) return false;
    } while (!mailbox.compare_exchange_weak(seen, mail));
    if (seen == kAsleep) {
      alarm.fetch_add(1);
      platform::WakeOne(&alarm);
    }
    return true;
  }

  uintptr_t Receive() {
    while (true) {
      SpinUntil([this] { return mailbox.load(std::memory_order_relaxed) > kAsleep; },
                /*yields=*/true);
      const uint32_t rings = alarm.load();
      uintptr_t mail = mailbox.load();
      if (mail > kAsleep) {
        if (mailbox.compare_exchange_strong(mail, kWorking)) return mail;
      } else if (mailbox.compare_exchange_strong(mail, kAsleep)) {
        platform::WaitOnWord(&alarm, rings);
      }
    }
  }

  static void* Main(void* self) {
    Worker& worker = *static_cast<Worker*>(self);
    for (uintptr_t mail = 0; (mail = worker.Receive()) != kStop;) {
      const Share& share = *reinterpret_cast<Share*>(mail);
      std::atomic<uint32_t>* holders = &share.job->holders;
      {
        const UsingThreadContext context(share.job->context);
        share.job->Work(share.slot);
      }
      // Free before the caller learns of it, or its next job would pass this worker over.
      worker.mailbox.store(kSpinning, std::memory_order_release);
      if (holders->fetch_sub(1) == (Job::kCallerAsleep | 1)) platform::WakeOne(holders);
    }
    return nullptr;
  }

  std::atomic<uintptr_t> mailbox = kSpinning;
  std::atomic<uint32_t> alarm = 0;
  platform::ThreadId thread = 0;
};

class ThreadPool {
 public:
  void Claim(int threads) {
    // A forked child has none of the workers.
    ForkGuard::InstallOnce(
        fork_guard_, &mutex_, [](void* pool) { static_cast<ThreadPool*>(pool)->started_ = 0; },
        this);
    const MutexLock lock(mutex_);
    claimed_ += threads - 1;
    // Several small claims each get workers of their own, as far as there are cores.
    const int shared = claimed_ > threads - 1 ? std::min(claimed_, platform::UsableCores() - 1) : 0;
    wanted_ = std::min(std::max({wanted_.load(), threads - 1, shared}), kMaxThreads - 1);
  }

  void Release(int threads) {
    const MutexLock lock(mutex_);
    claimed_ -= threads - 1;
    if (claimed_ > 0) return;
    wanted_ = 0;
    const int count = started_.exchange(0);
    for (int i = 0; i < count; ++i) workers_[i].Post(kStop);
    for (int i = 0; i < count; ++i) platform::JoinWorker(workers_[i].thread);
  }

  void Run(Job& job) {
    if (started_.load(std::memory_order_relaxed) < wanted_.load(std::memory_order_relaxed)) Start();
    job.holders.store(job.slots - 1, std::memory_order_relaxed);
    const int workers = started_.load(std::memory_order_acquire);
    int offered = 1;
    for (int i = 0; i < workers && offered < job.slots; ++i) {
      job.shares[offered].worker = i;
      if (workers_[i].Post(reinterpret_cast<uintptr_t>(&job.shares[offered]))) ++offered;
    }
    job.Work(0);

    // Offers are taken back from workers that have yet to wake, rather than waited on.
    uint32_t absent = job.slots - offered;
    for (int slot = 1; slot < offered; ++slot) {
      auto offer = reinterpret_cast<uintptr_t>(&job.shares[slot]);
      std::atomic<uintptr_t>& mailbox = workers_[job.shares[slot].worker].mailbox;
      if (mailbox.load(std::memory_order_relaxed) != offer) continue;
      if (mailbox.compare_exchange_strong(offer, kSpinning)) ++absent;
    }
    if (SpinUntil([&] { return job.holders.load(std::memory_order_acquire) == absent; })) return;
    job.holders.fetch_add(Job::kCallerAsleep - absent);
    for (uint32_t seen = 0; (seen = job.holders.load()) != Job::kCallerAsleep;) {
      platform::WaitOnWord(&job.holders, seen, kCallersNapSeconds);
      std::ignore = Interrupted();
    }
  }

  static ThreadPool instance;

 private:
  void Start() {
    const MutexLock lock(mutex_);
    for (int i = started_; i < wanted_; started_ = ++i) {
      Worker& worker = workers_[i];
      worker.mailbox = kSpinning;
      if (platform::StartWorker(Worker::Main, &worker, worker.thread) != 0) {
        wanted_ = i;  // Jobs finish on however many threads there are.
        break;
      }
    }
  }

  ForkGuard::Storage fork_guard_ = {};
  Mutex mutex_;
  int claimed_ = 0;  // The workers that all claims ask for, summed.
  std::atomic<int> wanted_ = 0;
  std::atomic<int> started_ = 0;
  Worker workers_[kMaxThreads - 1];
};

constinit ThreadPool ThreadPool::instance;

}  // namespace

ThreadPoolClaim::ThreadPoolClaim(int threads) : threads_(std::clamp(threads, 1, kMaxThreads)) {
  ThreadPool::instance.Claim(threads_);
}

ThreadPoolClaim::~ThreadPoolClaim() { ThreadPool::instance.Release(threads_); }

void ParallelFor(int threads, int64_t count, FunctionRef<void(int64_t, int)> task) {
  if (threads <= 1 || count <= 1) {
    for (int64_t index = 0; index < count && !Interrupted(); ++index) task(index, 0);
    return;
  }
  if (RunOnExternalThreads(threads, count, task)) return;
  if (count > INT32_MAX) {
    ParallelRanges({threads, count >> 10}, count, [&](int64_t begin, int64_t end, int slot) {
      for (int64_t index = begin; index < end; ++index) task(index, slot);
    });
    return;
  }
  Job job(task);
  job.slots = static_cast<int>(std::min<int64_t>({threads, count, kMaxThreads}));
  for (int slot = 0; slot < job.slots; ++slot) {
    const uint64_t begin = count * slot / job.slots;
    const uint64_t end = count * (slot + 1) / job.slots;
    job.shares[slot] = {.range = begin << 32 | end, .job = &job, .slot = slot, .worker = 0};
  }
  ThreadPool::instance.Run(job);
}

Status ParallelTry(int threads, int64_t count, FunctionRef<Status(int64_t, int)> task) {
  std::atomic<bool> failed = false;
  Status failure;
  ParallelFor(threads, count, [&](int64_t index, int slot) {
    if (failed) return;
    if (Status status = task(index, slot); !status.ok() && !failed.exchange(true)) {
      failure = std::move(status);
    }
  });
  return failed ? std::move(failure) : CheckInterrupt();
}

void ParallelRanges(Parallelism parallelism, int64_t count,
                    FunctionRef<void(int64_t, int64_t, int)> task) {
  const int threads = parallelism.threads;
  const int64_t wanted = threads <= 1 ? 1 : threads * kRangesPerThread;
  const int64_t ranges =
      std::min<int64_t>({count, std::max(wanted, parallelism.min_pieces), INT32_MAX});
  if (ranges == 0) return;
  // count * range / ranges, without overflow.
  const auto start = [ranges, each = count / ranges, rest = count % ranges](int64_t range) {
    return each * range + rest * range / ranges;
  };
  ParallelFor(threads, ranges,
              [&](int64_t range, int slot) { task(start(range), start(range + 1), slot); });
}

}  // namespace tiercel::cpu
