#pragma once

#include <cstdint>
#include <string_view>

#include "serialization/lowering/tensor.h"
#include "serialization/mge/source.h"

// MegEngine's arrangements of images and filters, spelled with a letter for each axis. A small
// letter is the block within its capital: "NCHWc" is [N, C / block, H, W, block].

namespace tiercel::mge {

struct Layout {
  bool operator==(const Layout&) const = default;
  bool IsPlain() const { return *this == Layout(); }
  int rank() const { return static_cast<int>(axes.size()); }

  std::string_view axes = "NCHW";
  int64_t block = 1;
};

// What an operator's format says of its input and its output.
struct Layouts {
  Layout input;
  Layout output;
};
Layouts LayoutsOf(fb::Format format);

// `x` has the axes `from`. In the result each letter of `to` is one axis, which takes in its block
// unless `to` has that too. An axis that `from` lacks has size 1.
Tensor Rearrange(Tensor x, std::string_view from, std::string_view to);

// From NCHW. The channels fill whole blocks.
Tensor ToLayout(Tensor image, const Layout& layout);

}  // namespace tiercel::mge
