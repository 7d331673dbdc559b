#include "dnn/cuda/gemm/sm90_gemm_functions.h"

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "dnn/cuda/gemm/sm90_launch.h"
#include "dnn/cuda/gemm/sm90_schedule.h"

namespace tiercel::cuda::gemm {
namespace {

// Every step of every plan asks, so the answers are kept where they take no search by name.
class GemmFunctions final : public Extension {
 public:
  static Result<Owned<GemmFunctions>> Create(CudaDevice& device) {
    return MakeOwned<GemmFunctions>(device.host());
  }

  Result<const Function*> Load(CudaDevice& device, DType type, size_t index) {
    std::atomic<const Function*>& known = functions_[static_cast<int>(type)][index];
    if (const Function* function = known) return function;
    const Tile& tile = TilesFor(type)[index];
    char name[48];
    std::snprintf(name, sizeof(name), "hopper_gemm_%dx%dx%d", tile.rows, tile.columns,
                  tile.consumers);
    TIERCEL_ASSIGN(const Function* function, device.functions().Load(GemmModule(type, tile), name));
    return known = function;
  }

 private:
  std::atomic<const Function*> functions_[kHandleTypeStep][kMaxTiles] = {};
};

}  // namespace

Result<const Function*> LoadGemm(CudaDevice& device, DType type, const Tile& tile) {
  TIERCEL_ASSIGN(GemmFunctions * functions, device.Get<GemmFunctions>());
  const std::span<const Tile> tiles = TilesFor(type);
  return functions->Load(device, type, std::ranges::find(tiles, tile) - tiles.begin());
}

Status LoadEveryGemm(CudaDevice& device, DType type) {
  TIERCEL_ASSIGN(GemmFunctions * functions, device.Get<GemmFunctions>());
  for (size_t i = 0; i < TilesFor(type).size(); ++i) {
    TIERCEL_TRY(functions->Load(device, type, i).status());
  }
  return {};
}

}  // namespace tiercel::cuda::gemm
