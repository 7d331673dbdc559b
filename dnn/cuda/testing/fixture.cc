#include "dnn/cuda/testing/fixture.h"

namespace tiercel::cuda {

void GpuTest::SetUp() {
  const Result<const Driver*> driver = InstalledDriver();
  if (!driver.ok() || (*driver)->cuInit(0) != CUDA_SUCCESS) GTEST_SKIP() << "there is no GPU";
  const Result<Settings> settings = Settings::FromEnvironment();
  ASSERT_TRUE(settings.ok()) << settings.status().message();
  // Keeps the context between tests, since making one takes a third of a second.
  static CUcontext context = nullptr;
  if (context == nullptr) (*driver)->cuDevicePrimaryCtxRetain(&context, 0);
  Result<Owned<CudaDevice>> opened = CudaDevice::Open(**driver, 0, *settings, catalogs_, host_);
  ASSERT_TRUE(opened.ok()) << opened.status().message();
  device_ = *std::move(opened);
  if (device_->algorithms().empty() && device_->group_algorithms().empty()) {
    GTEST_SKIP() << "these kernels do not serve this GPU";
  }
}

}  // namespace tiercel::cuda
