#pragma once

#include <cstdint>

#include "dnn/cuda/runtime/device.h"
#include "dnn/cuda/testing/selection.h"

namespace tiercel::cuda {

enum class Card : uint8_t { kT4, kA100, kRtx4090, kH100, kB200, kRtx5090 };
inline constexpr Card kCards[] = {Card::kT4,   Card::kA100, Card::kRtx4090,
                                  Card::kH100, Card::kB200, Card::kRtx5090};

const char* NameOf(Card card);
DeviceLimits LimitsOf(Card card);

// A stand-in for the driver, whose GPUs are kCards and whose memory is the host's. It accepts any
// code and runs none.
DriverApi DescribedDriver();

// A device that needs no GPU: algorithms choose, validate, pack and compile as on that card. Use
// it with check::Mode::kPrepareOnly.
class DescribedGpu {
 public:
  DescribedGpu(Card card, const Selection& selection, const Settings& settings = {});

  CudaDevice& device() { return *device_; }
  DriverApi& driver() { return driver_; }

 private:
  DriverApi driver_ = DescribedDriver();
  Allocator host_;
  Owned<CudaDevice> device_;
};

}  // namespace tiercel::cuda
