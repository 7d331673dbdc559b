#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/vector.h"
#include "lite/plan/kernel_selector.h"
#include "lite/plan/plan_builder.h"

namespace tiercel::lite {

// Finds the tensors that can be made where a Concat wants them, so that it need not copy them.
//
// A part's place depends on sizes that come later in the segment. So the planner first goes through
// the shapes alone and Notes each step, then calls Settle, and Takes the places in its real pass.
// No two places overlap, except that a Concat's holds those of its parts.
class ConcatPlaces {
 public:
  ConcatPlaces(Allocator& host, bool on_gpu)
      : on_gpu_(on_gpu), tensors_(host), tensor_of_storage_(host), parts_(host) {}

  // `is_movable` says that the step has one output, a new temporary that stays in the segment. A
  // group's kernel would take what passes between its members to be dense.
  Status Note(const Call& call, bool is_movable, bool may_pass_in_group);
  void Settle();

  // The place of the value, which has that description on its own; or nothing if it has none.
  Result<std::optional<TensorView>> Take(uint32_t value, DType declared_type,
                                         const TensorDesc& desc, PlanBuilder& builder);

 private:
  struct Tensor {
    uint32_t value;
    TensorDesc desc;  // Dense until it has a place.
    bool may_have_gaps;
    // The outermost Concat that it lies in, if any, and where.
    int32_t whole = -1;
    int64_t offset = 0;
    int32_t storage = -1;  // Of such a Concat, in the real pass.
  };

  // Inputs of a Concat that together are all of one tensor.
  struct Part {
    int32_t tensor;
    int32_t concat;
    int axis;
    int64_t start;
    int64_t size;
  };

  int32_t TensorOf(const TensorView& view) const;
  bool TakesGaps(const Op& op) const;
  Status NoteParts(const Call& call, int axis);
  void Place(const Part& part);

  bool on_gpu_;
  Vector<Tensor> tensors_;             // In the order of their values.
  Vector<int32_t> tensor_of_storage_;  // One more than the index, or 0.
  Vector<Part> parts_;
};

}  // namespace tiercel::lite
