#include "dnn/cpu/device.h"

#include "dnn/core/problem.h"
#include "dnn/cpu/core_count.h"
#include "dnn/cpu/threads.h"

namespace tiercel::cpu {
namespace {

class CpuDevice final : public Device {
 public:
  CpuDevice(Allocator& host, int threads) : host_(host), claim_(threads) {}

  const char* name() const override { return "cpu"; }
  bool is_host() const override { return true; }
  bool Supports(Precision precision) const override { return precision == Precision::kFp32; }
  std::span<const Algorithm> algorithms() const override { return {}; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return {}; }
  Allocator& memory() override { return host_; }
  Status Upload(void* target, const void* source, size_t bytes) override {
    return Stream().Copy(target, source, bytes, CopyDirection::kToDevice);
  }
  Status Download(void* target, const void* source, size_t bytes) override {
    return Stream().Copy(target, source, bytes, CopyDirection::kToHost);
  }
  Result<Owned<Stream>> NewStream(void* /*borrowed*/) override { return MakeOwned<Stream>(host_); }

 private:
  Allocator& host_;
  ThreadPoolClaim claim_;
};

}  // namespace

Result<Owned<Device>> OpenDevice(Allocator& host, int threads) {
  if (threads < 0) {
    return Error(StatusCode::kInvalidArgument, "expected a thread count of 0 or more, found %d",
                 threads);
  }
  TIERCEL_ASSIGN(Owned<CpuDevice> device,
                 MakeOwned<CpuDevice>(host, host, threads == 0 ? UsableCores() : threads));
  return Owned<Device>(std::move(device));
}

}  // namespace tiercel::cpu
