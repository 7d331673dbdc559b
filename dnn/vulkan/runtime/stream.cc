#include "dnn/vulkan/runtime/stream.h"

#include <algorithm>
#include <cstring>

#include "dnn/platform/clock.h"
#include "dnn/platform/threads.h"

namespace tiercel::vulkan {
namespace {

constexpr size_t kMaxStagingBytes = 16 << 20;
constexpr size_t kCopiesKept = 128;
constexpr size_t kAddressSetsKept = 4;
// Bounds the memory of a stream that is never waited for.
constexpr int64_t kMaxUnwaitedDispatches = 8192;
// Waking from a sleep can take longer than a small model does on a discrete GPU.
constexpr double kSecondsOfPolling = 0.004;

}  // namespace

// Recordings that are kept for reuse, each under the addresses that it was made for.
class VulkanStream::Recordings final : public Replay {
 public:
  Recordings(VulkanStream& stream, size_t capacity)
      : stream_(stream), capacity_(capacity), kept_(stream.host_) {}
  ~Recordings() override {
    if (std::ranges::any_of(kept_, [&](const Owned<Kept>& each) { return IsPending(*each); })) {
      static_cast<void>(stream_.Synchronize());
    }
  }

  Status Run(std::span<const void* const> addresses, FunctionRef<Status()> launch) override {
    TIERCEL_ASSIGN(Kept * kept, Find(addresses));
    // A command buffer is neither submitted again nor reset while it is pending.
    if (IsPending(*kept)) TIERCEL_TRY(stream_.Wait());
    if (!kept->is_whole) {
      kept->recording.Reset();
      stream_.capture_ = &kept->recording;
      Status status = launch();
      stream_.capture_ = nullptr;
      TIERCEL_TRY(std::move(status));
    }
    TIERCEL_TRY(stream_.Queue(kept->recording));
    kept->is_whole = true;
    kept->epoch = stream_.epoch_;
    kept->last_use = ++uses_;
    return {};
  }

  Status RunRevised(std::span<const bool> changed, FunctionRef<Status(size_t)> launch) override {
    for (size_t i = 0; i < changed.size(); ++i) TIERCEL_TRY(launch(i));
    return {};
  }

 private:
  struct Kept {
    explicit Kept(VulkanStream& stream)
        : recording(stream.context_, stream.limits_, stream.pool_, stream.host_),
          addresses(stream.host_) {}

    Recording recording;
    Vector<const void*> addresses;
    bool is_whole = false;
    uint64_t epoch = 0;
    uint64_t last_use = 0;
  };

  bool IsPending(const Kept& kept) const { return kept.epoch == stream_.epoch_; }

  Result<Kept*> Find(std::span<const void* const> addresses) {
    for (const Owned<Kept>& kept : kept_) {
      if (std::ranges::equal(kept->addresses, addresses)) return kept.get();
    }
    if (kept_.size() < capacity_) {
      TIERCEL_ASSIGN(Owned<Kept> made, MakeOwned<Kept>(stream_.host_, stream_));
      TIERCEL_TRY(kept_.Append(std::move(made)));
    }
    Kept* oldest = std::ranges::min_element(kept_, {}, [](const Owned<Kept>& k) {
                     return k->last_use;
                   })->get();
    oldest->is_whole = false;
    TIERCEL_TRY(oldest->addresses.Resize(addresses.size()));
    std::ranges::copy(addresses, oldest->addresses.begin());
    return oldest;
  }

  VulkanStream& stream_;
  size_t capacity_;
  Vector<Owned<Kept>> kept_;
  uint64_t uses_ = 0;
};

Result<Owned<VulkanStream>> VulkanStream::Create(Context& context, const Limits& limits,
                                                 Allocator& host) {
  TIERCEL_TRY(context.CheckUsable());
  TIERCEL_ASSIGN(Owned<VulkanStream> stream, MakeOwned<VulkanStream>(host, context, limits, host));
  TIERCEL_TRY(stream->Initialize());
  return stream;
}

VulkanStream::VulkanStream(Context& context, const Limits& limits, Allocator& host)
    : context_(context), limits_(limits), host_(host), queued_(host), downloads_(host) {}

Status VulkanStream::Initialize() {
  const VkCommandPoolCreateInfo pool_info = {
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
      .queueFamilyIndex = context_.adapter().queue_family};
  VkCommandPool pool = VK_NULL_HANDLE;
  TIERCEL_TRY(context_.Check(
      context_.api.vkCreateCommandPool(context_.device(), &pool_info, nullptr, &pool), "start"));
  pool_ = pool;
  direct_.emplace(context_, limits_, pool_, host_);
  const VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  VkFence fence = VK_NULL_HANDLE;
  TIERCEL_TRY(context_.Check(
      context_.api.vkCreateFence(context_.device(), &fence_info, nullptr, &fence), "start"));
  fence_ = fence;
  TIERCEL_ASSIGN(copies_, MakeOwned<Recordings>(host_, *this, kCopiesKept));
  faults_ = context_.memory().Allocate(sizeof(FaultRecord), Memory::Kind::kStaging);
  if (faults_ == nullptr) return StatusOf(VK_ERROR_OUT_OF_DEVICE_MEMORY, "start");
  TIERCEL_ASSIGN(const Place place, context_.memory().Find(faults_, sizeof(FaultRecord)));
  mapped_faults_ = new (place.mapped) FaultRecord();
  return {};
}

VulkanStream::~VulkanStream() {
  if (context_.is_forked() || !direct_) {
    copies_ = {};
    return;
  }
  static_cast<void>(Wait());
  copies_ = {};
  direct_.reset();
  if (staging_ != nullptr) context_.memory().Free(staging_);
  if (faults_ != nullptr) context_.memory().Free(faults_);
  context_.api.vkDestroyFence(context_.device(), fence_, nullptr);
  context_.api.vkDestroyCommandPool(context_.device(), pool_, nullptr);
}

Status VulkanStream::Enter() { return context_.CheckUsable(); }

void VulkanStream::Leave() {
  Status status = CloseDirect();
  if (status.ok()) status = Submit(VK_NULL_HANDLE);
  if (!status.ok()) unreported_ = std::move(status);
}

Result<Recording*> VulkanStream::Current() {
  if (capture_ != nullptr) return capture_;
  if (direct_->dispatches() >= kMaxUnwaitedDispatches) TIERCEL_TRY(Wait());
  return &*direct_;
}

Status VulkanStream::CloseDirect() {
  TIERCEL_ASSIGN(const std::span<const Batch> batches, direct_->Close());
  for (; direct_queued_ < batches.size(); ++direct_queued_) {
    TIERCEL_TRY(queued_.Append(batches[direct_queued_]));
  }
  return {};
}

Status VulkanStream::Queue(Recording& recording) {
  TIERCEL_TRY(CloseDirect());
  TIERCEL_ASSIGN(const std::span<const Batch> batches, recording.Close());
  TIERCEL_TRY(queued_.Reserve(queued_.size() + batches.size()));
  for (const Batch& batch : batches) TIERCEL_TRY(queued_.Append(batch));
  return {};
}

// The system can draw between two submissions, and its watchdog times each on its own.
Status VulkanStream::Submit(VkFence fence) {
  Status status;
  InlineVector<VkCommandBuffer, 32> commands;
  int64_t work = 0;
  in_flight_ |= !queued_.empty();
  for (const Batch& batch : queued_) {
    if (commands.full() || (!commands.empty() && work + batch.work > limits_.submission_work)) {
      if (status.ok()) status = context_.Submit(commands, VK_NULL_HANDLE);
      commands.clear();
      work = 0;
    }
    commands.push_back(batch.commands);
    work += batch.work;
  }
  queued_.clear();
  if (!status.ok() || (commands.empty() && fence == VK_NULL_HANDLE)) return status;
  return context_.Submit(commands, fence);
}

Status VulkanStream::Wait() {
  if (context_.is_forked()) return context_.CheckUsable();
  Status status = CloseDirect();
  if (status.ok() && (in_flight_ || !queued_.empty())) status = Submit(fence_);
  if (status.ok() && in_flight_) {
    const Api& api = context_.api;
    const double until = platform::Seconds() + (limits_.unified_memory ? 0 : kSecondsOfPolling);
    VkResult result = VK_NOT_READY;
    while (result == VK_NOT_READY && platform::Seconds() < until) {
      platform::SpinHint();
      result = api.vkGetFenceStatus(context_.device(), fence_);
    }
    while (result == VK_NOT_READY || result == VK_TIMEOUT) {
      result = api.vkWaitForFences(context_.device(), 1, &fence_, VK_TRUE, UINT64_MAX);
    }
    if (result != VK_SUCCESS) context_.WaitUntilIdle();
    const VkResult reset = api.vkResetFences(context_.device(), 1, &fence_);
    status = context_.Check(result != VK_SUCCESS ? result : reset, "run");
  } else if (in_flight_) {
    context_.WaitUntilIdle();
  }
  queued_.clear();
  direct_->Reset();
  direct_queued_ = 0;
  in_flight_ = false;
  ++epoch_;
  if (!status.ok()) downloads_.clear();
  return status;
}

Status VulkanStream::Synchronize() {
  Status status = Wait();
  if (status.ok()) status = std::exchange(unreported_, Status());
  for (const Download& each : downloads_) {
    if (status.ok()) std::memcpy(each.target, each.source, each.bytes);
  }
  downloads_.clear();
  staged_ = 0;
  return status;
}

Result<std::byte*> VulkanStream::Stage(size_t bytes) {
  bytes = RoundUp(bytes, kAlignment);
  if (staged_ + bytes > staging_bytes_) {
    const size_t wanted = std::min(2 * (staged_ + bytes), kMaxStagingBytes);
    TIERCEL_TRY(Synchronize());
    if (wanted > staging_bytes_) {
      void* larger = context_.memory().Allocate(wanted, Memory::Kind::kStaging);
      if (larger == nullptr) return StatusOf(VK_ERROR_OUT_OF_DEVICE_MEMORY, "copy a tensor");
      if (staging_ != nullptr) context_.memory().Free(staging_);
      staging_ = static_cast<std::byte*>(larger);
      staging_bytes_ = wanted;
    }
  }
  return staging_ + std::exchange(staged_, staged_ + bytes);
}

// Staging starts afresh after each wait, so a repeated run finds its copies recorded.
Status VulkanStream::CopyWithin(void* target, const void* source, size_t bytes) {
  const void* const key[] = {target, source, reinterpret_cast<const void*>(bytes)};
  return copies_->Run(key, [&]() -> Status {
    TIERCEL_ASSIGN(const Place to, context_.memory().Find(target, bytes));
    TIERCEL_ASSIGN(const Place from, context_.memory().Find(source, bytes));
    return capture_->Copy(to, from, bytes);
  });
}

Status VulkanStream::Copy(void* target, const void* source, size_t bytes, CopyDirection direction) {
  if (bytes == 0) return {};
  if (direction == CopyDirection::kWithinDevice) return CopyWithin(target, source, bytes);
  const bool uploads = direction == CopyDirection::kToDevice;
  TIERCEL_ASSIGN(const Place place, context_.memory().Find(uploads ? target : source, bytes));
  if (limits_.unified_memory && place.mapped != nullptr) {
    TIERCEL_TRY(Synchronize());
    std::memcpy(uploads ? place.mapped : target, uploads ? source : place.mapped, bytes);
    return {};
  }
  for (size_t done = 0; done < bytes; done += kMaxStagingBytes) {
    const size_t piece = std::min(bytes - done, kMaxStagingBytes);
    std::byte* to = static_cast<std::byte*>(target) + done;
    const std::byte* from = static_cast<const std::byte*>(source) + done;
    TIERCEL_ASSIGN(std::byte * staged, Stage(piece));
    TIERCEL_ASSIGN(const Place between, context_.memory().Find(staged, piece));
    if (uploads) std::memcpy(between.mapped, from, piece);
    TIERCEL_TRY(uploads ? CopyWithin(to, staged, piece) : CopyWithin(staged, from, piece));
    if (!uploads) TIERCEL_TRY(downloads_.Append({to, between.mapped, piece}));
  }
  return {};
}

std::optional<Fault> VulkanStream::TakeFault() {
  if (context_.is_forked() || std::exchange(mapped_faults_->is_set, 0) == 0) return std::nullopt;
  return Fault{mapped_faults_->step, mapped_faults_->index, mapped_faults_->size};
}

Result<Owned<Replay>> VulkanStream::NewReplay() {
  TIERCEL_ASSIGN(Owned<Recordings> replay, MakeOwned<Recordings>(host_, *this, kAddressSetsKept));
  return Owned<Replay>(std::move(replay));
}

Status VulkanStream::Time(FunctionRef<Status(size_t)> launch, std::span<double> milliseconds) {
  const Adapter& adapter = context_.adapter();
  if (adapter.timestamp_bits == 0) return Stream::Time(launch, milliseconds);
  Vector<uint64_t> ticks(host_);
  TIERCEL_TRY(ticks.Resize(milliseconds.size() + 1));
  const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = static_cast<uint32_t>(ticks.size())};
  const Api& api = context_.api;
  VkQueryPool pool = VK_NULL_HANDLE;
  TIERCEL_TRY(
      context_.Check(api.vkCreateQueryPool(context_.device(), &info, nullptr, &pool), "time"));
  Status status = direct_->Timestamp(pool, 0);
  for (size_t i = 0; status.ok() && i < milliseconds.size(); ++i) {
    status = launch(i);
    if (status.ok()) status = direct_->Timestamp(pool, i + 1);
  }
  if (Status waited = Synchronize(); status.ok()) status = std::move(waited);
  if (status.ok()) {
    status = context_.Check(
        api.vkGetQueryPoolResults(context_.device(), pool, 0, info.queryCount,
                                  ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                  VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "time");
  }
  api.vkDestroyQueryPool(context_.device(), pool, nullptr);
  const uint64_t mask = UINT64_MAX >> (64 - adapter.timestamp_bits);
  for (size_t i = 0; i < milliseconds.size(); ++i) {
    milliseconds[i] = 1e-6 * adapter.properties.limits.timestampPeriod *
                      static_cast<double>((ticks[i + 1] - ticks[i]) & mask);
  }
  return status;
}

}  // namespace tiercel::vulkan
