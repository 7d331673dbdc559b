// What needs no GPU.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "dnn/cuda/jit/kernel_builder.h"
#include "dnn/cuda/runtime/stream.h"
#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/vendor/cudnn.h"

namespace tiercel::cuda {
namespace {

using enum Card;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

constexpr const char* kStandIn = "dnn/cuda/testing/libstand_in.so";

std::vector<Card> CardsThatFit(const LaunchConfig& config) {
  std::vector<Card> cards;
  for (const Card card : kCards) {
    if (WhyLaunchUnsupported(config, LimitsOf(card)) == nullptr) cards.push_back(card);
  }
  return cards;
}

TEST(LaunchTest, NamesWhatNoCardAllows) {
  const std::pair<LaunchConfig, const char*> launches[] = {
      {{.grid = {0}}, "empty"},
      {{.grid = {int64_t{1} << 31}}, "grid larger"},
      {{.grid = {1, 65536}}, "grid larger"},
      {{.block = {1, 1, 65}}, "block larger"},
      {{.block = {64, 17}}, "block larger"},
      {{.grid = {16}, .cluster = {16}}, "cluster larger"},
      {{.static_shared_bytes = 49 << 10}, "static shared"},
      {{.static_shared_bytes = 1, .dynamic_shared_bytes = 227 << 10}, "more shared"},
      {{.access_bytes = 16, .address_bits = 64 | 24}, "misaligned"},
      {{.max_index = int64_t{1} << 31}, "indices"}};
  for (const auto& [config, reason] : launches) {
    for (const Card card : kCards) {
      EXPECT_THAT(WhyLaunchUnsupported(config, LimitsOf(card)), HasSubstr(reason)) << NameOf(card);
    }
  }
}

TEST(LaunchTest, FollowsEachCardsLimits) {
  const LaunchConfig largest = {.grid = {INT32_MAX, 65535, 65535},
                                .block = {16, 1, 64},
                                .static_shared_bytes = 48 << 10,
                                .dynamic_shared_bytes = 16 << 10,
                                .max_index = INT32_MAX};
  EXPECT_THAT(CardsThatFit(largest), testing::ElementsAreArray(kCards));
  EXPECT_THAT(CardsThatFit({.dynamic_shared_bytes = 99 << 10}), Not(Contains(kT4)));
  EXPECT_THAT(CardsThatFit({.dynamic_shared_bytes = 100 << 10}), ElementsAre(kA100, kH100, kB200));
  EXPECT_THAT(CardsThatFit({.dynamic_shared_bytes = 227 << 10}), ElementsAre(kH100, kB200));
  EXPECT_THAT(CardsThatFit({.grid = {8}, .cluster = {4}}), ElementsAre(kH100, kB200, kRtx5090));
  EXPECT_THAT(CardsThatFit({.grid = {6}, .cluster = {4}}), IsEmpty());
}

TEST(LaunchTest, TheLauncherRefusesWhatDoesNotFit) {
  DescribedGpu gpu(kT4, {});
  CudaStream stream(gpu.device());
  const Result<const Function*> function = gpu.device().functions().Load("", "kernel");
  ASSERT_TRUE(function.ok());
  EXPECT_TRUE(stream.Launch(**function, {.dynamic_shared_bytes = 64 << 10}, 0).ok());
  EXPECT_THAT(stream.Launch(**function, {.dynamic_shared_bytes = 65 << 10}, 0).message(),
              HasSubstr("more shared memory"));
}

std::vector<std::string> Offered(Card card, const Selection& selection,
                                 int cap = kAnyLaterCapability) {
  DescribedGpu gpu(card, selection, {.max_capability = cap});
  std::vector<std::string> names;
  for (const Algorithm& algorithm : gpu.device().algorithms()) names.emplace_back(algorithm.name);
  return names;
}

TEST(RangeTest, DispatchObeysBothEndsAndTheCap) {
  constexpr Offer<Algorithm> kOffers[] = {{kHopperFamily, {"wgmma", 0, nullptr}},
                                          {kMmaFamily, {"mma", 0, nullptr}},
                                          {kSimtFamily, {"simt", 0, nullptr}}};
  const Selection offers = Selection().With(kOffers);
  EXPECT_THAT(Offered(kT4, offers), ElementsAre("simt"));
  EXPECT_THAT(Offered(kH100, offers), ElementsAre("wgmma", "mma", "simt"));
  for (const Card card : {kA100, kRtx4090, kB200, kRtx5090}) {
    EXPECT_THAT(Offered(card, offers), ElementsAre("mma", "simt")) << NameOf(card);
  }
  EXPECT_THAT(Offered(kH100, offers, 89), ElementsAre("mma", "simt"));
  EXPECT_THAT(Offered(kH100, offers, 75), ElementsAre("simt"));
  // A cap does not give a card another's instructions.
  EXPECT_THAT(Offered(kB200, offers, 90), ElementsAre("mma", "simt"));
}

TEST(RangeTest, EveryCardHasTheOperatorsOfCommonModels) {
  for (const Card card : kCards) {
    EXPECT_THAT(Offered(card, {"*"}),
                IsSupersetOf({"map.generated", "matmul.cublaslt", "conv.cudnn", "attention.simt"}));
    DescribedGpu gpu(card, {});
    EXPECT_EQ(gpu.device().Supports(Precision::kBf16), card != kT4);
    EXPECT_EQ(gpu.device().settings().dependent_launch, card >= kH100);
  }
}

std::string RefusalOfCudnn(size_t version, size_t cuda_version) {
  void* library = dlopen(kStandIn, RTLD_LAZY);
  *static_cast<size_t*>(dlsym(library, "cudnn_version")) = version;
  *static_cast<size_t*>(dlsym(library, "cudnn_cuda_version")) = cuda_version;
  return vendor::CudnnApi::Load(kStandIn).status().message();
}

TEST(InstallationTest, TellsTheBuildsOfCudnnApart) {
  EXPECT_THAT(RefusalOfCudnn(91400, 99010),
              AllOf(HasSubstr("build for CUDA 99, whose libcublasLt.so.99 is missing"),
                    HasSubstr("nvidia-cudnn-cu13")));
  // The right build gets as far as its functions, which the stand-in lacks.
  EXPECT_THAT(RefusalOfCudnn(91400, 13020), HasSubstr("it lacks cudnnBackendCreateDescriptor"));
}

TEST(InstallationTest, FindsALibraryBesideAnotherThatHasNoPathToIt) {
  const std::filesystem::path folder = testing::TempDir() + "/beside" + std::to_string(getpid());
  std::filesystem::create_directories(folder);
  for (const char* name : {"libfirst.so", "libsecond.so"}) {
    std::filesystem::copy_file(kStandIn, folder / name);
  }
  const auto is_loaded = [&] {
    return dlopen((folder / "libsecond.so").c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  };
  const Result<SharedLibrary> first = SharedLibrary::Open((folder / "libfirst.so").c_str(), "");
  ASSERT_TRUE(first.ok());
  EXPECT_FALSE(is_loaded());
  first->LoadNeighbour("libsecond.so");
  EXPECT_TRUE(is_loaded());
  std::filesystem::remove_all(folder);
}

TEST(CompilingTest, GivesPtxForAGpuNewerThanNvrtc) {
  Allocator host;
  const auto compiled = [&](int capability) {
    const Result<Buffer> code = CompileForGpu("__global__ void f() {}", {}, capability, host);
    return code.ok() ? std::string(reinterpret_cast<const char*>(code->data()), code->size())
                     : code.status().message();
  };
  EXPECT_THAT(compiled(90), testing::StartsWith("\177ELF"));
  EXPECT_THAT(compiled(990), HasSubstr(".target sm_1"));
  EXPECT_EQ(compiled(990).back(), '\0');
}

TEST(LaunchTest, TheDriverSaysHowLargeAClusterMayBe) {
  DriverApi driver = DescribedDriver();
  Allocator host;
  const auto largest = [&] {
    return (*CudaDevice::Open(driver, static_cast<int>(kH100), {}, {}, host))
        ->limits()
        .max_cluster_blocks;
  };
  EXPECT_EQ(largest(), 8);
  driver.cuOccupancyMaxPotentialClusterSize = [](int* size, auto...) {
    *size = 2;
    return CUDA_SUCCESS;
  };
  EXPECT_EQ(largest(), 2);
  driver.cuOccupancyMaxPotentialClusterSize = [](auto...) { return CUDA_ERROR_NOT_SUPPORTED; };
  EXPECT_EQ(largest(), 1);
}

TEST(InstallationTest, SaysWhatIsMissingOrOld) {
  EXPECT_THAT(DriverApi::Load("libabsent.so").status().message(),
              AllOf(HasSubstr("NVIDIA GPU and its driver"), HasSubstr("libabsent.so")));
  EXPECT_THAT(DriverApi::Load(kStandIn).status().message(),
              HasSubstr("too old: it supports CUDA 12.4, and 13.0 is needed"));
  EXPECT_THAT(vendor::CudnnApi::Load("libabsent.so").status().message(),
              AllOf(HasSubstr("cuDNN 9.12"), HasSubstr("libabsent.so")));
  EXPECT_THAT(RefusalOfCudnn(90100, 13000), HasSubstr("is version 9.1, and 9.12 is needed"));
  const DriverApi driver = DescribedDriver();
  Allocator host;
  EXPECT_THAT(CudaDevice::Open(driver, 6, {}, {}, host).status().message(),
              HasSubstr("no GPU cuda:6: the NVIDIA driver sees 6"));
}

TEST(InstallationTest, RefusesASettingThatIsNoNumber) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  setenv("TIERCEL_CUDA_GRAPHS", "yes", 1);
  EXPECT_THAT(Settings::FromEnvironment().status().message(),
              HasSubstr("TIERCEL_CUDA_GRAPHS must be a whole number from 0 to 1, not 'yes'"));
  unsetenv("TIERCEL_CUDA_GRAPHS");
  // NOLINTEND(concurrency-mt-unsafe)
}

TEST(MemoryTest, WeightsSharePagesAndAllGoesBack) {
  constexpr size_t kPage = 2 << 20;
  static std::map<CUdeviceptr, size_t> held;
  DriverApi driver = DescribedDriver();
  driver.cuMemAlloc = [](CUdeviceptr* start, size_t bytes) {
    *start = held.empty() ? kPage : held.rbegin()->first + held.rbegin()->second;
    held[*start] = RoundUp(bytes, kPage);
    return CUDA_SUCCESS;
  };
  driver.cuMemFree = [](CUdeviceptr start) {
    EXPECT_EQ(held.erase(start), 1);
    return CUDA_SUCCESS;
  };
  const auto held_bytes = [] {
    size_t total = 0;
    for (const auto& [start, bytes] : held) total += bytes;
    return total;
  };
  Allocator host;
  const CallerGraphs graphs(driver, nullptr);
  DeviceMemory memory(driver, graphs, host);
  std::map<CUdeviceptr, size_t> given;
  size_t asked = 0;
  for (int layer = 0; layer < 12; ++layer) {
    for (const size_t squares : {3, 1, 4, 4}) {
      const size_t bytes = squares * 768 * 768 * 2;
      given[memory.Allocate(bytes)] = bytes;
      asked += bytes;
    }
  }
  EXPECT_LT(held_bytes(), asked * 1.15);
  // Outputs that come and go leave nothing behind.
  const size_t before = held_bytes();
  for (int run = 0; run < 100; ++run) memory.Free(memory.Allocate(3 << 20));
  EXPECT_EQ(held_bytes(), before);
  CUdeviceptr end = 0;
  for (const auto& [start, bytes] : given) {
    EXPECT_GE(start, std::exchange(end, start + bytes));
    memory.Free(start);
  }
  EXPECT_EQ(given.size(), 48);
  EXPECT_THAT(held, IsEmpty());
}

TEST(MemoryTest, AFaultIsNotCalledAShortage) {
  DriverApi driver = DescribedDriver();
  Allocator host;
  const Result<Owned<CudaDevice>> device = CudaDevice::Open(driver, 0, {}, {}, host);
  ASSERT_TRUE(device.ok());
  const auto refusal = [&] { return (*device)->memory().Allocate(1000).status(); };
  driver.cuMemAlloc = [](auto...) { return CUDA_ERROR_OUT_OF_MEMORY; };
  EXPECT_EQ(refusal().code(), StatusCode::kOutOfMemory);
  driver.cuMemAlloc = [](auto...) { return CUDA_ERROR_ILLEGAL_ADDRESS; };
  driver.cuStreamSynchronize = [](auto...) { return CUDA_ERROR_ILLEGAL_ADDRESS; };
  EXPECT_EQ(refusal().code(), StatusCode::kDevice);
  EXPECT_THAT(refusal().message(), HasSubstr("an earlier fault"));
}

class CacheTest : public testing::Test {
 protected:
  CacheTest() {
    std::filesystem::remove_all(root_);
    folder_.string().copy(settings_.cache_folder, sizeof(settings_.cache_folder) - 1);
  }
  ~CacheTest() override { std::filesystem::remove_all(root_); }

  std::filesystem::path OnlyFile() const {
    const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder_),
                                                   {});
    EXPECT_EQ(files.size(), 1);
    return files.at(0);
  }

  void CompileIota() const {
    DescribedGpu gpu(kH100, {}, settings_);
    KernelBuilder builder;
    ASSERT_TRUE(builder.Compile(gpu.device(), "elementwise/iota.cuh", "iota").ok());
    const Status status = gpu.device().FinishPreparing();
    ASSERT_TRUE(status.ok()) << status.message();
  }

  std::filesystem::path root_ = testing::TempDir() + "/cache" + std::to_string(getpid());
  std::filesystem::path folder_ = root_ / "not" / "there";
  Settings settings_;
};

TEST_F(CacheTest, KeepsAKernelAndReplacesADamagedOne) {
  CompileIota();
  const auto size = std::filesystem::file_size(OnlyFile());
  std::filesystem::last_write_time(OnlyFile(), {});
  CompileIota();
  EXPECT_EQ(std::filesystem::last_write_time(OnlyFile()), std::filesystem::file_time_type());
  std::filesystem::resize_file(OnlyFile(), size / 2);
  CompileIota();
  EXPECT_EQ(std::filesystem::file_size(OnlyFile()), size);
}

TEST_F(CacheTest, WorksWhereNothingCanBeWritten) {
  std::ofstream(root_) << "a file where the folder would be";
  CompileIota();
}

TEST_F(CacheTest, KeepsTheWinnersOfASearchForEachCard) {
  DescribedGpu gpu(kH100, {}, settings_);
  gpu::Tuning& tuning = gpu.device().tuning();
  const auto measure = [&]() -> Result<double> { return 2 - tuning.Choose(11, 2); };
  ASSERT_TRUE(tuning.Search(measure, [](size_t, size_t) {}).ok());
  EXPECT_EQ(DescribedGpu(kH100, {}, settings_).device().tuning().Choose(11, 2), 1);
  EXPECT_EQ(DescribedGpu(kB200, {}, settings_).device().tuning().Choose(11, 2), 0);
}

}  // namespace
}  // namespace tiercel::cuda
