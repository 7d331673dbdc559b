#pragma once

#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {

// Fills [pixels, taps] with the input pixel that each tap of those outputs reads, for
// GemmArgs::a_table. Taps in the padding get `zeros`.
void FillPixelTable(const WindowShape& shape, const float* image, int64_t pixel_stride,
                    const float* zeros, Part pixels, const float** table);

}  // namespace tiercel::cpu
