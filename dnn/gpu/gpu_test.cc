#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "dnn/gpu/kernel_cache.h"
#include "dnn/gpu/source.h"
#include "dnn/gpu/tuning.h"

namespace tiercel::gpu {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(SourceTest, JoinsItsPiecesUntilTheyDoNotFit) {
  Source source;
  source.Append({"int ", "x"});
  source.Add(" = %d", 3);
  source.Append({";"});
  EXPECT_STREQ(*source.text(), "int x = 3;");
  source.Append({std::string(40000, ' '), "y"});
  source.Append({"z"});
  EXPECT_THAT(source.text().status().message(), HasSubstr("too long"));
}

class CacheTest : public testing::Test {
 protected:
  static constexpr int64_t kCapacity = 64 << 20;

  CacheTest() { std::filesystem::remove_all(folder_); }
  ~CacheTest() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path OnlyFile() const {
    const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(folder_),
                                                   {});
    EXPECT_EQ(files.size(), 1);
    return files.at(0);
  }

  std::filesystem::path folder_ = testing::TempDir() + "/cache" + std::to_string(getpid());
  Allocator host_;
};

TEST_F(CacheTest, MissesOnAnyDifference) {
  const Include includes[] = {{"a.cuh", "one"}, {"a.cuh", "two"}};
  const auto found = [&](int include, int capability, const char* source) {
    return KernelCache(folder_.c_str(), kCapacity, {&includes[include], 1}, capability)
               .Find(source, host_)
               .data() != nullptr;
  };
  KernelCache(folder_.c_str(), kCapacity, {includes, 1}, 90)
      .Keep("x", std::as_bytes(std::span("code")), host_);
  EXPECT_TRUE(found(0, 90, "x"));
  EXPECT_FALSE(found(1, 90, "x") || found(0, 89, "x") || found(0, 90, "y"));
  std::fstream(OnlyFile()) << 'C';
  EXPECT_FALSE(found(0, 90, "x"));
}

TEST_F(CacheTest, IsSharedByProcessesThatMayBeKilled) {
  const KernelCache cache(folder_.c_str(), kCapacity, {}, 90);
  const auto version = [](int index) { return std::vector(100'000 + index, std::byte(index)); };
  cache.Keep("x", version(0), host_);
  for (int round = 0; round < 5; ++round) {
    pid_t writers[2];
    for (int index = 0; index < 2; ++index) {
      writers[index] = fork();
      ASSERT_GE(writers[index], 0);
      while (writers[index] == 0) cache.Keep("x", version(index), host_);
    }
    const auto expect_one_version = [&] {
      const Buffer found = cache.Find("x", host_);
      ASSERT_NE(found.data(), nullptr);
      const std::byte* code = found.data();
      EXPECT_EQ(std::vector(code, code + found.size() - 8), version(static_cast<int>(*code)));
    };
    for (int read = 0; read < 100; ++read) expect_one_version();
    for (const pid_t writer : writers) {
      kill(writer, SIGKILL);
      waitpid(writer, nullptr, 0);
    }
    expect_one_version();
  }
}

TEST_F(CacheTest, KeepsTheOldEntryWhenTheDiskIsFull) {
  const KernelCache cache(folder_.c_str(), kCapacity, {}, 90);
  cache.Keep("x", std::as_bytes(std::span("old")), host_);
  const pid_t writer = fork();
  ASSERT_GE(writer, 0);
  if (writer == 0) {
    const rlimit limit = {100, 100};
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    cache.Keep("x", std::vector<std::byte>(1000), host_);
    _exit(0);
  }
  waitpid(writer, nullptr, 0);
  EXPECT_STREQ(reinterpret_cast<const char*>(cache.Find("x", host_).data()), "old");
  OnlyFile();
}

TEST_F(CacheTest, DropsWhatWasUsedLongestAgoAndNothingElse) {
  constexpr int64_t kLimit = 32'000;
  const std::filesystem::path foreign[] = {folder_ / std::string(32, 'a'),
                                           folder_ / (std::string(32, 'a') + ".tiercel.bak")};
  std::filesystem::create_directories(folder_);
  for (const auto& path : foreign) std::ofstream(path) << std::string(kLimit, 'x');
  const KernelCache caches[] = {{folder_.c_str(), kLimit, {}, 90},
                                {folder_.c_str(), kLimit, {}, 90}};
  const auto has = [&](int entry) {
    return caches[0].Find(std::to_string(entry).c_str(), host_).data() != nullptr;
  };
  for (int entry = 0; entry < 100; ++entry) {
    // The second stands for a later process.
    caches[entry / 50].Keep(std::to_string(entry).c_str(), std::vector<std::byte>(992), host_);
    ASSERT_TRUE(has(0)) << entry;
    int64_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder_)) bytes += file.file_size();
    ASSERT_LE(bytes - 2 * kLimit, kLimit) << entry;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));  // A file's times are coarse.
  }
  EXPECT_FALSE(has(1) || has(50));
  EXPECT_TRUE(has(85) && has(99));
  for (const auto& path : foreign) EXPECT_EQ(std::filesystem::file_size(path), kLimit);
}

TEST_F(CacheTest, KeepsTheWinnersOfASearch) {
  const auto time = [](Tuning& tuning) {
    constexpr double kFirst[] = {5, 7, 2, 3};
    constexpr double kSecond[] = {1, 4};
    return kFirst[tuning.Choose(11, 4)] + kSecond[tuning.Choose(22, 2)];
  };
  const auto time_in_a_new_process = [&](uint64_t target, int multiprocessors) {
    const KernelCache cache(folder_.c_str(), kCapacity, {}, target);
    Tuning tuning(cache, multiprocessors, host_);
    return time(tuning);
  };
  const KernelCache cache(folder_.c_str(), kCapacity, {}, 90);
  Tuning tuning(cache, 132, host_);
  EXPECT_EQ(time(tuning), 6);
  std::vector<size_t> progress;
  const auto report = [&](size_t done, size_t total) { progress.push_back(total - done); };
  ASSERT_TRUE(tuning.Search([&]() -> Result<double> { return time(tuning); }, report).ok());
  EXPECT_THAT(progress, ElementsAre(6, 5, 4, 3, 2, 1, 0));
  EXPECT_EQ(time_in_a_new_process(90, 132), 3);
  EXPECT_EQ(time_in_a_new_process(100, 132), 6);
  EXPECT_EQ(time_in_a_new_process(90, 114), 6);
  EXPECT_EQ(tuning.Choose(11, 2), 0);

  const auto failing = [&]() -> Result<double> {
    if (time(tuning) != 3) return Error(StatusCode::kOutOfMemory, "full");
    return 3;
  };
  EXPECT_STREQ(tuning.Search(failing, report).message(), "full");
  EXPECT_EQ(time(tuning), 3);
}

}  // namespace
}  // namespace tiercel::gpu
