#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <type_traits>

#include "dnn/core/backend.h"
#include "dnn/core/interface_hash.h"

// NOLINTNEXTLINE(readability-identifier-naming): a C function.
extern "C" std::remove_pointer_t<tiercel::OpenDeviceFunction> tiercel_cuda_open_device;

namespace tiercel::cuda {
namespace {

using testing::HasSubstr;

TEST(PluginTest, RefusesOnlyARuntimeOfAnotherBuild) {
  const auto refusal = [](uint64_t interface_hash) {
    constexpr int kAbsentGpu = 9999;
    Allocator host;
    Owned<Device> device;
    Status status;
    tiercel_cuda_open_device(interface_hash, kAbsentGpu, host, device, status);
    EXPECT_FALSE(status.ok());
    return std::string(status.message());
  };
  EXPECT_THAT(refusal(kInterfaceHash + 1), HasSubstr("another build"));
  EXPECT_THAT(refusal(kInterfaceHash), testing::Not(HasSubstr("another build")));
}

}  // namespace
}  // namespace tiercel::cuda
