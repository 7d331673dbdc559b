#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dnn/core/allocator.h"
#include "dnn/core/groups.h"
#include "dnn/core/ops.h"
#include "dnn/core/tensor_desc.h"

namespace tiercel::check {

// An operand to test with. Each method returns a changed copy:
//   Floats({768, 3072}).Constant(), Floats({2, 7, 4, 64}).Ordered({0, 2, 1, 3})
struct Spec {
  Spec Constant(DType stored_in_file = DType::kUndefined) const;
  // Overrides StorageType: a model's own inputs and outputs stay float32 in every precision.
  Spec StoredAs(DType held) const;
  Spec Strided(const Dims& elements) const;
  // Dense in memory with the axes in this order, outermost first: a transposed view.
  Spec Ordered(const Dims& axes) const;
  // A slice of a dense tensor of that larger shape.
  Spec Within(const Dims& whole) const;
  // At an address that no higher power of two divides.
  Spec Aligned(size_t bytes) const;
  // The range of the random values, ends included.
  Spec Between(double least, double most) const;
  // These instead of random values, in row-major order, repeated as needed.
  Spec Values(std::vector<double> cycle) const;

  DType type = DType::kFloat32;  // As the model states it.
  Dims shape;
  Dims strides;  // Empty for dense.
  DType storage = DType::kUndefined;
  size_t alignment = kAlignment;
  bool constant = false;
  DType file_type = DType::kUndefined;
  double low = -1;
  double high = 1;
  std::vector<double> values;
};

Spec Floats(const Dims& shape);
// Random in [-1, 1] for floats, and over a range that shows wrong signs for the other types.
Spec Typed(DType type, const Dims& shape);
// A host operand.
Spec List(const Dims& values);

// An operator with its inputs. It keeps a copy of the operator's program.
class Step {
 public:
  Step(const Op& op, std::vector<Spec> inputs);
  const Op& op() const { return op_; }

  std::vector<Spec> inputs;

 private:
  Op op_;
  std::shared_ptr<const std::vector<Instruction>> program_;
};

struct Case {
  Case(std::string name, Precision precision, const Op& op, std::vector<Spec> inputs);
  // A chain. Each member but the first leaves out its input 0, the previous member's output.
  Case(std::string name, Precision precision, GroupKind group, std::vector<Step> members);

  // Gives output 0 the storage type, strides and alignment of `layout`; the rest is inferred.
  Case Into(const Spec& layout) const;

  std::string name;
  Precision precision;
  std::vector<Step> steps;
  std::optional<GroupKind> group;
  Spec output;
  Spec between;  // Likewise, for what the members of a group pass on.
};

using Cases = std::vector<Case>;

}  // namespace tiercel::check
