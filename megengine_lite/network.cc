#include "megengine_lite/network.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "megengine_lite/errors.h"
#include "megengine_lite/hash_order.h"
#include "megengine_lite/layout.h"
#include "megengine_lite/loading.h"

namespace tiercel::megengine_lite {
namespace {

// Marks the thread, for as long as it lives, as one that is calling back for a network.
class CallingBack {
 public:
  explicit CallingBack(const Network* network)
      : network_(network), outer_(std::exchange(innermost, this)) {}
  CallingBack(const CallingBack&) = delete;
  CallingBack& operator=(const CallingBack&) = delete;
  ~CallingBack() { innermost = outer_; }

  static bool For(const Network* network) {
    const CallingBack* mark = innermost;
    while (mark != nullptr && mark->network_ != network) mark = mark->outer_;
    return mark != nullptr;
  }

 private:
  static inline thread_local const CallingBack* innermost = nullptr;
  const Network* network_;
  const CallingBack* outer_;
};

bool HasLayout(const Ports::Port& port) { return port.tensor->view.layout().ndim != 0; }

}  // namespace

Settings& Network::ChangeSettings() {
  if (session_) Fail("this must come before the model is loaded");
  return settings_;
}

void Network::RequireLoaded() const {
  if (!session_) Fail("this must come after the model is loaded");
}

const Ports& Network::inputs() const {
  RequireLoaded();
  return inputs_;
}

const Ports& Network::outputs() const {
  RequireLoaded();
  return outputs_;
}

void Network::ShareArenaWith(std::shared_ptr<Network> source) {
  ChangeSettings();
  source->RequireLoaded();
  arena_source_ = std::move(source);
}

void Network::Load(const ModelSource& source) {
  Settings settings = ChangeSettings();
  const Model model = std::visit([&](const auto& x) { return LoadModel(x, settings); }, source);
  Start(model, std::move(settings));
}

void Network::ShareWeightsWith(const Network& source) {
  Settings settings = ChangeSettings();
  source.RequireLoaded();
  if (settings.DeviceName() != source.settings_.DeviceName()) {
    Fail("expected weights on " + settings.DeviceName() + ", found them on " +
         source.settings_.DeviceName());
  }
  if (settings.allocate != nullptr && settings.allocate != source.settings_.allocate) {
    Fail("networks that share weights must have one allocator: give it to the first");
  }
  settings.threads = source.settings_.threads;
  settings.allocate = source.settings_.allocate;
  settings.Check();
  Start(source.session_->model(), std::move(settings));
}

void Network::Start(const Model& model, Settings settings) {
  Ports inputs(InHashOrder(model.inputs()), settings.inputs);
  Ports outputs(model.outputs(), settings.outputs);
  for (const Ports::Port& input : inputs.list()) BytesOf(input.settings.layout);
  SessionOptions options;
  if (arena_source_) {
    arena_source_->Settle();
    options.share_arena_with = &*arena_source_->session_;
  }
  session_.emplace(model, options);
  arena_source_ = nullptr;
  settings_ = std::move(settings);
  inputs_ = std::move(inputs);
  outputs_ = std::move(outputs);
  for (const Ports::Port& output : outputs_.list()) results_.push_back({output.settings.name});
  LearnOutputLayouts();
  for (const Ports::Port& input : inputs_.list()) {
    if (input.settings.layout.ndim != 0) input.tensor->view.SetLayout(input.settings.layout);
  }
}

// Callers size their buffers by these before the first run. A size that is computed from the
// inputs' sizes is not in the signature, but a run on zeros shows it.
void Network::LearnOutputLayouts() {
  if (std::ranges::all_of(outputs_.list(), HasLayout)) return;
  try {
    session_->Run(Arguments(), results_);
    for (size_t i = 0; i < results_.size(); ++i) {
      outputs_.view(i).SetLayout(View::Of(results_[i].tensor).layout());
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Zeros do not suit every model. Its outputs then get their layouts from the first run.
  }
}

NamedTensors Network::Arguments() const {
  NamedTensors arguments;
  for (const Ports::Port& input : inputs_.list()) {
    if (!HasLayout(input)) Fail("the input " + Quoted(input.settings.name) + " has no layout");
    arguments.push_back({input.settings.name, input.tensor->view.Wrap(input.is_scalar)});
  }
  return arguments;
}

// Results are copied, as in Lite: only the run knows their shapes, and a caller may have given an
// output the memory of an input.
void Network::Deliver(const NamedTensors& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    View result = View::Of(results[i].tensor);
    View& output = outputs_.view(i);
    if (settings_.options.force_output_use_user_specified_memory != 0 &&
        output.WouldOutgrowLoan(result.bytes())) {
      Fail("the output " + Quoted(results[i].name) + " is " + Describe(result.layout()) +
           ", which does not fit the memory that it was given");
    }
    output.SetLayout(result.layout());
    output.CopyFrom(result);
  }
}

void Network::DropOutputs() {
  for (const Ports::Port& output : outputs_.list()) {
    output.tensor->view.SetLayout({{}, 0, output.tensor->view.layout().data_type});
  }
}

void Network::Forward() {
  RequireLoaded();
  Settle();
  const Callbacks callbacks = callbacks_;
  const CallingBack mark(this);
  inputs_.ShowTo(callbacks.start);
  try {
    if (callbacks.async) return RunInBackground(Arguments(), callbacks);
    session_->Run(Arguments(), results_);
    Deliver(results_);
  } catch (...) {
    DropOutputs();
    throw;
  }
  outputs_.ShowTo(callbacks.finish);
}

// The async callback cannot be told of a failure, so the likeliest one is found beforehand.
void Network::CheckShapes(const NamedTensors& arguments) {
  std::map<std::string, v1::Tensor::Dims> shapes;
  for (const auto& [name, tensor] : arguments) shapes[name] = tensor.shape();
  if (shapes == checked_shapes_) return;
  try {
    session_->Prepare(shapes);
  } catch (const Failure& failure) {
    if (failure.code() != TIERCEL_UNSUPPORTED) throw;
  }
  checked_shapes_ = std::move(shapes);
}

void Network::RunInBackground(NamedTensors arguments, const Callbacks& callbacks) {
  CheckShapes(arguments);
  const auto done = [this, callbacks](NamedTensors results, const std::exception_ptr& failure) {
    const CallingBack mark(this);
    std::unique_lock lock(mutex_);  // Until the run is counted, below.
    lock.unlock();
    Message message = {};
    try {
      if (failure) std::rethrow_exception(failure);
      Deliver(results);
      results_ = std::move(results);
      outputs_.ShowTo(callbacks.finish);
    } catch (const std::exception& error) {
      std::snprintf(message.data(), message.size(), "%s", error.what());
      DropOutputs();
    }
    lock.lock();
    failure_ = message;
    is_running_ = false;
    lock.unlock();
    callbacks.async();
    lock.lock();
    --unfinished_;
    settled_.notify_all();
  };
  const std::lock_guard lock(mutex_);
  session_->RunAsync(std::move(arguments), results_, done);
  is_running_ = true;
  ++unfinished_;
}

void Network::Settle() {
  std::unique_lock lock(mutex_);
  if (!CallingBack::For(this)) {
    settled_.wait(lock, [&] { return unfinished_ == 0; });
  } else if (is_running_) {
    Fail("a callback cannot wait for a run of its own network that has not ended");
  }
}

void Network::Wait() {
  RequireLoaded();
  Settle();
  const std::lock_guard lock(mutex_);
  if (failure_[0] != 0) Fail(std::exchange(failure_, {}).data());
}

void Network::Retire() {
  if (CallingBack::For(this)) Fail("a callback cannot destroy its own network");
  Settle();
}

}  // namespace tiercel::megengine_lite
