#include "serialization/onnx/lowerings/windows.h"

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {

int SpatialRank(Tensor x) {
  if (x.rank() < 3) Invalid("expected rank 3 or more, found %s", x.Describe().c_str());
  return x.rank() - 2;
}

Tensor ChannelsLast(Tensor x, int rank) {
  x.RequireShape("an input", Ints(rank, -1));
  Ints order = Range(1, rank + 1);
  order.front() = 0;
  order.back() = 1;
  return x.Transpose(order);
}

Tensor ChannelsFirst(Tensor x, int rank) {
  Ints order = Range(-1, rank - 1);
  order[0] = 0;
  order[1] = rank - 1;
  return x.Transpose(order);
}

Window ReadWindow(Node& node, int spatial_rank) {
  const auto read = [&](const char* name, int count, int64_t least) {
    Ints values = node.IntList(name, Ints());
    if (values.empty()) values.assign(count, least);
    if (std::ssize(values) != count) {
      Invalid("expected %d entries in attribute '%s', found %zu", count, name, values.size());
    }
    for (const int64_t value : values) {
      if (value >= least && value <= INT32_MAX) continue;
      Invalid("expected %s from %" PRId64 " to 2^31, found %" PRId64, name, least, value);
    }
    return values;
  };
  const std::string_view mode =
      node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  Ints pads = read("pads", 2 * spatial_rank, 0);
  if (mode != "NOTSET") pads.assign(pads.size(), 0);
  return {ToDims(read("strides", spatial_rank, 1)), ToDims(read("dilations", spatial_rank, 1)),
          ToDims({pads.begin(), pads.begin() + spatial_rank}),
          ToDims({pads.begin() + spatial_rank, pads.end()}),
          mode == "SAME_UPPER"   ? PadMode::kSameUpper
          : mode == "SAME_LOWER" ? PadMode::kSameLower
                                 : PadMode::kExplicit};
}

Tensor PadBefore(const Window& window, int axis, Tensor total) {
  if (window.pad_mode == PadMode::kExplicit)
    return total.emit().Number(kInt64, window.pads_begin[axis]);
  return (Max(total, 0) + (window.pad_mode == PadMode::kSameLower ? 1 : 0)) / 2;
}

}  // namespace tiercel::onnx
