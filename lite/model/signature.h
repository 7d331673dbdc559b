#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"
#include "serialization/format/program.h"

// Checks a caller's arguments against what a model declares, and words the refusals.

namespace tiercel::lite {

// A bounded text for messages; what does not fit becomes "...".
class Message {
 public:
  [[gnu::format(printf, 2, 3)]] void Append(const char* format, ...);
  // "[batch, 3, 224, 224]"
  void AppendShape(const format::ValueInfo& info);
  const char* c_str() const { return text_; }
  bool empty() const { return length_ == 0; }

 private:
  char text_[640] = {};
  size_t length_ = 0;
};

// Which of `declared` the caller's argument at `position` is. `names` may be null. `role` is
// "input" or "output".
Result<size_t> FindValue(std::span<const format::ValueInfo> declared, const char* const* names,
                         size_t position, const char* role);

// Whether it has a default or is an optional.
inline bool MayBeLeftOut(const format::ValueInfo& input) {
  return input.default_value != nullptr ||
         (!input.containers.empty() && input.containers[0] == ValueKind::kOptional);
}

Status MissingInput(const format::ValueInfo& declared);

// The type, the rank and the fixed dimensions.
Status CheckInput(const format::ValueInfo& declared, const TensorDesc& given);

// The dimensions that the file says must agree, on inputs that have passed CheckInput. Sharing a
// name is not enough: exporters reuse names for sizes that differ.
Status CheckEqualDims(const format::Program& program, FunctionRef<const Dims&(size_t)> shape_of);

}  // namespace tiercel::lite
