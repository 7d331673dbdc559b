// The C++ API's sessions. Include tiercel.hpp for all of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tiercel/model.hpp"

namespace tiercel {
inline namespace v1 {

class Session;

// See tiercel_session_options. Zero means the default.
struct SessionOptions {
  int32_t plan_cache_size = 0;
  void* cuda_stream = nullptr;
  const Session* share_arena_with = nullptr;
  std::map<std::string, std::string> state = {};  // For each such input, its output.
  uint64_t random_series = 0;
};

// One caller's arena and plans. Use it from one thread at a time.
class Session {
 public:
  explicit Session(Model model, const SessionOptions& options = {}) : model_(std::move(model)) {
    tiercel_session_options c_options = {};
    c_options.struct_size = sizeof(c_options);
    c_options.plan_cache_size = options.plan_cache_size;
    c_options.cuda_stream = options.cuda_stream;
    c_options.random_series = options.random_series;
    if (options.share_arena_with != nullptr)
      c_options.share_arena_with = options.share_arena_with->get();
    std::vector<const char*> state_inputs;
    std::vector<const char*> state_outputs;
    for (const auto& [input, output] : options.state) {
      state_inputs.push_back(input.c_str());
      state_outputs.push_back(output.c_str());
    }
    c_options.state_inputs = state_inputs.data();
    c_options.state_outputs = state_outputs.data();
    c_options.state_count = options.state.size();
    tiercel_session* session = nullptr;
    ThrowIfError(tiercel_session_create(model_.get(), &c_options, &session));
    handle_.reset(session);
    for (const ValueInfo& output : model_.outputs()) {
      if (std::find(state_outputs.begin(), state_outputs.end(), output.name) == state_outputs.end())
        usual_outputs_.push_back({output.name});
    }
  }

  tiercel_session* get() const { return handle_.get(); }
  const Model& model() const { return model_; }

  // Returns every output but those kept as state, in the model's order, in new host tensors.
  NamedTensors Run(const NamedTensors& inputs) {
    NamedTensors outputs;
    Run(inputs, outputs);
    return outputs;
  }

  // Computes the outputs named in `outputs`, or all if it is empty. An entry with no tensor gets a
  // new one on the host. Passing the same list again reuses its tensors and allocates nothing.
  void Run(const NamedTensors& inputs, NamedTensors& outputs) {
    RunWith(tiercel_session_run, inputs, outputs);
  }

  // Like Run, but on a GPU it may return early. Keep the tensors untouched until Wait.
  void Enqueue(const NamedTensors& inputs, NamedTensors& outputs) {
    RunWith(tiercel_session_enqueue, inputs, outputs);
  }
  void Wait() { ThrowIfError(tiercel_session_wait(get())); }

  // Runs on another thread, and there calls `done`, which must not throw, with the outputs or else
  // a failure. Until then the Session takes only Cancel; destroying it cancels and waits.
  using Done = std::function<void(NamedTensors outputs, std::exception_ptr failure)>;
  void RunAsync(NamedTensors inputs, NamedTensors outputs, Done done) {
    if (outputs.empty()) outputs = usual_outputs_;
    auto run = std::make_unique<AsyncRun>(
        AsyncRun{model_, std::move(inputs), std::move(outputs), std::move(done)});
    Arguments& in = run->input_arguments;
    Arguments& out = run->output_arguments;
    in.Assign(run->inputs);
    out.Assign(run->outputs);
    ThrowIfError(tiercel_session_run_async(get(), in.names.data(), in.tensors.data(),
                                           in.names.size(), out.names.data(), out.tensors.data(),
                                           out.names.size(), AsyncRun::Finish, run.get()));
    std::ignore = run.release();
  }

  std::future<NamedTensors> RunAsync(NamedTensors inputs, NamedTensors outputs = {}) {
    const auto promise = std::make_shared<std::promise<NamedTensors>>();
    std::future<NamedTensors> future = promise->get_future();
    RunAsync(std::move(inputs), std::move(outputs),
             [promise](NamedTensors results, const std::exception_ptr& failure) {
               failure ? promise->set_exception(failure) : promise->set_value(std::move(results));
             });
    return future;
  }

  // Like Run, after timing other kernels on a GPU. `report` must not throw.
  using Progress = std::function<void(size_t done, size_t total)>;
  void Tune(const NamedTensors& inputs, NamedTensors& outputs, Progress report = {}) {
    const auto forward = [](void* context, size_t done, size_t total) {
      if (const auto& target = *static_cast<Progress*>(context)) target(done, total);
    };
    // With a tensor in every entry, a failure leaves none unowned.
    Run(inputs, outputs);
    RunWith([&](auto... arguments) { return tiercel_session_tune(arguments..., forward, &report); },
            inputs, outputs);
  }

  // Any thread may call this one.
  void Cancel() const { tiercel_session_cancel(get()); }
  void SetTimeout(double seconds) { ThrowIfError(tiercel_session_set_timeout(get(), seconds)); }

  // Plans for these shapes without running, and returns the peak of Model::device_bytes in that
  // run.
  size_t Prepare(const std::map<std::string, Tensor::Dims>& input_shapes) {
    std::vector<const char*> names;
    std::vector<int32_t> ranks;
    std::vector<const int64_t*> shapes;
    for (const auto& [name, shape] : input_shapes) {
      names.push_back(name.c_str());
      ranks.push_back(static_cast<int32_t>(shape.size()));
      shapes.push_back(shape.data());
    }
    size_t peak = 0;
    ThrowIfError(tiercel_session_prepare(get(), names.data(), ranks.data(), shapes.data(),
                                         names.size(), &peak));
    return peak;
  }
  void ReleaseMemory() { ThrowIfError(tiercel_session_release_memory(get())); }

  void SetProfiling(bool enabled) { tiercel_session_set_profiling(get(), enabled); }
  size_t arena_bytes() const { return tiercel_session_arena_bytes(get()); }

  // The kernels of the last run, in order.
  std::vector<StepInfo> steps() const {
    std::vector<StepInfo> steps;
    while (const tiercel_step_info* step = tiercel_session_step(get(), steps.size()))
      steps.push_back(StepInfo::From(*step));
    return steps;
  }

  std::vector<tiercel_arena_block> arena_blocks() const {
    std::vector<tiercel_arena_block> blocks(tiercel_session_arena_blocks(get(), nullptr, 0));
    tiercel_session_arena_blocks(get(), blocks.data(), blocks.size());
    return blocks;
  }

 private:
  // The C API's form of a list. Kept between runs, so that its memory is reused.
  struct Arguments {
    std::vector<const char*> names;
    std::vector<tiercel_tensor*> tensors;

    void Assign(const NamedTensors& list) {
      names.clear();
      tensors.clear();
      for (const NamedTensor& entry : list) {
        names.push_back(entry.name.c_str());
        tensors.push_back(entry.tensor.get());
      }
    }

    void AdoptNewTensors(NamedTensors& list) const {
      for (size_t i = 0; i < list.size(); ++i) {
        if (!list[i].tensor) list[i].tensor = Tensor(tensors[i]);
      }
    }
  };

  struct AsyncRun {
    static void Finish(void* context, tiercel_error* error) noexcept {
      const std::unique_ptr<AsyncRun> run(static_cast<AsyncRun*>(context));
      std::exception_ptr failure;
      try {
        ThrowIfError(error);
        run->output_arguments.AdoptNewTensors(run->outputs);
      } catch (...) {
        failure = std::current_exception();
        run->outputs.clear();
      }
      run->done(std::move(run->outputs), failure);
    }

    Model model;
    NamedTensors inputs;
    NamedTensors outputs;
    Done done;
    Arguments input_arguments = {};
    Arguments output_arguments = {};
  };

  struct Free {
    void operator()(tiercel_session* session) const { tiercel_session_free(session); }
  };

  template <typename Function>
  void RunWith(Function run, const NamedTensors& inputs, NamedTensors& outputs) {
    if (outputs.empty()) outputs = usual_outputs_;
    inputs_.Assign(inputs);
    outputs_.Assign(outputs);
    ThrowIfError(run(get(), inputs_.names.data(), inputs_.tensors.data(), inputs.size(),
                     outputs_.names.data(), outputs_.tensors.data(), outputs.size()));
    outputs_.AdoptNewTensors(outputs);
  }

  Model model_;
  std::unique_ptr<tiercel_session, Free> handle_;
  NamedTensors usual_outputs_;  // With no tensors.
  Arguments inputs_;
  Arguments outputs_;
};

}  // namespace v1
}  // namespace tiercel
