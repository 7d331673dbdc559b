#include "megengine_lite/ports.h"

#include <algorithm>

#include "megengine_lite/errors.h"
#include "megengine_lite/handles.h"
#include "megengine_lite/hash_order.h"
#include "megengine_lite/layout.h"

namespace tiercel::megengine_lite {
namespace {

LiteLayout TracedLayout(const ValueInfo& value) {
  try {
    if (!value.containers.empty()) Fail("Lite's API has only tensors", TIERCEL_UNSUPPORTED);
    LiteLayout layout = LayoutOf(value.type, value.usual_shape);
    if (!value.has_rank || std::ranges::count(value.usual_shape, -1) != 0) {
      layout = {{}, 0, layout.data_type};
    }
    return layout;
  } catch (const Failure& failure) {
    Fail(Quoted(value.name) + ": " + failure.what(), failure.code());
  }
}

}  // namespace

Ports::Ports(const std::vector<ValueInfo>& values, const std::vector<IoSettings>& configured) {
  for (const IoSettings& settings : configured) {
    const auto value = std::ranges::find(values, settings.name, &ValueInfo::name);
    if (value != values.end()) Add(*value, settings);
  }
  for (const ValueInfo& value : values) {
    Add(value, {value.name});
    names_.push_back(value.name);
  }
}

void Ports::Add(const ValueInfo& value, const IoSettings& settings) {
  if (Find(value.name) != nullptr) return;
  const auto tensor = std::make_shared<Tensor>(View(TracedLayout(value)));
  tensor->belongs_to_network = true;
  const std::shared_ptr<void> handle(Handles<Tensor>::Get().Add(tensor),
                                     [](void* given) { Handles<Tensor>::Get().Remove(given); });
  ports_.push_back({settings, value.has_rank && value.shape.empty(), tensor, handle});
}

LiteTensor Ports::Find(std::string_view name) const {
  for (const Port& port : ports_) {
    if (port.settings.name == name) return port.handle.get();
  }
  return nullptr;
}

void Ports::ShowTo(const IoCallback& callback) const {
  if (!callback) return;
  std::vector<LiteIO> io;
  std::vector<LiteTensor> tensors;
  io.reserve(ports_.size());
  tensors.reserve(ports_.size());
  for (const Port& port : ports_) io.push_back(port.settings.ToC());
  io = InHashOrder(io);
  for (const LiteIO& each : io) tensors.push_back(Find(each.name));
  callback(io.data(), tensors.data(), io.size());
}

}  // namespace tiercel::megengine_lite
