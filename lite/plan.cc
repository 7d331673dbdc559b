#include "lite/plan.h"

namespace tiercel::lite {

void Plan::RefreshPointers() {
  if (!pointers_are_stale_) return;
  for (size_t i = 0; i < pointers_.size(); ++i) {
    const Address& address = addresses_[i];
    pointers_[i] =
        reinterpret_cast<void*>(reinterpret_cast<intptr_t>(bases_[address.base]) + address.offset);
  }
  pointers_are_stale_ = false;
}

Status Plan::RunLaunch(size_t index, Stream& stream) {
  const Launch& launch = launches_[index];
  void* const* inputs = pointers_.data() + launch.first_address;
  void* const* outputs = inputs + launch.input_count;
  Status status = launch.kernel->Run({.inputs = {inputs, launch.input_count},
                                      .outputs = {outputs, launch.output_count},
                                      .workspace = outputs[launch.output_count],
                                      .stream = &stream,
                                      .step = launch.step});
  if (status.ok()) return status;
  return std::move(status).In("node '%s' (%s)", launch.info.name, launch.info.op);
}

Status Plan::Run(Stream& stream, const Interrupt& interrupt) {
  RefreshPointers();
  const auto launch_all = [&]() -> Status {
    for (size_t i = 0; i < launches_.size(); ++i) {
      // A replay is recorded whole or not at all.
      if (!replay_) TIERCEL_TRY(interrupt.Check());
      TIERCEL_TRY(RunLaunch(i, stream));
    }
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
