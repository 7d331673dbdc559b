#include "dnn/cuda/testing/fixture.h"

#include <gmock/gmock.h>

namespace tiercel::cuda {

void GpuTest::SetUp() {
  const Result<const DriverApi*> driver = InstalledDriver();
  if (!driver.ok() || (*driver)->cuInit(0) != CUDA_SUCCESS) GTEST_SKIP() << "there is no GPU";
  const Result<Settings> settings = Settings::FromEnvironment();
  ASSERT_TRUE(settings.ok()) << settings.status().message();
  // Keeps the context between tests, since making one takes a third of a second.
  static CUcontext context = nullptr;
  if (context == nullptr) (*driver)->cuDevicePrimaryCtxRetain(&context, 0);
  Result<Owned<CudaDevice>> opened =
      CudaDevice::Open(**driver, 0, *settings, selection_.list(), host_);
  ASSERT_TRUE(opened.ok()) << opened.status().message();
  device_ = *std::move(opened);
  if (device_->algorithms().empty() && device_->group_algorithms().empty()) {
    GTEST_SKIP() << "these kernels do not serve this GPU";
  }
}

void PrecisionTest::SetUp() {
  GpuTest::SetUp();
  if (IsSkipped() || HasFailure()) return;
  if (!device().Supports(GetParam())) GTEST_SKIP() << "this GPU lacks the precision";
}

bool PrecisionTest::OnTensorCores() {
  return GetParam() != Precision::kFp32 && kMmaFamily.Serves(device().capability());
}

void PrecisionTest::Check(const check::Cases& common, const check::Cases& own,
                          const std::string& algorithm) {
  check::Cases cases = own;
  cases.insert(cases.end(), common.begin(), common.end());
  const std::vector<check::Report> reports = check::Checker(device()).Expect(cases);
  for (size_t i = 0; i < own.size(); ++i) {
    EXPECT_THAT(reports[i].accepted, testing::Contains(algorithm)) << own[i].name;
  }
}

std::string PrecisionName(const testing::TestParamInfo<Precision>& info) {
  return NameOf(info.param);
}

void ExpectAccepted(check::Checker checker, const std::string& algorithm,
                    const check::Cases& cases) {
  const std::vector<check::Report> reports = checker.Expect(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_THAT(reports[i].accepted, testing::Contains(algorithm)) << cases[i].name;
  }
}

std::vector<std::string> Choices(Card card, const Selection& selection, const check::Cases& cases) {
  DescribedGpu gpu(card, selection);
  std::vector<std::string> choices;
  for (const check::Report& report :
       check::Checker(gpu.device(), check::Mode::kPrepareOnly).Expect(cases)) {
    choices.push_back(report.accepted.empty() ? "" : report.accepted[0]);
  }
  return choices;
}

}  // namespace tiercel::cuda
