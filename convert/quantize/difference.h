#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/elements.h"

namespace tiercel::quantize {

// What comparing the quantized model's elements with the exact ones has found.
struct Difference {
  void AddFloats(double exact, double found);
  void AddIntegers(int64_t exact, int64_t found);
  Difference& operator+=(const Difference& other);
  // The relative L2 error plus the share of misses; NaN if there is neither. A NaN in place of a
  // number makes it infinite.
  double Relative() const;

  double error = 0;  // Sums of squares, over the pairs of finite floats.
  double size = 0;
  double misses = 0;  // Elements whose difference has no size: integers, infinities, strays.
  double count = 0;
  double exact_count = 0;  // The exact model's elements that are finite and not masked.
};

// Compares two lists of items, each of `width` elements, of which either may have some that the
// other lacks. It pairs them in order so that they differ least, and counts the rest as misses.
Difference AlignItems(std::span<const Scalar> exact, std::span<const Scalar> found, size_t width,
                      bool is_float);

}  // namespace tiercel::quantize
