#include <algorithm>
#include <chrono>

#include "lite/session.h"

namespace tiercel::lite {
namespace {

// Queued runs follow each other with no gap, so the wall clock times the device.
Result<double> SecondsPerRun(Session& session, const RunRequest& request, int runs) {
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < runs; ++run) TIERCEL_TRY(session.Run(request, run + 1 == runs));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
}

// `runs` is the length of a timed burst. The first call settles it, so that all are alike.
Result<double> PlanAndTime(Session& session, const RunRequest& request, int& runs) {
  constexpr double kBurstSeconds = 0.002;
  TIERCEL_TRY(session.ReleaseMemory());
  // The first run of a plan launches its kernels, and the second records them.
  TIERCEL_TRY(SecondsPerRun(session, request, 2).status());
  if (runs == 0) {
    TIERCEL_ASSIGN(const double rough, SecondsPerRun(session, request, 1));
    runs = static_cast<int>(std::clamp(kBurstSeconds / rough, 2.0, 16.0));
  }
  double times[5];
  for (double& time : times) {
    TIERCEL_ASSIGN(time, SecondsPerRun(session, request, runs));
  }
  std::ranges::sort(times);
  return times[std::size(times) / 2];
}

}  // namespace

Status Session::Tune(const RunRequest& request, FunctionRef<void(size_t, size_t)> report) {
  if (!states_.empty()) {
    return Error(StatusCode::kInvalidArgument,
                 "tuning runs a model many times, so it needs a Session with no state");
  }
  TIERCEL_TRY(Run(request, true));
  int runs = 0;
  TIERCEL_TRY(
      TuneDevice(model_->device(), [&] { return PlanAndTime(*this, request, runs); }, report));
  TIERCEL_TRY(ReleaseMemory());
  return Run(request, true);
}

}  // namespace tiercel::lite
