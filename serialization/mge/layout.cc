#include "serialization/mge/layout.h"

#include <cctype>
#include <string>

namespace tiercel::mge {
namespace {

constexpr Layout kNchw = {};
constexpr Layout kNhwc = {"NHWC"};

constexpr Layout Blocks(int64_t size) { return {"NCHWc", size}; }

}  // namespace

// clang-format off
Layouts LayoutsOf(fb::Format format) {
  using enum fb::Format;
  const auto both = [](const Layout& layout) { return Layouts{layout, layout}; };
  switch (format) {
    case Nchw: return both(kNchw);
    case Nhwc: return both(kNhwc);
    case Nhwcd4: return both({"NHCWc", 4});
    case Chwn4: return both({"CHWNc", 4});
    case Nchw4: case Nchw44: case Nchw44Dot: return both(Blocks(4));
    case Nchw8: case Nchw88: return both(Blocks(8));
    case Nchw32: return both(Blocks(32));
    case Nchw64: return both(Blocks(64));
    case Nchw4ToNchw32: return {Blocks(4), Blocks(32)};
    case Nchw32ToNchw4: return {Blocks(32), Blocks(4)};
    case Nchw4ToNchw: return {Blocks(4), kNchw};
    case Nchw4ToNhwc: return {Blocks(4), kNhwc};
    case NhwcToNchw: return {kNhwc, kNchw};
  }
  Unsupported("expected a supported layout, found format %u: dump the model without layout options",
              static_cast<unsigned>(format));
}
// clang-format on

Tensor Rearrange(Tensor x, std::string_view from, std::string_view to) {
  if (x.rank() != std::ssize(from)) {
    Invalid("expected the %zu axes %s, found %s", from.size(), std::string(from).c_str(),
            x.Describe().c_str());
  }
  Ints order;
  Sizes shape;
  bool regroups = false;
  for (const char letter : to) {
    std::string parts = {letter};
    const char block = static_cast<char>(std::tolower(letter));
    if (to.find(block) == std::string_view::npos) parts += block;
    Tensors sizes;
    for (const char part : parts) {
      const size_t axis = from.find(part);
      if (axis == std::string_view::npos) continue;
      order.push_back(static_cast<int64_t>(axis));
      sizes.push_back(x.Dim(order.back()));
    }
    regroups = regroups || sizes.size() != 1;
    shape.push_back(sizes.empty()       ? TensorOrNumber(1)
                    : sizes.size() == 1 ? sizes[0]
                                        : sizes[0] * sizes[1]);
  }
  return regroups ? x.Transpose(order).Reshape(shape) : x.Transpose(order);
}

Tensor ToLayout(Tensor image, const Layout& layout) {
  if (layout.IsPlain()) return image;
  if (layout.block == 1) return Rearrange(image, "NCHW", layout.axes);
  const Sizes split = {image.Dim(0), image.Dim(1) / layout.block, layout.block, image.Dim(2),
                       image.Dim(3)};
  return Rearrange(image.Reshape(split), "NCcHW", layout.axes);
}

}  // namespace tiercel::mge
