#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "convert/arrays/array.h"

namespace tiercel::io {

struct Dimension {
  static constexpr int64_t kFree = -1;
  int64_t size = kFree;
  std::string name;  // Free dimensions of one name have one size. May be empty.
};

// As in "batch x 3 x 224 x 224".
inline std::string DimensionsText(const std::vector<Dimension>& dimensions) {
  std::string text;
  for (const auto& [size, symbol] : dimensions) {
    text += text.empty() ? "" : " x ";
    text += size != Dimension::kFree ? std::to_string(size) : symbol.empty() ? "?" : symbol;
  }
  return text.empty() ? "scalar" : text;
}

// What a model states about one of its inputs.
struct TensorInfo {
  std::string name;
  ElementType type;
  std::vector<Dimension> dimensions;  // One free dimension stands for an unknown rank too.
  Shape usual_shape = {};  // With the sizes that the source model was saved with. May be empty.

  // The size to take when nothing says otherwise. It may be free.
  int64_t UsualSize(size_t axis) const {
    return axis < usual_shape.size() ? usual_shape[axis] : dimensions[axis].size;
  }

  // As in "input 'pixels' (float32 batch x 3 x 224 x 224)".
  std::string Describe() const {
    return "input '" + name + "' (" + type.Name() + " " + DimensionsText(dimensions) + ")";
  }
};

}  // namespace tiercel::io
