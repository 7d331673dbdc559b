#include "dnn/gpu/staging.h"

#include <gtest/gtest.h>

#include <cstring>
#include <random>
#include <vector>

namespace tiercel::gpu {
namespace {

using Bytes = std::vector<uint8_t>;
using enum CopyDirection;

// Copies as late as it may, so that reusing or reading a slot too early gives other bytes.
class LazyStream final : public Stream {
 public:
  Status Copy(void* target, const void* source, size_t bytes, CopyDirection /*to*/) override {
    queue_.push_back({target, source, bytes});
    return {};
  }
  Status Synchronize() override { return RunUpTo(queue_.size()); }
  bool IsPageable(const void* /*host*/) const override { return pageable; }
  Status Mark(int fence) override {
    marks_[fence] = queue_.size();
    return {};
  }
  Status Await(int fence) override { return RunUpTo(marks_[fence]); }

  size_t copies() const { return queue_.size(); }

  bool pageable = true;

 private:
  struct Queued {
    void* target;
    const void* source;
    size_t bytes;
  };

  Status RunUpTo(size_t end) {
    for (; done_ < end; ++done_) {
      std::memcpy(queue_[done_].target, queue_[done_].source, queue_[done_].bytes);
    }
    return {};
  }

  std::vector<Queued> queue_;
  size_t done_ = 0;
  size_t marks_[kFenceCount] = {};
};

class StagingTest : public testing::Test {
 protected:
  Bytes Random(size_t count) {
    Bytes bytes(count);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
    return bytes;
  }

  void Copy(Bytes& target, const Bytes& source, CopyDirection direction) {
    const auto copy = [](std::byte* to, const std::byte* from, size_t count) {
      std::memcpy(to, from, count);
      return Status();
    };
    target.resize(source.size());
    ASSERT_TRUE(staging.Copy(target.data(), source.data(), source.size(), direction, copy).ok());
  }

  std::minstd_rand random;
  LazyStream stream;
  Allocator pinned;
  Staging staging{stream, &pinned};
};

TEST_F(StagingTest, QueuedCopiesOfAnySizeArriveWhole) {
  for (int round = 0; round < 12; ++round) {
    Bytes sent[3];
    Bytes on_device[3];
    for (int i = 0; i < 3; ++i) {
      sent[i] = Random((256 << 10) + random() % (size_t{1} << (18 + round / 2)));
      Bytes reused = sent[i];
      Copy(on_device[i], reused, kToDevice);
      reused.assign(reused.size(), 0);
    }
    for (int i = 0; i < 3; ++i) {
      Bytes received;
      Copy(received, on_device[i], kToHost);
      ASSERT_TRUE(received == sent[i]) << sent[i].size() << " bytes";
    }
  }
}

TEST_F(StagingTest, TheRingIsSmallerThanALargeCopy) {
  Bytes on_device;
  Copy(on_device, Bytes(100 << 20), kToDevice);
  EXPECT_EQ(pinned.bytes_in_use(), 16 << 20);
}

TEST_F(StagingTest, PinnedMemoryIsCopiedDirectly) {
  stream.pageable = false;
  Bytes on_device;
  Copy(on_device, Random(3 << 20), kToDevice);
  EXPECT_EQ(stream.copies(), 1);
  EXPECT_EQ(pinned.bytes_in_use(), 0);
}

TEST_F(StagingTest, WithNoPinnedMemoryTheStreamCopies) {
  pinned.set_limit(1 << 20);
  const Bytes sent = Random(3 << 20);
  Bytes on_device;
  Copy(on_device, sent, kToDevice);
  ASSERT_TRUE(stream.Synchronize().ok());
  EXPECT_TRUE(on_device == sent);
}

}  // namespace
}  // namespace tiercel::gpu
