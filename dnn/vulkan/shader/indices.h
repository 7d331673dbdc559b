#pragma once

#include "dnn/vulkan/shader/shader.h"

// Indices that come from a tensor, and so may be out of range.

namespace tiercel::vulkan {

// Fills in the stream's FaultRecord, unless another thread has. `index` is one word or two.
void ReportFault(Shader& shader, const Pack& index, const Value& size);

struct CheckedIndex {
  Value position;
  Value fits;  // If not, the fault has been reported, and `position` must not be used.
};
// Reads an int32 or int64 index among `size` elements. A negative one counts from the end.
CheckedIndex ReadIndex(Shader& shader, const Tensor& indices, const Value& offset, int64_t size);

}  // namespace tiercel::vulkan
