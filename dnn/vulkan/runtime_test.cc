#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <numeric>
#include <vector>

#include "dnn/core/dispatch.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"
#include "dnn/vulkan/first_use.h"
#include "dnn/vulkan/fixture.h"
#include "dnn/vulkan/runtime/context.h"

namespace tiercel::vulkan {
namespace {

using testing::HasSubstr;

#define ASSERT_OK(...)                              \
  do {                                              \
    const Status outcome = (__VA_ARGS__);           \
    ASSERT_TRUE(outcome.ok()) << outcome.message(); \
  } while (false)

// While it lives, it counts the calls of one function, and can make them fail.
template <auto kMember>
class Spy {
 public:
  explicit Spy(const VulkanDevice& device) : api_(device.context().api) {
    calls = 0;
    failure = VK_SUCCESS;
    real = std::exchange(api_.*kMember, Call);
  }
  ~Spy() { api_.*kMember = real; }

  static inline int calls;
  static inline VkResult failure;

 private:
  using Function = std::remove_reference_t<decltype(Api().*kMember)>;
  static inline Function real;
  static constexpr Function Call = [](auto... arguments) {
    ++calls;
    if constexpr (!std::is_void_v<decltype(real(arguments...))>) {
      if (failure != VK_SUCCESS) return failure;
    }
    return real(arguments...);
  };

  Api& api_;
};

class Runtime : public testing::Test {
 protected:
  static constexpr int64_t kCount = 4096;
  static constexpr size_t kBytes = kCount * sizeof(float);

  // Makes a kernel that adds 1, and three tensors for it.
  void Open(const Narrowing& narrow = [](Limits& limits) { limits.unified_memory = false; }) {
    device_ = OpenForTest(host_, narrow);
    ASSERT_TRUE(device_);
    program_.Input(0, DType::kFloat32);
    program_.Apply(Opcode::kAdd, 0, program_.Constant(DType::kFloat32, 1));
    kernel_ = PrepareMap(kCount).kernel;
    ASSERT_NE(kernel_, nullptr);
    ASSERT_OK(device_->FinishPreparing());
    stream_ = *device_->NewStream(nullptr);
    for (Buffer& tensor : tensors_) ASSERT_OK(tensor.Reserve(device_->memory(), kBytes));
  }

  Prepared PrepareMap(int64_t count) {
    const Op op = MapOp{program_.program()};
    Operand operands[2];
    for (Operand& operand : operands) operand.desc = TensorDesc::Dense(DType::kFloat32, {count});
    Problem problem({device_.get(), nullptr, &pool_}, op, Precision::kFp32, {operands, 1},
                    {operands + 1, 1});
    return Dispatch(device_->algorithms(), problem).prepared;
  }

  Status AddOne(int from, int to) {
    const void* input = tensors_[from].data();
    void* output = tensors_[to].data();
    return kernel_->Run({{&input, 1}, {&output, 1}, nullptr, stream_.get()});
  }

  // Sends values from `first` on to tensor 0, and expects tensor 2 to hold them plus 2.
  Status RoundTrip(float first, FunctionRef<Status()> work) {
    std::vector<float> values(kCount);
    std::iota(values.begin(), values.end(), first);
    TIERCEL_TRY(stream_->Copy(tensors_[0].data(), values.data(), kBytes, CopyDirection::kToDevice));
    TIERCEL_TRY(work());
    TIERCEL_TRY(stream_->Copy(values.data(), tensors_[2].data(), kBytes, CopyDirection::kToHost));
    TIERCEL_TRY(stream_->Synchronize());
    for (int i = 0; i < kCount; ++i) {
      if (values[i] != first + i + 2) return Error(StatusCode::kInternal, "element %d is wrong", i);
    }
    return {};
  }
  Status AddTwo() {
    TIERCEL_TRY(AddOne(0, 1));
    return AddOne(1, 2);
  }

  Allocator host_;
  Owned<VulkanDevice> device_;
  Buffer tensors_[3];
  Owned<Stream> stream_;
  BumpAllocator pool_{host_};
  ProgramBuilder program_;
  Kernel* kernel_ = nullptr;
};

TEST(Adapters, SoftwareIsTheLastResort) {
  const VkPhysicalDeviceType types[] = {VK_PHYSICAL_DEVICE_TYPE_CPU,
                                        VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
                                        VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU};
  EXPECT_EQ(ChooseAdapter(types, 0), 2);
  EXPECT_EQ(ChooseAdapter(types, 1), 1);
  EXPECT_EQ(ChooseAdapter(types, 2), -1);
  EXPECT_EQ(ChooseAdapter({types, 1}, 0), 0);
  EXPECT_EQ(ChooseAdapter({}, 0), -1);
}

TEST_F(Runtime, AWarmRunAllocatesAndRecordsNothing) {
  ASSERT_NO_FATAL_FAILURE(Open());
  const Owned<Replay> replay = *stream_->NewReplay();
  const void* const addresses[] = {tensors_[0].data()};
  const auto work = [&] { return replay->Run(addresses, [&] { return AddTwo(); }); };
  for (int run = 0; run < 3; ++run) ASSERT_OK(RoundTrip(0, work));
  const Spy<&Api::vkBeginCommandBuffer> recordings(*device_);
  const Spy<&Api::vkAllocateMemory> allocations(*device_);
  const Spy<&Api::vkQueueSubmit> submissions(*device_);
  const size_t blocks = host_.allocation_count();
  ASSERT_OK(RoundTrip(7, work));
  EXPECT_EQ(recordings.calls, 0);
  EXPECT_EQ(allocations.calls, 0);
  EXPECT_EQ(submissions.calls, 1);
  EXPECT_EQ(host_.allocation_count(), blocks);
}

TEST_F(Runtime, OnlyDependentStepsHaveABarrierBetweenThem) {
  ASSERT_NO_FATAL_FAILURE(Open());
  ASSERT_OK(AddOne(0, 1));
  const Spy<&Api::vkCmdPipelineBarrier> barriers(*device_);
  ASSERT_OK(AddOne(0, 2));
  EXPECT_EQ(barriers.calls, 0);
  ASSERT_OK(AddOne(1, 0));
  EXPECT_EQ(barriers.calls, 1);
  ASSERT_OK(stream_->Synchronize());
}

// Their silence in the other tests means nothing unless they are watching.
TEST_F(Runtime, TheValidationLayersStopAtAMissingBarrier) {
  if (std::getenv("VK_LAYER_VALIDATE_SYNC") == nullptr) GTEST_SKIP() << "needs validation layers";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto race = [&] {
    Open();
    dup2(STDERR_FILENO, STDOUT_FILENO);  // The layers print to the second.
    device_->context().api.vkCmdPipelineBarrier = [](auto... /*arguments*/) {};
    static_cast<void>(AddTwo());
  };
  EXPECT_DEATH(race(), "READ_AFTER_WRITE");
}

TEST_F(Runtime, LongWorkAndLargeGridsAreCut) {
  ASSERT_NO_FATAL_FAILURE(Open([](Limits& limits) {
    limits.max_groups = 3;
    limits.submission_work = 1 << 17;
  }));
  const Spy<&Api::vkCmdDispatch> dispatches(*device_);
  const Spy<&Api::vkQueueSubmit> submissions(*device_);
  ASSERT_OK(RoundTrip(0, [&] { return AddTwo(); }));
  EXPECT_EQ(dispatches.calls, 6);
  EXPECT_GE(submissions.calls, 5);
}

TEST_F(Runtime, ATensorLargerThanABufferIsDeclined) {
  ASSERT_NO_FATAL_FAILURE(Open([](Limits& limits) { limits = {}; }));
  EXPECT_NE(PrepareMap(1 << 24).kernel, nullptr);
  EXPECT_STREQ(PrepareMap((1 << 25) + 4).declined, "a tensor larger than the device's buffers");
}

TEST_F(Runtime, CopiesMoreThanTheStagingBufferHolds) {
  ASSERT_NO_FATAL_FAILURE(Open());
  std::vector<uint32_t> sent(9'000'001);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<uint32_t> back(sent.size());
  Buffer large;
  ASSERT_OK(large.Reserve(device_->memory(), 4 * sent.size()));
  ASSERT_OK(device_->Upload(large.data(), sent.data(), large.size()));
  ASSERT_OK(device_->Download(back.data(), large.data(), large.size()));
  EXPECT_TRUE(back == sent);
  EXPECT_EQ(device_->Upload(back.data(), sent.data(), 4).code(), StatusCode::kInvalidArgument);
}

TEST_F(Runtime, ExhaustedMemoryIsAnErrorThatPasses) {
  ASSERT_NO_FATAL_FAILURE(Open());
  Buffer large;
  {
    Spy<&Api::vkAllocateMemory> allocations(*device_);
    allocations.failure = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    EXPECT_EQ(large.Reserve(device_->memory(), 8 << 20).code(), StatusCode::kOutOfMemory);
  }
  EXPECT_EQ(large.Reserve(device_->memory(), size_t{1} << 39).code(), StatusCode::kOutOfMemory);
  ASSERT_OK(large.Reserve(device_->memory(), 8 << 20));
  ASSERT_OK(RoundTrip(0, [&] { return AddTwo(); }));
}

TEST_F(Runtime, ALostDeviceIsAnErrorAndCanBeOpenedAgain) {
  ASSERT_NO_FATAL_FAILURE(Open());
  {
    Spy<&Api::vkQueueSubmit> submissions(*device_);
    submissions.failure = VK_ERROR_DEVICE_LOST;
    const Status status = RoundTrip(0, [&] { return AddTwo(); });
    EXPECT_EQ(status.code(), StatusCode::kDevice);
    EXPECT_THAT(status.message(), HasSubstr("load the model again"));
  }
  EXPECT_EQ(stream_->Enter().code(), StatusCode::kDevice);
  const Owned<VulkanDevice> fresh = OpenForTest(host_);
  ASSERT_TRUE(fresh);
  EXPECT_NE(&fresh->context(), &device_->context());
  check::Checker(*fresh).Expect(check::MapCases(Precision::kFp32)[1]);
}

TEST_F(Runtime, TheFirstUseIsCheckedOnce) {
  const std::string folder = testing::TempDir() + "first_use";
  std::filesystem::remove_all(folder);
  for (const bool first : {true, false}) {
    device_ = OpenForTest(host_, [](Limits&) {}, AllAlgorithms(), folder);
    ASSERT_TRUE(device_);
    const Spy<&Api::vkCmdDispatch> dispatches(*device_);
    ASSERT_OK(CheckFirstUse(*device_));
    EXPECT_EQ(dispatches.calls > 0, first);
  }
  EXPECT_GT(std::distance(std::filesystem::directory_iterator(folder), {}),
            6);  // With the pipelines.
  std::filesystem::remove_all(folder);
}

TEST_F(Runtime, AWrongDriverIsRefusedByName) {
  static constexpr Algorithm kWrong[] = {{"norm", NormOp::kId, [](Problem& problem) {
                                            const Op other = NormOp{1, 0.01f};
                                            Problem changed(problem.context(), other,
                                                            problem.precision(), problem.inputs(),
                                                            problem.outputs());
                                            return Dispatch(AllAlgorithms(), changed).prepared;
                                          }}};
  device_ = OpenForTest(host_, [](Limits&) {}, kWrong);
  ASSERT_TRUE(device_);
  const Status status = CheckFirstUse(*device_);
  EXPECT_EQ(status.code(), StatusCode::kDevice);
  EXPECT_THAT(status.message(), HasSubstr(device_->product()));
  EXPECT_THAT(status.message(), HasSubstr("kernel norm"));
}

}  // namespace
}  // namespace tiercel::vulkan
