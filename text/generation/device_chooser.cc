#include "text/generation/device_chooser.h"

#include <algorithm>
#include <bit>

namespace tiercel::text {
namespace {

using namespace chooser;  // NOLINT(google-build-using-namespace)

static_assert(kTopCount == kSummaryTokens);

// The outputs of a summary come in pairs of int32 tokens and floats.
constexpr size_t kSummaryOutputs = kTotalWeight + 1;
constexpr size_t WidthOf(size_t output) {
  return output == kTopTokens || output == kTopLogits ? kTopCount : 1;
}
// Of a row of the outputs before that one.
constexpr size_t WidthBefore(size_t output) {
  return output == 0 ? 0 : WidthBefore(output - 1) + WidthOf(output - 1);
}

bool IsWanted(size_t output, SummaryKind kind) {
  if (output <= kBestLogit) return kind.best;
  return output <= kTopLogits ? kind.top : kind.drawn;
}

}  // namespace

Result<Owned<DeviceChooser>> DeviceChooser::Open(const tiercel_model* decoder,
                                                 const tiercel_session_options& options,
                                                 Allocator& memory) {
  TIERCEL_ASSIGN(Owned<DeviceChooser> made, MakeOwned<DeviceChooser>(memory));
  TIERCEL_ASSIGN(made->file_, Attachment::Read(decoder, kAttachment, memory));
  if (made->file_.size == 0) return Owned<DeviceChooser>();
  tiercel_model_options loading = {};
  loading.struct_size = sizeof(loading);
  loading.device = tiercel_model_device(decoder);
  loading.precision = "fp32";
  tiercel_model* model = nullptr;
  TIERCEL_TRY(FromCError(tiercel_model_load_memory(made->file_.bytes.data(), made->file_.size,
                                                   nullptr, nullptr, &loading, &model)));
  made->model_.reset(model);
  const tiercel_value_info* logits = tiercel_model_input(model, kLogits);
  if (logits == nullptr || logits->rank != 2 || logits->shape[1] <= 0)
    return Error(StatusCode::kInvalidModel, "expected logits of shape [rows, vocabulary]");
  made->vocabulary_ = logits->shape[1];
  tiercel_session* session = nullptr;
  TIERCEL_TRY(FromCError(tiercel_session_create(model, &options, &session)));
  made->session_.reset(session);
  TIERCEL_ASSIGN(made->fetched_row_, NewVector(tiercel_tensor_create_pinned, model, TIERCEL_FLOAT32,
                                               made->vocabulary_));
  return made;
}

template <class T>
T* DeviceChooser::PlaceOf(Output output, size_t row) const {
  return static_cast<T*>(tiercel_tensor_data(summaries_.get())) +
         WidthBefore(output) * row_capacity_ + WidthOf(output) * row;
}

Status DeviceChooser::Enqueue(std::span<const tiercel_tensor*, kInputCount> inputs,
                              std::span<const char* const> names, tiercel_tensor** outputs) {
  // No kernel reads these stand-ins.
  const size_t rows = inputs[kLogits] != nullptr ? tiercel_tensor_shape(inputs[kLogits])[0] : 0;
  void* anywhere = tiercel_tensor_data(indices_.get());
  TensorHandle unused[kInputCount];
  for (size_t i = 0; i < kInputCount; ++i) {
    if (inputs[i] != nullptr) continue;
    TIERCEL_ASSIGN(unused[i], i == kLogits
                                  ? Wrap(anywhere, TIERCEL_FLOAT32, {0, vocabulary_}, device())
                              : i == kIndices ? Wrap(anywhere, TIERCEL_INT32, {0}, device())
                                              : Wrap(anywhere, TIERCEL_FLOAT32, {rows}, device()));
    inputs[i] = unused[i].get();
  }
  return FromCError(tiercel_session_enqueue(session_.get(), kInputNames, inputs.data(), kInputCount,
                                            names.data(), outputs, names.size()));
}

Result<int32_t*> DeviceChooser::Begin(std::span<const int32_t> indices, size_t rows) {
  // A new address means that every graph is recorded again, so they start large and grow seldom.
  constexpr size_t kLeastIndices = 1 << 16;
  constexpr size_t kLeastRows = 256;
  if (!indices_ || indices.size() > tiercel_tensor_element_count(indices_.get())) {
    const size_t size = std::max(std::bit_ceil(indices.size()), kLeastIndices);
    TIERCEL_ASSIGN(staged_indices_,
                   NewVector(tiercel_tensor_create_pinned, model_.get(), TIERCEL_INT32, size));
    TIERCEL_ASSIGN(indices_,
                   NewVector(tiercel_tensor_create_on_device, model_.get(), TIERCEL_INT32, size));
  }
  if (!summaries_ || rows > row_capacity_) {
    const size_t capacity = std::max(std::bit_ceil(rows), kLeastRows);
    TIERCEL_ASSIGN(summaries_, NewVector(tiercel_tensor_create_pinned, model_.get(), TIERCEL_INT32,
                                         capacity * WidthBefore(kSummaryOutputs)));
    row_capacity_ = capacity;
  }
  auto* staged = static_cast<int32_t*>(tiercel_tensor_data(staged_indices_.get()));
  auto* copied = static_cast<int32_t*>(tiercel_tensor_data(indices_.get()));
  std::ranges::copy(indices, staged);
  const size_t size = std::bit_ceil(indices.size());  // Each size has a plan.
  TIERCEL_ASSIGN(const TensorHandle source, Wrap(staged, TIERCEL_INT32, {size}, device()));
  TIERCEL_ASSIGN(const TensorHandle target, Wrap(copied, TIERCEL_INT32, {size}, device()));
  const tiercel_tensor* inputs[kInputCount] = {};
  inputs[kIndices] = source.get();
  tiercel_tensor* output = target.get();
  TIERCEL_TRY(Enqueue(inputs, {kOutputNames + kIndexCopy, 1}, &output));
  return copied;
}

Status DeviceChooser::Summarize(const tiercel_tensor* logits, int32_t* scales, int32_t* draws,
                                SummaryKind kind, size_t first_row) {
  const size_t rows = tiercel_tensor_shape(logits)[0];
  TIERCEL_ASSIGN(const TensorHandle scale_tensor, Wrap(scales, TIERCEL_FLOAT32, {rows}, device()));
  TIERCEL_ASSIGN(const TensorHandle draw_tensor, Wrap(draws, TIERCEL_FLOAT32, {rows}, device()));
  const tiercel_tensor* inputs[kInputCount] = {logits, scale_tensor.get(), draw_tensor.get()};
  TensorHandle places[kSummaryOutputs];
  tiercel_tensor* outputs[kSummaryOutputs];
  const char* names[kSummaryOutputs];
  size_t count = 0;
  for (size_t i = 0; i < kSummaryOutputs; ++i) {
    if (!IsWanted(i, kind)) continue;
    TIERCEL_ASSIGN(places[i], Wrap(PlaceOf<int32_t>(static_cast<Output>(i), first_row),
                                   i % 2 == 0 ? TIERCEL_INT32 : TIERCEL_FLOAT32, {rows, WidthOf(i)},
                                   device()));
    outputs[count] = places[i].get();
    names[count++] = kOutputNames[i];
  }
  return count == 0 ? Status() : Enqueue(inputs, {names, count}, outputs);
}

int32_t* DeviceChooser::ChosenTokens(SummaryKind kind, size_t first_row) const {
  return PlaceOf<int32_t>(kind.best ? kBestToken : kDrawnToken, first_row);
}

Status DeviceChooser::Wait() { return FromCError(tiercel_session_wait(session_.get())); }

Summary DeviceChooser::SummaryOf(SummaryKind kind, size_t row) const {
  Summary summary = {.kind = kind};
  if (kind.best)
    summary.best = {*PlaceOf<int32_t>(kBestToken, row), *PlaceOf<float>(kBestLogit, row)};
  if (kind.drawn) {
    summary.drawn = *PlaceOf<int32_t>(kDrawnToken, row);
    summary.total_weight = *PlaceOf<float>(kTotalWeight, row);
  }
  summary.top_tokens = PlaceOf<int32_t>(kTopTokens, row);
  summary.top_logits = PlaceOf<float>(kTopLogits, row);
  return summary;
}

Result<const float*> DeviceChooser::Fetch(const tiercel_tensor* logits, size_t row) {
  auto index = static_cast<int32_t>(row);
  auto* fetched = static_cast<float*>(tiercel_tensor_data(fetched_row_.get()));
  TIERCEL_ASSIGN(const TensorHandle indices, Wrap(&index, TIERCEL_INT32, {1}, "cpu"));
  TIERCEL_ASSIGN(const TensorHandle target,
                 Wrap(fetched, TIERCEL_FLOAT32, {1, vocabulary_}, "cpu"));
  const tiercel_tensor* inputs[kInputCount] = {logits, nullptr, nullptr, indices.get()};
  tiercel_tensor* output = target.get();
  TIERCEL_TRY(Enqueue(inputs, {kOutputNames + kIndexedRows, 1}, &output));
  TIERCEL_TRY(Wait());
  return fetched;
}

}  // namespace tiercel::text
