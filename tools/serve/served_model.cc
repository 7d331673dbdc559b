#include "tools/serve/served_model.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <utility>

#include "dnn/platform/memory.h"
#include "dnn/platform/processor.h"
#include "tiercel/tiercel_convert.hpp"
#include "tools/serve/batching.h"
#include "tools/serve/kserve.h"
#include "tools/serve/log.h"

namespace tiercel::serve {
namespace {

int WorkerCount(const Options& options) {
  if (options.replicas > 0) return options.replicas;
  return options.device == "cpu" && options.threads == 1 ? platform::UsableCores() : 1;
}

// Beyond this much of temporaries and results for each thread, a batch only leaves the caches.
constexpr size_t kCpuBatchBytes = size_t{4} << 20;

bool WantsFullBatches(const Options& options) {
  return options.max_batch > 0 || options.batch_wait > 0;
}

size_t BytesOf(const NamedTensors& tensors) {
  size_t bytes = 0;
  for (const NamedTensor& each : tensors) bytes += each.tensor.byte_count();
  return bytes;
}

std::pair<Model, std::unique_ptr<RowProof>> LoadWithProof(const std::string& path,
                                                          const ModelOptions& options) {
  if (!convert_detail::IsTierFile(path)) {
    const auto bytes = ConvertToBytes(path);
    const auto* data = static_cast<const std::byte*>(tiercel_bytes_data(bytes.get()));
    return {convert_detail::LoadConverted(bytes, options),
            RowProof::Open(std::span{data, tiercel_bytes_size(bytes.get())})};
  }
  // The file may be replaced meanwhile, and the proof must be about the one that was loaded.
  const std::unique_ptr<RowProof> before = RowProof::Open(path);
  const Model model = Model::Load(path, options);
  std::unique_ptr<RowProof> after = RowProof::Open(path);
  if (!before || !after || before->checksum() != after->checksum()) after.reset();
  return {model, std::move(after)};
}

}  // namespace

size_t MemoryLimit(const Options& options) {
  if (options.memory_limit > 0) return options.memory_limit;
  return platform::UsableMemory() / 2 / options.models.size();
}

// One loading of the file. Its workers share the weights.
struct ServedModel::Version {
  Model model;
  Response metadata;
  std::unique_ptr<RowProof> proof;  // Null if the user vouches, or if nothing is joined.
  size_t max_batch = 1;
  std::atomic<bool> has_failed = false;
  std::atomic<uint64_t> session_count = 0;
};

// Decodes, runs and answers jobs, on one Session.
class ServedModel::Worker {
 public:
  Worker(ServedModel& owner, std::shared_ptr<Version> version)
      : owner_(owner), version_(std::move(version)) {}

  const std::shared_ptr<Version>& version() const { return version_; }

  // Serves the first job and those that can join it. The rest are left to whichever worker is free.
  void Serve(const Jobs& jobs) {
    Jobs group;
    Jobs rest;
    size_t bytes = 0;
    for (const std::shared_ptr<Job>& job : jobs) {
      if (!Decode(*job)) continue;
      const size_t more = BytesOf(job->request->inputs);
      const bool joins =
          group.empty() || (HasRoomFor(bytes + more) && CanJoin(*group[0]->request, *job->request));
      (joins ? group : rest).push_back(job);
      if (joins) bytes += more;
    }
    if (group.size() > 1 && version_->proof && !IsProved(RequestsOf(group), *version_->proof)) {
      rest.insert(rest.begin(), group.begin() + 1, group.end());
      group.resize(1);
    }
    owner_.GiveBack(rest);
    if (group.size() > 1 && ServeTogether(group)) return;
    for (const std::shared_ptr<Job>& job : group)
      Answer(*job, [&] { return Run(job->request->inputs, {&job, 1}); });
  }

 private:
  using Group = std::span<const std::shared_ptr<Job>>;

  static std::vector<const kserve::InferRequest*> RequestsOf(Group group) {
    std::vector<const kserve::InferRequest*> requests;
    for (const std::shared_ptr<Job>& job : group) requests.push_back(&*job->request);
    return requests;
  }

  bool HasRoomFor(size_t input_bytes) const {
    const Options& options = owner_.options_;
    if (options.device != "cpu" || WantsFullBatches(options)) return true;
    // Its first run shows how much memory the model needs for a byte of input.
    return largest_.memory > 0 &&
           1.0 * input_bytes * largest_.memory <=
               1.0 * largest_.inputs * std::max(largest_.memory, kCpuBatchBytes * options.threads);
  }

  // False if the job was refused.
  bool Decode(Job& job) {
    try {
      if (!job.request)
        job.request = kserve::DecodeRequest(std::exchange(job.body, {}), job.json_length);
    } catch (const std::exception& error) {
      owner_.Finish(job, ErrorResponse(error));
    }
    return job.request.has_value();
  }

  void Answer(Job& job, const auto& results) {
    Response response;
    try {
      response = kserve::EncodeResponse(owner_.name(), *job.request, results(),
                                        owner_.options_.max_buffered);
    } catch (const std::exception& error) {
      response = ErrorResponse(error);
    }
    owner_.Finish(job, std::move(response));
  }

  // False if none was answered. No request may fail because of another.
  bool ServeTogether(Group group) {
    NamedTensors outputs;
    std::optional<std::vector<NamedTensors>> parts;
    try {
      const std::vector<const kserve::InferRequest*> batch = RequestsOf(group);
      outputs = Run(Join(batch), group);
      parts = Split(outputs, batch);
    } catch (const std::exception&) {
      return false;
    }
    for (size_t i = 0; parts && i < group.size(); ++i)
      Answer(*group[i], [&] { return std::move((*parts)[i]); });
    return parts.has_value();
  }

  bool IsAbandoned() const {
    return std::ranges::all_of(running_, [](const auto& job) { return job->is_cancelled.load(); });
  }

  Session& OpenSession() {
    if (!session_) {
      Session session(version_->model, {.random_series = version_->session_count++});
      session.SetTimeout(owner_.options_.timeout);
      const auto poll = [](void* self) { return int{static_cast<Worker*>(self)->IsAbandoned()}; };
      tiercel_session_set_cancel_poll(session.get(), poll, this);
      session_ = std::move(session);
    }
    return *session_;
  }

  NamedTensors Run(const NamedTensors& inputs, Group group) {
    running_ = group;
    if (IsAbandoned()) throw Refusal("cancelled", kClientClosed);
    NamedTensors outputs;
    for (const kserve::WantedOutput& wanted : group[0]->request->outputs)
      outputs.push_back({wanted.name});
    ++owner_.runs_;
    owner_.requests_run_ += group.size();
    try {
      OpenSession().Run(inputs, outputs);
    } catch (const Error& error) {
      if (error.code() == TIERCEL_OUT_OF_MEMORY) session_.reset();
      LimitArena();
      if (IsLasting(error) && !version_->has_failed.exchange(true))
        Log("error", "model_failed", {{"model", owner_.name()}, {"code", error.code()}});
      throw;
    }
    if (const size_t memory = session_->arena_bytes() + BytesOf(outputs); memory > largest_.memory)
      largest_ = {BytesOf(inputs), memory};
    LimitArena();
    return outputs;
  }

  // The workers share one limit, so an idle one may not keep much of it from the others.
  void LimitArena() {
    const size_t share = owner_.memory_limit_ / (2 * owner_.worker_count_);
    if (session_ && owner_.worker_count_ > 1 && session_->arena_bytes() > share) session_.reset();
  }

  // A failed device, or a file that changed. Inputs that a step refuses never name the file.
  bool IsLasting(const Error& error) {
    if (error.code() == TIERCEL_DEVICE_ERROR) return !CanRestart();
    const bool names_file =
        std::strstr(error.what(), (owner_.source_.path + ":").c_str()) != nullptr;
    return error.code() == TIERCEL_IO_ERROR ||
           (error.code() == TIERCEL_INVALID_MODEL && names_file);
  }

  // A device that has failed refuses every call, and not only those for one shape.
  bool CanRestart() try {
    session_.reset();
    OpenSession().ReleaseMemory();
    return true;
  } catch (const Error& error) {
    return error.code() != TIERCEL_DEVICE_ERROR;
  }

  ServedModel& owner_;
  std::shared_ptr<Version> version_;
  std::optional<Session> session_;
  Group running_;
  struct {
    size_t inputs = 0;
    size_t memory = 0;
  } largest_;  // The bytes of the run that needed most memory.
};

ServedModel::ServedModel(ModelSource source, Options options)
    : source_{std::move(source.name), std::filesystem::absolute(source.path)},
      options_(std::move(options)),
      worker_count_(WorkerCount(options_)),
      memory_limit_(MemoryLimit(options_)),
      version_(Load()) {
  try {
    while (workers_.size() < worker_count_) workers_.emplace_back([this] { Work(); });
  } catch (...) {
    Stop();
    throw;
  }
}

ServedModel::~ServedModel() { Stop(); }

void ServedModel::Stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

std::shared_ptr<ServedModel::Version> ServedModel::Load() const {
  const ModelOptions loading = {.device = options_.device,
                                .precision = options_.precision,
                                .threads = options_.threads,
                                .verify_weights = true,
                                .host_memory_limit = memory_limit_};
  auto [model, proof] = LoadWithProof(source_.path, loading);
  const std::shared_ptr<Version> version(new Version{model, kserve::DescribeModel(name(), model)});
  if (options_.max_batch == 0) version->proof = std::move(proof);
  if (HasRows(model) && (options_.max_batch > 0 || version->proof)) {
    version->max_batch = options_.batch_limit();
  } else if (options_.max_batch > 1) {
    Log("warning", "not_batched",
        {{"model", name()}, {"cause", "an input or output has no free first dimension"}});
  }
  return version;
}

void ServedModel::Reload() {
  std::shared_ptr<Version> loaded = Load();
  {
    const std::lock_guard lock(mutex_);
    version_.swap(loaded);
    ++loads_;
  }
  changed_.notify_all();  // Idle workers let go of the old weights too.
}

Response ServedModel::metadata() const {
  const std::lock_guard lock(mutex_);
  return version_->metadata;
}

ServedModel::State ServedModel::state() const {
  const std::lock_guard lock(mutex_);
  return {!version_->has_failed, held_, runs_, requests_run_, loads_, version_->model.host_bytes()};
}

void ServedModel::Submit(const std::shared_ptr<Job>& job) {
  std::unique_lock lock(mutex_);
  if (!is_full()) {
    queue_.push_back(job);
    ++held_;
    lock.unlock();
    // One worker may be waiting for its batch to fill, and others for a first job.
    options_.batch_wait > 0 ? changed_.notify_all() : changed_.notify_one();
    return;
  }
  lock.unlock();
  Response refusal = ErrorResponse(kUnavailable, "the queue is full: it holds " +
                                                     std::to_string(options_.max_queue) +
                                                     " requests (--max-queue)");
  std::exchange(job->done, {})(std::move(refusal));
}

void ServedModel::Cancel(const std::shared_ptr<Job>& job) {
  job->is_cancelled = true;
  std::unique_lock lock(mutex_);
  if (std::erase(queue_, job) == 0) return;
  lock.unlock();
  Finish(*job, ErrorResponse(kClientClosed, "cancelled"));
}

void ServedModel::GiveBack(const Jobs& jobs) {
  if (jobs.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    queue_.insert(queue_.begin(), jobs.begin(), jobs.end());
  }
  changed_.notify_all();
}

void ServedModel::Finish(Job& job, Response response) {
  --held_;
  std::exchange(job.done, {})(std::move(response));
}

std::optional<ServedModel::Jobs> ServedModel::Take(std::shared_ptr<Version>& version) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !queue_.empty() || is_stopping_ || version != version_; });
  if (queue_.empty() && is_stopping_) return std::nullopt;
  if (options_.batch_wait > 0) {
    changed_.wait_for(lock, std::chrono::duration<double>(options_.batch_wait), [&] {
      // A job that was given back has had its wait.
      return queue_.empty() || queue_.front()->request || queue_.size() >= version_->max_batch ||
             is_stopping_;
    });
  }
  version = version_;
  // Unless asked for full batches, a worker leaves the others their share of what waits.
  const size_t sharers = WantsFullBatches(options_) ? 1 : worker_count_;
  const size_t share = (queue_.size() + sharers - 1) / sharers;
  const auto end = queue_.begin() + std::min(share, version->max_batch);
  Jobs jobs(queue_.begin(), end);
  queue_.erase(queue_.begin(), end);
  return jobs;
}

void ServedModel::Work() {
  std::shared_ptr<Version> version;
  std::optional<Worker> worker;
  while (const std::optional<Jobs> jobs = Take(version)) {
    if (!worker || worker->version() != version) worker.emplace(*this, version);
    worker->Serve(*jobs);
  }
}

}  // namespace tiercel::serve
