#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "dnn/core/vector.h"
#include "lite/plan/plan_builder.h"

namespace tiercel::lite {

// The inputs of a plan that lie in a State, and what has been appended to each in place.
class StateInputs {
 public:
  explicit StateInputs(Allocator& host) : states_(host) {}

  void Clear() { states_.clear(); }
  // In the order of the inputs. Unless `capacity` is 0, the input may grow to it along `axis`.
  Status Add(size_t input, const TensorView& tensor, int64_t capacity, int axis);

  // Which input `tensor` is, whole or else with its extension.
  std::optional<size_t> InputOf(const TensorView& tensor) const;
  // `first` grown to `shape` along `axis`, if it is such an input and has the capacity. Only one
  // call may extend each input.
  std::optional<TensorView> Extend(const TensorView& first, int axis, const Dims& shape);

 private:
  struct Entry {
    size_t input;
    int32_t storage;
    int64_t capacity;
    int axis;
    TensorDesc given;
    TensorDesc extended;  // The same as `given` until it is extended.
  };

  Entry* Find(const TensorView& tensor) const;

  Vector<Entry> states_;
};

}  // namespace tiercel::lite
