#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>

#include "dnn/core/allocator.h"
#include "test/fuzz/running.h"
#include "test/fuzz/targets.h"

namespace tiercel::fuzz {
namespace {

// By name. A seed is a sound file. Every other once made a fuzzer fail, and is named for the fault.
std::map<std::string, std::string> CorpusOf(std::string_view target) {
  std::map<std::string, std::string> files;
  const auto folder = std::filesystem::path("test/fuzz/corpus") / target;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream stream(entry.path(), std::ios::binary);
    files[entry.path().filename()].assign(std::istreambuf_iterator<char>(stream), {});
  }
  return files;
}

bool IsSeed(const std::string& name) { return name.starts_with("seed"); }

TEST(Corpus, SeedsRunAndFindingsDoNoHarm) {
  for (const Target& target : Targets()) {
    int seeds = 0;
    for (const auto& [name, file] : CorpusOf(target.name)) {
      bool ran = false;
      EXPECT_NO_THROW(ran = target.read(file)) << name;
      EXPECT_TRUE(ran || !IsSeed(name)) << name;
      seeds += IsSeed(name) ? 1 : 0;
    }
    EXPECT_GT(seeds, 0) << target.name;
  }
}

struct FailingOnce {
  static void* Allocate(void* context, size_t bytes) {
    auto& self = *static_cast<FailingOnce*>(context);
    if (self.calls_before_failure-- == 0) return nullptr;
    self.bytes_held += bytes;
    return SystemMemory().allocate(nullptr, bytes);
  }
  static void Free(void* context, void* block, size_t bytes) {
    static_cast<FailingOnce*>(context)->bytes_held -= bytes;
    SystemMemory().free(nullptr, block, bytes);
  }

  int64_t calls_before_failure;
  size_t bytes_held = 0;
};

TEST(Corpus, EachAllocationOfEachSeedMayFailWithoutALeakAndTheNextAttemptWorks) {
  for (const auto& [name, file] : CorpusOf("tier")) {
    for (int64_t failing = 0; IsSeed(name); ++failing) {
      FailingOnce memory = {failing};
      const tiercel_allocator hooks = {&memory, FailingOnce::Allocate, FailingOnce::Free};
      ASSERT_TRUE(LoadAndRun(file, &hooks)) << name << ", allocation " << failing;
      ASSERT_EQ(memory.bytes_held, 0) << name << ", allocation " << failing;
      if (memory.calls_before_failure >= 0) break;
    }
  }
}

}  // namespace
}  // namespace tiercel::fuzz
