// Sharing a process with an application that captures graphs and forks. None of it needs a GPU.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "dnn/cuda/runtime/stream.h"
#include "dnn/cuda/testing/described_gpu.h"

namespace tiercel::cuda {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr size_t kLarge = 40 << 20;  // Gets an allocation of its own.

// What the stand-in driver knows.
struct {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  bool capturing = false;
  std::vector<std::pair<CUhostFn, void*>> user_objects;
  CUdeviceptr next_address = 0;
  std::vector<std::string> released;
} state;

class HostProcessTest : public testing::Test {
 protected:
  HostProcessTest() {
    state = {};
    driver_.cuThreadExchangeStreamCaptureMode = [](CUstreamCaptureMode* mode) {
      std::swap(*mode, state.mode);
      return CUDA_SUCCESS;
    };
    driver_.cuStreamIsCapturing = [](CUstream, CUstreamCaptureStatus* status) {
      *status = state.capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
      return CUDA_SUCCESS;
    };
    driver_.cuUserObjectCreate = [](CUuserObject*, void* context, CUhostFn destroy, auto...) {
      state.user_objects.emplace_back(destroy, context);
      return CUDA_SUCCESS;
    };
    driver_.cuMemAlloc = [](CUdeviceptr* start, size_t /*bytes*/) {
      EXPECT_EQ(state.mode, CU_STREAM_CAPTURE_MODE_RELAXED);
      *start = ++state.next_address;
      return CUDA_SUCCESS;
    };
    driver_.cuMemFree = [](CUdeviceptr start) { return Note("memory " + std::to_string(start)); };
    driver_.cuModuleUnload = [](CUmodule) { return Note("module"); };
    driver_.cuDevicePrimaryCtxRelease = [](CUdevice) {
      state.released.emplace_back("context");
      return CUDA_SUCCESS;
    };
    device_ = Open();
    stream_ = *device_->NewStream(CU_STREAM_PER_THREAD);
  }
  ~HostProcessTest() override {
    DestroyGraphs();
    CallerGraphs::Collect();
  }

  static CUresult Note(const std::string& what) {
    EXPECT_EQ(state.mode, CU_STREAM_CAPTURE_MODE_RELAXED) << what;
    state.released.push_back(what);
    return CUDA_SUCCESS;
  }
  static void DestroyGraphs() {
    for (const auto& [destroy, context] : std::exchange(state.user_objects, {})) destroy(context);
  }
  static Buffer Allocate(CudaDevice& device) {
    Buffer buffer;
    EXPECT_TRUE(buffer.Reserve(device.memory(), kLarge).ok());
    return buffer;
  }
  Owned<CudaDevice> Open() {
    return *CudaDevice::Open(driver_, static_cast<int>(Card::kH100), {}, {}, host_);
  }
  void CaptureARun() {
    state.capturing = true;
    ASSERT_TRUE(stream_->Enter().ok());
    stream_->Leave();
    state.capturing = false;
  }

  DriverApi driver_ = DescribedDriver();
  Allocator host_;
  Owned<CudaDevice> device_;
  Owned<Stream> stream_;
};

TEST_F(HostProcessTest, TheCaptureModeIsRelaxedOnlyDuringOurCalls) {
  Allocate(*device_);
  EXPECT_THAT(state.released, ElementsAre("memory 1"));
  EXPECT_EQ(state.mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
  ASSERT_TRUE(stream_->Enter().ok());
  EXPECT_EQ(state.mode, CU_STREAM_CAPTURE_MODE_RELAXED);
  stream_->Leave();
  EXPECT_EQ(state.mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

TEST_F(HostProcessTest, AGraphHoldsWhatItsDeviceHadAndNoMore) {
  const Owned<CudaDevice> other = Open();
  Buffer arena = Allocate(*device_);
  Buffer others = Allocate(*other);
  CaptureARun();
  arena.Release();
  others.Release();
  Allocate(*device_);
  EXPECT_THAT(std::exchange(state.released, {}), ElementsAre("memory 2", "memory 3"));
  DestroyGraphs();
  arena = Allocate(*device_);
  EXPECT_THAT(state.released, ElementsAre("memory 1"));
}

TEST_F(HostProcessTest, AGraphOutlivesTheDevice) {
  Buffer weights = Allocate(*device_);
  CaptureARun();
  weights.Release();
  stream_ = Owned<Stream>();
  device_ = Owned<CudaDevice>();
  EXPECT_THAT(state.released, IsEmpty());
  DestroyGraphs();
  CallerGraphs::Collect();
  EXPECT_THAT(state.released, ElementsAre("memory 1", "module", "context"));
}

TEST_F(HostProcessTest, WhatAGraphCannotHoldIsRefused) {
  state.capturing = true;
  ASSERT_TRUE(stream_->Enter().ok());
  int values[2] = {};
  EXPECT_TRUE(stream_->Copy(values, values + 1, 4, CopyDirection::kWithinDevice).ok());
  EXPECT_THAT(stream_->Copy(values, values + 1, 4, CopyDirection::kToDevice).message(),
              HasSubstr("has to copy to or from the host"));
  EXPECT_THAT(stream_->Synchronize().message(), HasSubstr("has to wait"));
  stream_->Leave();
}

TEST_F(HostProcessTest, AForkedChildGetsErrorsAndReleasesNothing) {
  Buffer weights = Allocate(*device_);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    driver_.Disown();
    int value = 0;
    for (const Status& status : {stream_->Enter(), device_->NewStream(nullptr).status(),
                                 device_->Upload(&value, &value, sizeof(value)),
                                 CudaDevice::Open(driver_, 0, {}, {}, host_).status()}) {
      EXPECT_THAT(status.message(), HasSubstr("forked"));
    }
    EXPECT_EQ(device_->memory().Allocate(1).status().code(), StatusCode::kDevice);
    weights.Release();
    stream_ = Owned<Stream>();
    device_ = Owned<CudaDevice>();
    EXPECT_THAT(state.released, IsEmpty());
    _exit(HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace tiercel::cuda
