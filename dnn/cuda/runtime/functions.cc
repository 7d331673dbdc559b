#include "dnn/cuda/runtime/functions.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "dnn/platform/processor.h"
#include "dnn/platform/threads.h"

namespace tiercel::cuda {
namespace {

// A model has few more kernels, and each worker takes memory.
constexpr int kMaxWorkers = 16;

const char* Text(const Buffer& buffer) { return reinterpret_cast<const char*>(buffer.data()); }

}  // namespace

Functions::Functions(const DriverApi& driver, CUcontext context, const CallerGraphs& graphs,
                     const DeviceLimits& limits, gpu::Includes includes, const Settings& settings,
                     Allocator& host)
    : driver_(driver),
      context_(context),
      graphs_(graphs),
      limits_(limits),
      includes_(includes),
      cache_(settings.cache_folder, settings.cache_bytes, includes,
             uint64_t{CUDA_VERSION} << 32 | limits.capability),
      host_(host),
      max_workers_(std::min(platform::UsableCores(), kMaxWorkers)),
      loaded_(host),
      generated_(host) {}

Functions::~Functions() {
  if (driver_.disowned) return;  // The workers were not forked.
  static_cast<void>(Wait());
  for (const Vector<Owned<Entry>>* entries : {&loaded_, &generated_}) {
    for (const Owned<Entry>& entry : *entries) {
      if (entry->module == nullptr) continue;
      graphs_.Release({Resource::Kind::kModule, reinterpret_cast<uintptr_t>(entry->module), 0});
    }
  }
}

Status Functions::Resolve(CUmodule module, const char* name, Function& function) const {
  CUfunction handle = nullptr;
  TIERCEL_TRY(driver_.Check(driver_.cuModuleGetFunction(&handle, module, name), "find a kernel"));
  TIERCEL_TRY(driver_.Check(driver_.cuFuncGetAttribute(&function.static_shared_bytes,
                                                       CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle),
                            "describe a kernel"));
  const auto set = [&](CUfunction_attribute attribute, int64_t value) {
    return driver_.Check(driver_.cuFuncSetAttribute(handle, attribute, static_cast<int>(value)),
                         "give a kernel its shared memory");
  };
  TIERCEL_TRY(set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  limits_.opt_in_shared_bytes - function.static_shared_bytes));
  function.handle = handle;
  return {};
}

Result<const Function*> Functions::Load(const void* fatbin, const char* name) {
  const MutexLock lock(mutex_);
  CUmodule module = nullptr;
  for (const Owned<Entry>& entry : loaded_) {
    if (entry->fatbin != fatbin) continue;
    if (entry->function.handle != nullptr && entry->name == name) return &entry->function;
    if (entry->module != nullptr) module = entry->module;
  }
  TIERCEL_ASSIGN(Owned<Entry> owned, MakeOwned<Entry>(host_));
  Entry& entry = *owned;
  entry.name = name;
  entry.fatbin = fatbin;
  TIERCEL_TRY(loaded_.Append(std::move(owned)));
  const ContextScope scope(driver_, context_);
  if (module == nullptr) {
    TIERCEL_TRY(driver_.Check(driver_.cuModuleLoadData(&module, fatbin), "load kernels"));
    entry.module = module;
  }
  TIERCEL_TRY(Resolve(module, name, entry.function).In("kernel %s", name));
  return &entry.function;
}

Result<const Function*> Functions::Compile(const gpu::Source& source, const char* name) {
  TIERCEL_ASSIGN(const char* text, source.text());
  const size_t bytes = std::strlen(text) + 1;
  const uint64_t hash = XXH3_64bits(text, bytes);
  const MutexLock lock(mutex_);
  for (const Owned<Entry>& entry : generated_) {
    // A failure may have been for want of memory, so it is not remembered.
    if (entry->hash == hash && entry->function.failure.ok() &&
        std::strcmp(entry->name, name) == 0 && std::strcmp(Text(entry->source), text) == 0) {
      return &entry->function;
    }
  }
  TIERCEL_ASSIGN(Owned<Entry> entry, MakeOwned<Entry>(host_));
  TIERCEL_TRY(entry->source.Reserve(host_, bytes));
  std::memcpy(entry->source.data(), text, bytes);
  entry->hash = hash;
  entry->name = name;
  TIERCEL_TRY(generated_.Append(std::move(entry)));
  if (workers_ < max_workers_) {
    const auto work = [](void* self) -> void* {
      static_cast<Functions*>(self)->Work();
      return nullptr;
    };
    if (platform::StartDetached(work, this) == 0) {
      ++workers_;
    } else if (workers_ == 0) {
      generated_.pop_back();
      return Error(StatusCode::kOutOfMemory, "no thread could be started to compile a kernel");
    }
  }
  return &generated_.back()->function;
}

Result<const Function*> Functions::CompileIndirect(const Function& direct) {
  gpu::Source source;
  const char* name = nullptr;
  {
    const MutexLock lock(mutex_);
    const Owned<Entry>* found = std::ranges::find_if(
        generated_, [&](const Owned<Entry>& entry) { return &entry->function == &direct; });
    if (found == generated_.end() || !direct.failure.ok())
      return Error(StatusCode::kInternal, "the kernel has no source");
    source.Add("#define TIERCEL_INDIRECT\n%s", Text((*found)->source));
    name = (*found)->name;
  }
  return Compile(source, name);
}

Status Functions::Wait() {
  const MutexLock lock(mutex_);
  while (workers_ > 0) idle_.Wait(mutex_);
  const Status* failure = std::exchange(unreported_, nullptr);
  return failure == nullptr ? Status() : Error(failure->code(), "%s", failure->message());
}

Status Functions::Build(Entry& entry) const {
  const char* source = Text(entry.source);
  const ContextScope scope(driver_, context_);
  CUmodule module = nullptr;
  const Buffer kept = cache_.Find(source, host_);
  if (kept.data() == nullptr || driver_.cuModuleLoadData(&module, kept.data()) != CUDA_SUCCESS) {
    TIERCEL_ASSIGN(const Buffer code, CompileForGpu(source, includes_, limits_.capability, host_));
    TIERCEL_TRY(driver_.Check(driver_.cuModuleLoadData(&module, code.data()), "load a kernel"));
    cache_.Keep(source, {code.data(), code.size()}, host_);
  }
  entry.module = module;
  return Resolve(module, entry.name, entry.function);
}

void Functions::Work() {
  const MutexLock lock(mutex_);
  while (started_ < generated_.size()) {
    Entry& entry = *generated_[started_++];
    mutex_.Unlock();
    Status status = Build(entry).In("kernel %s", entry.name);
    mutex_.Lock();
    if (!status.ok()) {
      unreported_ = &entry.function.failure;
      entry.source.Release();  // Each new attempt brings its own.
    }
    entry.function.failure = std::move(status);
  }
  if (--workers_ == 0) idle_.WakeAll();
}

}  // namespace tiercel::cuda
