#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "megengine_lite/settings.h"
#include "megengine_lite/tensor.h"
#include "tiercel/model.hpp"

namespace tiercel::megengine_lite {

using IoCallback = std::function<void(const LiteIO* io, const LiteTensor* tensors, size_t count)>;

// A network's inputs or its outputs, each with its tensor and that tensor's handle.
class Ports {
 public:
  struct Port {
    IoSettings settings;
    bool is_scalar;
    std::shared_ptr<Tensor> tensor;
    std::shared_ptr<void> handle;  // Withdraws itself.
  };

  Ports() = default;
  // Each tensor has the layout that the model was traced with, or none if the model does not give
  // all its sizes.
  Ports(const std::vector<ValueInfo>& values, const std::vector<IoSettings>& configured);

  // Those that are configured come first, as in Lite.
  const std::vector<Port>& list() const { return ports_; }
  // In the order of the values.
  const std::vector<std::string>& names() const { return names_; }
  View& view(size_t index) const { return ports_[index].tensor->view; }
  // Null if there is none.
  LiteTensor Find(std::string_view name) const;
  // Does nothing if `callback` is empty.
  void ShowTo(const IoCallback& callback) const;

 private:
  void Add(const ValueInfo& value, const IoSettings& settings);

  std::vector<Port> ports_;
  std::vector<std::string> names_;
};

}  // namespace tiercel::megengine_lite
