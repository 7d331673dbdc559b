#include "lite/plan/plan.h"

#include <algorithm>

#include "dnn/core/interrupt.h"

namespace tiercel::lite {

void Plan::RefreshPointers() {
  if (!std::exchange(pointers_are_stale_, false)) return;
  for (size_t index = 0; index < launches_.size(); ++index) {
    const Launch& launch = launches_[index];
    const size_t workspace = launch.first_address + launch.input_count + launch.output_count;
    bool moved = false;
    for (size_t i = launch.first_address; i <= workspace; ++i) {
      const auto [base, offset] = addresses_[i];
      void* pointer = reinterpret_cast<void*>(reinterpret_cast<intptr_t>(bases_[base]) + offset);
      moved |= std::exchange(pointers_[i], pointer) != pointer;
    }
    if (moved && !changed_.empty()) changed_[index] = true;
  }
}

Status Plan::RunLaunch(size_t index, Stream& stream) {
  const Launch& launch = launches_[index];
  void* const* inputs = pointers_.data() + launch.first_address;
  void* const* outputs = inputs + launch.input_count;
  Status status = launch.kernel->Run({.inputs = {inputs, launch.input_count},
                                      .outputs = {outputs, launch.output_count},
                                      .workspace = outputs[launch.output_count],
                                      .stream = &stream,
                                      .step = launch.step,
                                      .serial = serial_});
  // A replay is recorded whole or not at all.
  if (status.ok() && !replay_) status = CheckInterrupt();
  if (status.ok()) return status;
  return std::move(status).In("node '%s' (%s)", launch.info.name, launch.info.op);
}

Status Plan::Run(Stream& stream) {
  RefreshPointers();
  if (replay_ && !changed_.empty()) {
    Status status = replay_->RunRevised(changed_, [&](size_t i) { return RunLaunch(i, stream); });
    std::ranges::fill(changed_, false);
    return status;
  }
  const auto launch_all = [&]() -> Status {
    for (size_t i = 0; i < launches_.size(); ++i) TIERCEL_TRY(RunLaunch(i, stream));
    return {};
  };
  return replay_ ? replay_->Run(bases_.subspan(Address::kArena), launch_all) : launch_all();
}

Status Plan::Profile(Stream& stream, std::span<double> milliseconds) {
  RefreshPointers();
  TIERCEL_TRY(stream.Time([&](size_t i) { return RunLaunch(i, stream); }, milliseconds));
  for (size_t i = 0; i < launches_.size(); ++i) launches_[i].info.milliseconds += milliseconds[i];
  profiled_ = true;
  return {};
}

void Plan::ClearProfile() {
  if (!std::exchange(profiled_, false)) return;
  for (Launch& launch : launches_) launch.info.milliseconds = 0;
}

}  // namespace tiercel::lite
