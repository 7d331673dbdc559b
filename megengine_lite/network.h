#pragma once

#include <array>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>

#include "megengine_lite/ciphers.h"
#include "megengine_lite/ports.h"
#include "megengine_lite/settings.h"
#include "tiercel/session.hpp"

namespace tiercel::megengine_lite {

using ModelSource = std::variant<ByteSpan, std::string>;  // A file's bytes, or its path.

// What a LiteNetwork handle names: a Session, and tensors that outlast its runs. network_c.h has
// the contracts.
class Network {
 public:
  struct Callbacks {
    IoCallback start;
    IoCallback finish;
    std::function<void()> async;
  };

  const Settings& settings() const { return settings_; }
  // Throws once the network is loaded, as the next three do.
  Settings& ChangeSettings();
  void ShareArenaWith(std::shared_ptr<Network> source);
  // After a failure the network is as it was.
  void Load(const ModelSource& source);
  void ShareWeightsWith(const Network& source);

  // A run keeps those that it started with.
  Callbacks& callbacks() { return callbacks_; }

  // These throw until the network is loaded.
  const Ports& inputs() const;
  const Ports& outputs() const;
  void Forward();
  void Wait();

  // Waits until nothing runs in the background. Throws inside one of this network's callbacks.
  void Retire();

 private:
  void RequireLoaded() const;
  void Start(const Model& model, Settings settings);
  void LearnOutputLayouts();
  NamedTensors Arguments() const;
  void RunInBackground(NamedTensors arguments, const Callbacks& callbacks);
  void CheckShapes(const NamedTensors& arguments);
  void Deliver(const NamedTensors& results);
  void DropOutputs();
  // Waits for the run in the background, and for its callbacks unless one of them is calling.
  void Settle();

  Settings settings_;
  Callbacks callbacks_;
  std::shared_ptr<Network> arena_source_;  // Until loading.
  Ports inputs_;
  Ports outputs_;
  NamedTensors results_;  // The Session's own, kept so that their memory is reused.
  std::map<std::string, v1::Tensor::Dims> checked_shapes_;

  std::mutex mutex_;  // For the four below.
  std::condition_variable settled_;
  bool is_running_ = false;
  int unfinished_ = 0;  // Runs in the background whose callbacks have not returned.
  // Of the last background run, or empty. Keeping it cannot fail, and shares no exception.
  using Message = std::array<char, 2048>;
  Message failure_ = {};

  // Last, since freeing it waits for a thread that uses the others.
  std::optional<Session> session_;
};

}  // namespace tiercel::megengine_lite
