#include "dnn/cuda/backend.h"

namespace tiercel::cuda {

Catalog FullCatalog() { return {}; }

Result<Owned<CudaDevice>> OpenDevice(int ordinal, Allocator& host) {
  TIERCEL_ASSIGN(const Settings settings, Settings::FromEnvironment());
  TIERCEL_ASSIGN(const Driver* driver, LoadOnce<Driver>());
  return CudaDevice::Open(*driver, ordinal, settings, FullCatalog(), host);
}

}  // namespace tiercel::cuda
