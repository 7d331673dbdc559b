#include "text/generation/packed_decoder.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "dnn/core/tensor_desc.h"
#include "dnn/platform/small_pages.h"
#include "lite/c_error.h"

namespace tiercel::text {
namespace {

enum Index : size_t { kIds, kPositions, kOffsets, kLengths, kPageTable, kLogitRows, kIndexCount };
constexpr const char* kIndexNames[kIndexCount] = {"input_ids", "positions",  "query_offsets",
                                                  "lengths",   "page_table", "logit_rows"};
constexpr const char* kLogits = "logits";

// Each set of sizes needs a plan, and a busy server meets about this many.
constexpr int32_t kPlans = 128;

// Up to one of `steps` sizes between each power of two and the next.
size_t RoundSize(size_t size, size_t steps) {
  return RoundUp(size, std::max<size_t>(std::bit_floor(size) / steps, 1));
}

bool IsPool(const tiercel_value_info& input) {
  return std::string_view(input.name).starts_with("kv_pages.") && input.rank >= 2 &&
         std::all_of(input.shape + 1, input.shape + input.rank, [](int64_t d) { return d > 0; });
}

// Zero if it is not there.
size_t MetadataNumber(const tiercel_model* model, const char* name) {
  for (size_t i = 0; const char* key = tiercel_model_metadata_key(model, i); ++i) {
    if (std::strcmp(key, name) == 0)
      return std::strtoul(tiercel_model_metadata_value(model, i), nullptr, 10);
  }
  return 0;
}

size_t BytesOf(const tiercel_tensor* tensor) {
  return tiercel_tensor_element_count(tensor) * tiercel_dtype_size(tiercel_tensor_type(tensor));
}

}  // namespace

PackedDecoder::PackedDecoder(Allocator& memory)
    : names_(memory), tensors_(memory), inputs_(memory), indices_(memory) {}

Status PackedDecoder::Open(const tiercel_model* model) {
  constexpr size_t kLargestPage = 4096;
  is_on_host_ = std::strcmp(tiercel_model_device(model), "cpu") == 0;
  page_size_ = MetadataNumber(model, "kv_page_size");
  context_length_ = MetadataNumber(model, "context_length");
  for (const char* name : kIndexNames) TIERCEL_TRY(names_.Append(name));
  for (size_t i = 0; const tiercel_value_info* input = tiercel_model_input(model, i); ++i) {
    if (IsPool(*input)) TIERCEL_TRY(names_.Append(input->name));
  }
  if (page_size_ == 0 || page_size_ > kLargestPage || context_length_ == 0 ||
      names_.size() == kIndexCount) {
    return Error(StatusCode::kUnsupported,
                 "expected a language model that was converted from a Hugging Face folder, found "
                 "a model with no paged KV cache; for an ONNX export, see the metadata's "
                 "'why_not_paged'");
  }
  TIERCEL_TRY(tensors_.Resize(names_.size()));
  TIERCEL_TRY(inputs_.Resize(names_.size()));

  tiercel_session_options options = {};
  options.struct_size = sizeof(options);
  options.plan_cache_size = kPlans;
  tiercel_session* session = nullptr;
  TIERCEL_TRY(FromCError(tiercel_session_create(model, &options, &session)));
  session_.reset(session);
  tiercel_tensor* logits = nullptr;
  const int64_t none = 0;
  TIERCEL_TRY(FromCError(tiercel_tensor_create_pinned(model, TIERCEL_FLOAT32, 1, &none, &logits)));
  logits_.reset(logits);

  TIERCEL_TRY(MakePools(model, 1));
  for (size_t i = kIndexCount; i < inputs_.size(); ++i) page_bytes_ += BytesOf(inputs_[i]);
  const int32_t zero = 0;
  const Chunk first = {{&zero, 1}, {}, 0, {&zero, 1}, 1};
  TIERCEL_TRY(Run({&first, 1}, [] { return false; }).status());
  counts_.steps = counts_.chunks = counts_.rows = 0;
  return {};
}

Status PackedDecoder::MakePools(const tiercel_model* model, size_t count) {
  size_t pool = kIndexCount;
  for (size_t i = 0; const tiercel_value_info* input = tiercel_model_input(model, i); ++i) {
    if (!IsPool(*input)) continue;
    int64_t shape[kMaxRank] = {static_cast<int64_t>(count)};
    std::copy(input->shape + 1, input->shape + input->rank, shape + 1);
    tiercel_tensor* tensor = nullptr;
    TIERCEL_TRY(FromCError(
        tiercel_tensor_create_on_device(model, input->type, input->rank, shape, &tensor)));
    if (is_on_host_) platform::UseSmallPages(tiercel_tensor_data(tensor), BytesOf(tensor));
    tensors_[pool].reset(tensor);
    inputs_[pool++] = tensor;
  }
  page_count_ = count;
  return {};
}

Status PackedDecoder::AllocatePages(const tiercel_model* model, size_t count, bool may_shrink) {
  for (; may_shrink && count > 1; count /= 2) {
    const auto twice = static_cast<int64_t>(2 * count * page_bytes_);
    tiercel_tensor* trial = nullptr;
    const Status status =
        FromCError(tiercel_tensor_create_on_device(model, TIERCEL_UINT8, 1, &twice, &trial));
    tiercel_tensor_free(trial);
    if (status.code() != StatusCode::kOutOfMemory) break;
  }
  return MakePools(model, count).In("a KV cache of %zu tokens", count * page_size_);
}

Status PackedDecoder::Pack(std::span<const Chunk> chunks) {
  size_t rows = 0;
  size_t logit_rows = 0;
  size_t pages = 0;
  for (const Chunk& chunk : chunks) {
    rows += chunk.rows();
    logit_rows += chunk.logit_rows;
    pages = std::max(pages, CeilDiv(chunk.position + chunk.rows(), page_size_));
  }
  // Padded rows cost a CPU their full price, and a GPU almost nothing.
  const size_t steps = is_on_host_ ? 8 : 2;
  const size_t sequences = std::bit_ceil(chunks.size());
  const size_t width = std::max<size_t>(std::bit_ceil(pages), 16);
  rows = RoundSize(rows, steps);
  const size_t lengths[kIndexCount] = {rows,      rows,      sequences + 1,
                                       sequences, sequences, RoundSize(logit_rows, steps / 2)};

  // Each input starts on a boundary that spares the runtime a copy.
  size_t starts[kIndexCount + 1] = {};
  for (size_t i = 0; i < kIndexCount; ++i)
    starts[i + 1] = starts[i] + RoundUp(lengths[i] * (i == kPageTable ? width : 1), 16);
  indices_.clear();
  TIERCEL_TRY(indices_.Resize(starts[kIndexCount]));
  int32_t* data[kIndexCount];
  for (size_t i = 0; i < kIndexCount; ++i) {
    data[i] = indices_.data() + starts[i];
    const int64_t shape[] = {static_cast<int64_t>(lengths[i]), static_cast<int64_t>(width)};
    tiercel_tensor* tensor = nullptr;
    TIERCEL_TRY(FromCError(tiercel_tensor_wrap(data[i], TIERCEL_INT32, i == kPageTable ? 2 : 1,
                                               shape, nullptr, nullptr, &tensor)));
    tensors_[i].reset(tensor);
    inputs_[i] = tensor;
  }

  size_t row = 0;
  for (size_t i = 0; i < chunks.size(); ++i) {
    const Chunk& chunk = chunks[i];
    const size_t end = chunk.position + chunk.rows();
    std::ranges::copy(chunk.draft, std::ranges::copy(chunk.tokens, data[kIds] + row).out);
    for (size_t position = chunk.position; position < end; ++position)
      data[kPositions][row++] = position;
    for (size_t back = chunk.logit_rows; back > 0; --back) *data[kLogitRows]++ = row - back;
    data[kOffsets][i + 1] = row;
    data[kLengths][i] = end;
    std::ranges::copy(chunk.pages.first(CeilDiv(end, page_size_)), data[kPageTable] + i * width);
  }
  std::fill(data[kOffsets] + chunks.size(), data[kOffsets] + sequences + 1, row);
  logit_rows_ = lengths[kLogitRows];
  ++counts_.steps;
  counts_.chunks += chunks.size();
  counts_.rows += row;
  return {};
}

Result<const float*> PackedDecoder::Run(std::span<const Chunk> chunks,
                                        FunctionRef<bool()> is_abandoned) {
  TIERCEL_TRY(Pack(chunks));
  tiercel_session_set_cancel_poll(
      session_.get(),
      [](void* poll) -> int { return (*static_cast<FunctionRef<bool()>*>(poll))(); },
      &is_abandoned);
  tiercel_tensor* logits = logits_.get();
  TIERCEL_TRY(FromCError(tiercel_session_run(session_.get(), names_.data(), inputs_.data(),
                                             inputs_.size(), &kLogits, &logits, 1)));
  const int64_t* shape = tiercel_tensor_shape(logits);
  const bool is_matrix =
      tiercel_tensor_type(logits) == TIERCEL_FLOAT32 && tiercel_tensor_rank(logits) == 2;
  if (is_matrix && vocabulary_ == 0) vocabulary_ = shape[1];
  if (!is_matrix || vocabulary_ == 0 || static_cast<size_t>(shape[0]) != logit_rows_ ||
      static_cast<size_t>(shape[1]) != vocabulary_)
    return Error(StatusCode::kInvalidModel, "expected float32 logits of shape [rows, vocabulary]");
  return static_cast<const float*>(tiercel_tensor_data(logits));
}

}  // namespace tiercel::text
