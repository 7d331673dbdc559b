#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Inputs for a model that was given none, valid for as many models as can be guessed from names.

namespace tiercel::quantize {

enum class SyntheticKind : uint8_t { kBool, kFloat, kByte, kInteger };

// For an open dimension of `shape`, which has -1 there: a usual image, or a short sequence.
int64_t GuessSize(std::span<const int64_t> shape, size_t axis);

// The same for the same arguments. `count` is the shape's, and `draw` picks among several.
std::vector<double> SyntheticValues(std::string name, SyntheticKind kind,
                                    std::span<const int64_t> shape, size_t count,
                                    unsigned draw = 0);

}  // namespace tiercel::quantize
