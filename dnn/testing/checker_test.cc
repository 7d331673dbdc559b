#include "dnn/testing/checker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>

#include "dnn/testing/catalogue.h"
#include "dnn/testing/host_device.h"

namespace tiercel::check {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using Mistake = void (*)(const RunArgs& args, float* y);
Mistake planted = nullptr;

// Copies four floats, then commits the planted fault.
struct FaultyCopy final : Kernel {
  Status Run(const RunArgs& args) override {
    std::memcpy(args.outputs[0], args.inputs[0], 4 * sizeof(float));
    planted(args, static_cast<float*>(args.outputs[0]));
    return {};
  }
};

constexpr Algorithm kFaulty[] = {
    {"declines", MapOp::kId, [](Problem&) { return Decline("everything"); }},
    {"copies", MapOp::kId, [](Problem& problem) {
       problem.RequireInput(0);
       Prepared prepared = problem.NewKernel<FaultyCopy>();
       prepared.workspace_bytes = 4;
       return prepared;
     }}};

Report CheckCopy(Mistake fault, Mode mode = Mode::kRun) {
  planted = fault;
  ProgramBuilder copy;
  copy.Input(0, DType::kFloat32);
  HostDevice device(kFaulty);
  Checker checker(device, mode);
  const Cases cases = {
      {"copy", Precision::kFp32, MapOp{copy.program()}, {Floats({4}).Strided({3})}}};
  Report report = checker.Run(cases)[0];
  EXPECT_THAT(checker.Unexercised(), ElementsAre("declines"));
  return report;
}

TEST(Checker, GrantsCopiesAndReportsWhoAccepted) {
  const Report report = CheckCopy([](const RunArgs&, float*) {});
  EXPECT_THAT(report.failures, IsEmpty());
  EXPECT_THAT(report.accepted, ElementsAre("copies"));
  EXPECT_EQ(report.declined.at("declines"), "everything");
  EXPECT_THAT(CheckCopy(nullptr, Mode::kPrepareOnly).accepted, ElementsAre("copies"));
}

TEST(Checker, FindsPlantedFaults) {
  const std::pair<Mistake, const char*> faults[] = {
      {[](const RunArgs&, float* y) { y[2] += 1e-4f; }, "first at [2]"},
      {[](const RunArgs&, float* y) { y[4] = 0; }, "output: a stray write, 16 bytes"},
      {[](const RunArgs& args, float* y) { y[0] += 0 * *static_cast<float*>(args.workspace); },
       "nan"},
      {[](const RunArgs& args, float*) { static_cast<float*>(args.workspace)[1] = 0; },
       "workspace"},
      {[](const RunArgs& args, float*) { std::memset(const_cast<void*>(args.inputs[0]), 0, 4); },
       "input: a stray write"},
      {[](const RunArgs&, float* y) {
         static float drift = 0;
         y[0] += drift += 1e-6f;
       },
       "differs between two runs"}};
  for (const auto& [fault, message] : faults) {
    EXPECT_THAT(CheckCopy(fault).failures, ElementsAre(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace tiercel::check
