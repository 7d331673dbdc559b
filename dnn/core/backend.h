#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/dtype.h"
#include "dnn/core/function_ref.h"
#include "dnn/core/status.h"

// What a backend offers the runtime. See problem.h for how its algorithms are asked for kernels.

namespace tiercel {

struct Algorithm;
struct GroupAlgorithm;
class Stream;

struct RunArgs {
  // The address of element [0, ..., 0] of each operand, aligned as its Operand said. Null for host
  // operands, and for constants that the algorithm packed or inlined.
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
  void* workspace = nullptr;  // Uninitialised and kAlignment-aligned.
  // The stream of the kernel's device, which a backend casts to its own class. Null on the
  // reference backend.
  Stream* stream = nullptr;
  // Names the step in a Fault.
  uint32_t step = 0;
  // Counts the step's runs in its Session, whatever their shapes, for a seeded random operator.
  uint64_t serial = 0;
};

// One operator, prepared for one set of shapes. It belongs to one Session, so it is never run from
// two threads at once; but the addresses may differ on each run.
class Kernel {
 public:
  // Neither allocates nor chooses. May return before the work is done: see Stream::Synchronize. If
  // the run is interrupted, may succeed with its outputs unfinished: see interrupt.h.
  virtual Status Run(const RunArgs& args) = 0;

 protected:
  // Not virtual: a BumpAllocator knows each kernel's class, and need not visit those that own
  // nothing.
  ~Kernel() = default;
};

// An index out of range that a kernel found after its Run had returned.
struct Fault {
  uint32_t step = 0;
  int64_t index = 0;
  int64_t size = 0;
};

// How every backend words that error.
Status IndexOutOfRange(int64_t index, int64_t size);

// Lets a device replay a plan's launches more cheaply than by issuing them one by one.
class Replay {
 public:
  virtual ~Replay() = default;
  // Has the effect of `launch`, which only queues work on the stream that made this Replay. That
  // work is the same on each call, but for `addresses`: the arena's, the inputs' and the outputs'.
  virtual Status Run(std::span<const void* const> addresses, FunctionRef<Status()> launch) = 0;
  // For a plan that is revised between runs, in place of Run. Has the effect of launch(0),
  // launch(1) and so on, for each entry of `changed`. Where that is false, the work is what it was
  // on the last call, addresses included.
  virtual Status RunRevised(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) = 0;
};

enum class CopyDirection : uint8_t { kToDevice, kToHost, kWithinDevice };

// One Session's ordered queue of work. One thread uses it at a time, between Enter and Leave. The
// defaults describe a device that works on the host, at once.
class Stream {
 public:
  virtual ~Stream() = default;

  // Bracket each use, for a device that keeps state per thread. Preparing kernels is a use.
  virtual Status Enter() { return {}; }
  virtual void Leave() {}

  // Ordered with the kernels. A host source may be reused on return, unless it is pinned; a host
  // target is complete after Synchronize.
  virtual Status Copy(void* target, const void* source, size_t bytes, CopyDirection direction);
  virtual Status Synchronize() { return {}; }
  // Whether a Copy to or from this host address would be faster by way of pinned memory.
  virtual bool IsPageable(const void* /*host*/) const { return false; }
  // A fence, numbered below kFenceCount, marks the work queued so far. Await waits for the work up
  // to its latest mark, if it has one.
  static constexpr int kFenceCount = 4;
  virtual Status Mark(int /*fence*/) { return {}; }
  virtual Status Await(int /*fence*/) { return {}; }

  // After Synchronize: gives the first fault since the last call, if any.
  virtual std::optional<Fault> TakeFault() { return std::nullopt; }

  // In the device's own API, for a caller's operator to queue its work on.
  virtual void* native_handle() const { return nullptr; }

  // Empty if the device has nothing better than calling `launch`.
  virtual Result<Owned<Replay>> NewReplay() { return Owned<Replay>(); }

  // Has the effect of launch(0), launch(1) and so on, waits, and gives the milliseconds that the
  // device spent on each.
  virtual Status Time(FunctionRef<Status(size_t)> launch, std::span<double> milliseconds);
};

// A processor and its memory, as one Model sees them. Thread-safe.
class Device {
 public:
  virtual ~Device() = default;

  virtual const char* name() const = 0;  // "cpu", "cuda:0"
  // Whether the host can address memory().
  virtual bool is_host() const = 0;
  virtual bool Supports(Precision precision) const = 0;
  // How many of the host's threads it has a claim on, the caller's among them.
  virtual int host_threads() const { return 1; }

  // The types in which a step of that precision writes a temporary and reads a constant. The
  // defaults suit a GPU, which stores them as it computes.
  virtual DType TemporaryType(DType declared, Precision precision) const {
    return StorageType(declared, precision);
  }
  virtual DType ConstantType(DType declared, Precision precision) const {
    return StorageType(declared, precision);
  }
  // Of each temporary. A GPU reads whole lines of 128 bytes, and its libraries prefer 256.
  virtual size_t arena_alignment() const { return 256; }

  // In order of preference.
  virtual std::span<const Algorithm> algorithms() const = 0;
  virtual std::span<const GroupAlgorithm> group_algorithms() const = 0;

  // For tensors, weights and workspaces. Usable from any thread, inside Enter or not.
  virtual Allocator& memory() = 0;
  // Page-locked host memory, which the device copies without the host's help. Null if it has none.
  // A forked child may not touch it.
  virtual Allocator* pinned_memory() { return nullptr; }
  // Both wait until the bytes have arrived, and are usable from any thread.
  virtual Status Upload(void* target, const void* source, size_t bytes) = 0;
  virtual Status Download(void* target, const void* source, size_t bytes) = 0;

  // Queues its work on `borrowed`, a stream of the caller's in the device's own API, if not null.
  virtual Result<Owned<Stream>> NewStream(void* borrowed) = 0;

  // Waits for what algorithms started in the background, such as compiling. Called between
  // preparing kernels and running them.
  virtual Status FinishPreparing() { return {}; }

  // Tries other ways of running the steps that `measure` meets, and keeps the fastest for later
  // plans. `measure` plans a model anew and gives the time of a run. `report` is told how many
  // trials are done, and of how many.
  virtual Status Tune(FunctionRef<Result<double>()> /*measure*/,
                      FunctionRef<void(size_t, size_t)> /*report*/) {
    return {};
  }
};

// libtiercel_cuda.so exports one function of this type, named kOpenCudaDeviceSymbol. C++ objects
// cross that boundary, so it must refuse a caller whose `abi` is not its own kInterfaceHash. `host`
// outlives the device.
using OpenDeviceFunction = void (*)(uint64_t abi, int ordinal, Allocator& host,
                                    Owned<Device>& device, Status& status);
inline constexpr const char* kOpenCudaDeviceSymbol = "tiercel_cuda_open_device";

}  // namespace tiercel
