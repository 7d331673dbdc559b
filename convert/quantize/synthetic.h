#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

// Inputs for a model that was given none, valid for as many models as can be guessed from names.

namespace tiercel::quantize {

enum class SyntheticKind : uint8_t { kBool, kFloat, kByte, kInteger };

using NamedSizes = std::map<std::string, int64_t>;

// For an open dimension of `shape`, which has -1 there: a usual image, or a short sequence. `name`
// is the dimension's, and may be empty.
int64_t GuessSize(std::span<const int64_t> shape, size_t axis, const std::string& name);

// The same for the same arguments. `count` is the shape's, and `draw` picks among several.
// `sizes` has those of this input's named dimensions, and of earlier inputs'.
std::vector<double> SyntheticValues(std::string name, SyntheticKind kind,
                                    std::span<const int64_t> shape, size_t count,
                                    const NamedSizes& sizes, unsigned draw = 0);

}  // namespace tiercel::quantize
