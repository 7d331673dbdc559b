#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lite-c/tensor_c.h"
#include "tiercel/tiercel.h"

// Between Lite's layouts and Tiercel's types and shapes. Each function throws if the other side
// has no counterpart.

namespace tiercel::megengine_lite {

tiercel_dtype TypeOf(LiteDataType type);
// By NumPy's spelling.
LiteDataType TypeNamed(std::string_view name);

// A scalar gets the shape [1].
LiteLayout LayoutOf(tiercel_dtype type, std::span<const int64_t> shape);
std::vector<int64_t> ShapeOf(const LiteLayout& layout);

// Also checks the layout, so no product of its sizes overflows.
size_t BytesOf(const LiteLayout& layout);

// "float32 [2, 3]"
std::string Describe(const LiteLayout& layout);

}  // namespace tiercel::megengine_lite
