#include "dnn/cuda/backend.h"

#include "dnn/cuda/decoding/catalog.h"
#include "dnn/cuda/generated/catalog.h"
#include "dnn/cuda/hopper/catalog.h"
#include "dnn/cuda/kernels/catalog.h"
#include "dnn/cuda/libraries/catalog.h"
#include "dnn/cuda/local/catalog.h"
#include "dnn/cuda/quantized/catalog.h"

namespace tiercel::cuda {

Catalogs AllCatalogs() {
  // The most specialised first.
  static constexpr const Catalog* kCatalogs[] = {
      &generated::kPreferredCatalog,
      &decoding::kCatalog,
      &kernels::kCatalog,
      &hopper::kCatalog,
      &local::kCatalog,
      &quantized::kCatalog,
      &libraries::kCatalog,
      &generated::kCatalog,
  };
  return kCatalogs;
}

Result<Owned<CudaDevice>> OpenDevice(int ordinal, Allocator& host) {
  TIERCEL_ASSIGN(const Settings settings, Settings::FromEnvironment());
  TIERCEL_ASSIGN(const Driver* driver, InstalledDriver());
  return CudaDevice::Open(*driver, ordinal, settings, AllCatalogs(), host);
}

}  // namespace tiercel::cuda
