#include "dnn/cpu/conv/pixel_table.h"

namespace tiercel::cpu {

void FillPixelTable(const WindowShape& shape, const float* image, int64_t pixel_stride,
                    const float* zeros, Part pixels, const float** table) {
  const int64_t taps = shape.taps();
  shape.ForEachKernelRow(pixels, [=, x = shape.x](Part run, int64_t column, int64_t first,
                                                  int64_t line) {
    const float** entry = table + (run.begin - pixels.begin) * taps + first;
    for (int64_t tap = 0; tap < x.kernel; ++tap, ++entry) {
      for (int64_t i = 0; i < run.size; ++i) {
        const int64_t at = x.Position(column + i, tap);
        entry[i * taps] = line >= 0 && x.Contains(at) ? image + (line + at) * pixel_stride : zeros;
      }
    }
  });
}

}  // namespace tiercel::cpu
