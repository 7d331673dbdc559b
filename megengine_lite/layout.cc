#include "megengine_lite/layout.h"

#include <algorithm>
#include <utility>

#include "megengine_lite/errors.h"

namespace tiercel::megengine_lite {
namespace {

constexpr std::pair<LiteDataType, tiercel_dtype> kTypes[] = {
    {LITE_FLOAT, TIERCEL_FLOAT32}, {LITE_HALF, TIERCEL_FLOAT16}, {LITE_INT, TIERCEL_INT32},
    {LITE_INT16, TIERCEL_INT16},   {LITE_INT8, TIERCEL_INT8},    {LITE_UINT8, TIERCEL_UINT8},
    {LITE_UINT16, TIERCEL_UINT16}, {LITE_INT64, TIERCEL_INT64},
};

void CheckRank(size_t rank) {
  if (rank > LAYOUT_MAX_DIM) Fail("expected at most 7 axes, found " + std::to_string(rank));
}

}  // namespace

tiercel_dtype TypeOf(LiteDataType type) {
  for (const auto& [theirs, ours] : kTypes) {
    if (theirs == type) return ours;
  }
  Fail("the data type numbered " + std::to_string(type) + " is not supported");
}

LiteDataType TypeNamed(std::string_view name) {
  for (const auto& [theirs, ours] : kTypes) {
    if (name == tiercel_dtype_name(ours)) return theirs;
  }
  Fail("Lite's API has no data type " + Quoted(name), TIERCEL_UNSUPPORTED);
}

LiteLayout LayoutOf(tiercel_dtype type, std::span<const int64_t> shape) {
  CheckRank(shape.size());
  LiteLayout layout = {{1}, std::max<size_t>(shape.size(), 1), TypeNamed(tiercel_dtype_name(type))};
  std::ranges::copy(shape, layout.shapes);
  return layout;
}

std::vector<int64_t> ShapeOf(const LiteLayout& layout) {
  return {layout.shapes, layout.shapes + layout.ndim};
}

size_t BytesOf(const LiteLayout& layout) {
  CheckRank(layout.ndim);
  auto bytes = static_cast<int64_t>(tiercel_dtype_size(TypeOf(layout.data_type)));
  bool is_empty = layout.ndim == 0;
  for (const size_t size : std::span(layout.shapes, layout.ndim)) {
    is_empty = is_empty || size == 0;
    if (__builtin_mul_overflow(bytes, std::max<size_t>(size, 1), &bytes)) {
      Fail("a tensor of " + Describe(layout) + " is too large");
    }
  }
  return is_empty ? 0 : bytes;
}

std::string Describe(const LiteLayout& layout) {
  std::string text = std::string(tiercel_dtype_name(TypeOf(layout.data_type))) + " [";
  for (size_t axis = 0; axis < layout.ndim; ++axis) {
    text += (axis != 0 ? ", " : "") + std::to_string(layout.shapes[axis]);
  }
  return text + "]";
}

}  // namespace tiercel::megengine_lite
