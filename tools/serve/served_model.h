// A model with its queue and its workers: request bytes in, response bytes out.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tools/serve/kserve.h"
#include "tools/serve/options.h"
#include "tools/serve/response.h"

namespace tiercel::serve {

// Of each model: as given, or else a share of half the machine's or the container's memory.
size_t MemoryLimit(const Options& options);

struct Job {
  std::string body;
  std::string json_length;  // The header's value, or empty.
  // Called exactly once, on any thread, also for a job that is refused or cancelled.
  std::function<void(Response)> done;
  std::atomic<bool> is_cancelled = false;
  std::optional<kserve::InferRequest> request;  // A worker puts it in the body's place.
  // For text. `send` streams server-sent events, and `done` then gets the last of them as its body.
  std::function<void(std::string events)> send;
  std::atomic<const std::string*> model = nullptr;  // Its name, once the body has been read.
};

// Any thread may call any method.
class ServedModel {
 public:
  struct State {
    bool is_ready;
    size_t held;  // Requests that wait or run.
    uint64_t runs;
    uint64_t requests_run;  // A request counts for each run that it was in.
    uint64_t loads;
    size_t host_bytes;
    uint64_t input_tokens = 0;  // Of a model of text.
    uint64_t output_tokens = 0;
  };

  // Loads the model and checks its weights, or throws an Error.
  ServedModel(ModelSource source, Options options);
  // First runs what is in the queue.
  ~ServedModel();

  const std::string& name() const { return source_.name; }
  Response metadata() const;
  State state() const;
  bool is_full() const { return held_ >= options_.max_queue; }

  // Never waits: a full queue refuses the job.
  void Submit(const std::shared_ptr<Job>& job);
  // Takes the job out of the queue, or stops its run unless other jobs need that.
  void Cancel(const std::shared_ptr<Job>& job);

  // Loads the file again, while requests go on. If that throws, the model is as it was.
  void Reload();

 private:
  struct Version;
  class Worker;
  using Jobs = std::vector<std::shared_ptr<Job>>;

  std::shared_ptr<Version> Load() const;
  void Work();
  // Waits for jobs, or for another version than `version`, which it updates. None on stopping.
  std::optional<Jobs> Take(std::shared_ptr<Version>& version);
  // Returns jobs to the front of the queue.
  void GiveBack(const Jobs& jobs);
  void Finish(Job& job, Response response);
  void Stop();

  const ModelSource source_;
  const Options options_;
  const size_t worker_count_;
  const size_t memory_limit_;
  std::atomic<uint64_t> runs_ = 0;
  std::atomic<uint64_t> requests_run_ = 0;
  std::atomic<size_t> held_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Version> version_;
  std::deque<std::shared_ptr<Job>> queue_;
  uint64_t loads_ = 1;
  bool is_stopping_ = false;

  std::vector<std::thread> workers_;
};

}  // namespace tiercel::serve
