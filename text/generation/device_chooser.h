// Summarizes logits on the GPU that made them, with the model of text/settings/chooser.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "text/handles.h"
#include "text/sampling/sampler.h"
#include "text/settings/attachments.h"
#include "text/settings/chooser.h"

namespace tiercel::text {

// Its work is queued on the stream of the decoder's Session, and ends with Wait. A GPU reads and
// writes pinned memory as its own, so the little that crosses needs no copy of its own.
class DeviceChooser {
 public:
  // Null if the model has no chooser.
  static Result<Owned<DeviceChooser>> Open(const tiercel_model* decoder,
                                           const tiercel_session_options& options,
                                           Allocator& memory);

  const char* device() const { return tiercel_model_device(model_.get()); }

  // Begins a step whose turns have so many rows of logits in all, and gives the device's copy of
  // `indices`.
  Result<int32_t*> Begin(std::span<const int32_t> indices, size_t rows);
  // `scales` and `draws` lie on the device, and the summaries get the numbers from `first_row` on.
  Status Summarize(const tiercel_tensor* logits, int32_t* scales, int32_t* draws, SummaryKind kind,
                   size_t first_row);
  // Where the device will find the tokens that a final summary chooses.
  int32_t* ChosenTokens(SummaryKind kind, size_t first_row) const;
  Status Wait();

  // After Wait.
  Summary SummaryOf(SummaryKind kind, size_t row) const;
  // It is valid until the next call.
  Result<const float*> Fetch(const tiercel_tensor* logits, size_t row);

 private:
  template <class T>
  T* PlaceOf(chooser::Output output, size_t row) const;
  // `inputs` has nulls for those that the outputs do not depend on.
  Status Enqueue(std::span<const tiercel_tensor*, chooser::kInputCount> inputs,
                 std::span<const char* const> names, tiercel_tensor** outputs);

  Attachment file_;
  ModelHandle model_;
  SessionHandle session_;
  size_t vocabulary_ = 0;
  TensorHandle staged_indices_;  // Pinned, as are the next two.
  TensorHandle summaries_;       // Each output has a part for `row_capacity_` rows.
  TensorHandle fetched_row_;
  TensorHandle indices_;
  size_t row_capacity_ = 0;
};

}  // namespace tiercel::text
