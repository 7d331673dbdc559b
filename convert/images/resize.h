#pragma once

#include <cstdint>

#include "convert/images/image.h"

namespace tiercel::io {

enum class Filter : uint8_t { kNearest, kBilinear, kBicubic };

// Resizes as Pillow does, and so as torchvision, timm and transformers do: when shrinking, the
// bilinear and bicubic filters widen to cover every source pixel.
Image Resize(const Image& source, Size size, Filter filter);

// Cuts out the middle as torchvision does. `size` must fit inside the image.
Image CropCentre(const Image& source, Size size);

}  // namespace tiercel::io
