#include "dnn/cuda/generated/catalog.h"

#include "dnn/cuda/generated/includes.h"

namespace tiercel::cuda::generated {

constinit const Catalog kCatalog = {.includes = kGeneratedIncludes};

}  // namespace tiercel::cuda::generated
