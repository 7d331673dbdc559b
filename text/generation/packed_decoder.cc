#include "text/generation/packed_decoder.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "dnn/core/tensor_desc.h"
#include "dnn/platform/clock.h"
#include "dnn/platform/small_pages.h"
#include "lite/c_error.h"

namespace tiercel::text {
namespace {

constexpr const char* kIndexNames[] = {"input_ids", "positions",  "query_offsets",
                                       "lengths",   "page_table", "logit_rows"};
constexpr const char* kLogits = "logits";

// Each set of sizes needs a plan, and a busy server meets about this many.
constexpr int32_t kPlans = 128;
// A step's turns should take no longer than this, since new requests and readers wait for them all.
constexpr double kTurnsSeconds = 0.006;
// Each has addresses of its own, and a plan keeps graphs for eight sets of them.
constexpr size_t kMaxTurns = 7;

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
    : memory_(memory),
      names_(memory),
      tensors_(memory),
      inputs_(memory),
      indices_(memory),
      kinds_(memory) {}

Status PackedDecoder::OpenSession(const tiercel_model* model) {
  tiercel_session_options options = {};
  options.struct_size = sizeof(options);
  options.plan_cache_size = kPlans;
  if (std::string_view(tiercel_model_device(model)).starts_with("cuda")) {
    // cudaStreamPerThread. It puts the work of both Sessions in one queue.
    options.cuda_stream = reinterpret_cast<void*>(2);
    Result<Owned<DeviceChooser>> opened = DeviceChooser::Open(model, options, memory_);
    if (!opened.ok()) return std::move(opened).status().In("%s", chooser::kAttachment);
    chooser_ = std::move(*opened);
  }
  tiercel_session* session = nullptr;
  TIERCEL_TRY(FromCError(tiercel_session_create(model, &options, &session)));
  session_.reset(session);
  TIERCEL_ASSIGN(host_logits_, NewVector(tiercel_tensor_create_pinned, model, TIERCEL_FLOAT32, 0));
  if (chooser_) {
    TIERCEL_ASSIGN(device_logits_,
                   NewVector(tiercel_tensor_create_on_device, model, TIERCEL_FLOAT32, 0));
  }
  return {};
}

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

  TIERCEL_TRY(OpenSession(model));
  TIERCEL_TRY(MakePools(model, 1));
  for (size_t i = kIndexCount; i < inputs_.size(); ++i) page_bytes_ += BytesOf(inputs_[i]);
  const int32_t zero = 0;
  const Chunk first = {{&zero, 1}, {}, 0, {&zero, 1}, 1};
  TIERCEL_TRY(Run({&first, 1}, 1, [] { return false; }));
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

Status PackedDecoder::PlanStep(std::span<const Chunk> chunks, size_t turns) {
  size_t rows = 0;
  size_t logit_rows = 0;
  size_t pages = 0;
  kinds_.clear();
  kind_ = {};
  for (const Chunk& chunk : chunks) {
    rows += chunk.rows();
    logit_rows += chunk.logit_rows;
    pages = std::max(pages, CeilDiv(chunk.position + chunk.rows() + turns - 1, page_size_));
    for (size_t i = 0; chooser_ && i < chunk.logit_rows; ++i) {
      TIERCEL_TRY(kinds_.Append(chunk.sampling != nullptr
                                    ? SummaryKind::For(*chunk.sampling, vocabulary_)
                                    : SummaryKind()));
      kind_ = kind_ | kinds_.back();
    }
  }
  keeps_logits_ = chooser_ && (!kind_.empty() || logit_rows == 0);
  counts_.steps += turns;
  counts_.chunks += turns * chunks.size();
  counts_.rows += turns * rows;

  // Padded rows cost a CPU their full price, and a GPU almost nothing while they are few.
  const size_t steps = is_on_host_ || rows > 256 ? 8 : 2;
  const size_t sequences = std::bit_ceil(chunks.size());
  rows = RoundSize(rows, steps);
  logit_rows = RoundSize(logit_rows, is_on_host_ || logit_rows > 64 ? 4 : 1);
  layout_ = {{rows, rows, sequences + 1, sequences, sequences, logit_rows, logit_rows, logit_rows},
             std::max<size_t>(std::bit_ceil(pages), 16),
             {}};
  // Each input starts on a boundary that spares the runtime a copy.
  for (size_t i = 0; i < kPartCount; ++i) {
    const size_t size = layout_.lengths[i] * (i == kPageTable ? layout_.width : 1);
    layout_.starts[i + 1] = layout_.starts[i] + RoundUp(size, 16);
  }
  indices_.clear();
  return indices_.Resize(turns * layout_.turn_size());
}

void PackedDecoder::Pack(std::span<const Chunk> chunks, size_t turn) {
  int32_t* data[kPartCount];
  for (size_t i = 0; i < kPartCount; ++i)
    data[i] = indices_.data() + turn * layout_.turn_size() + layout_.starts[i];
  size_t row = 0;
  for (size_t i = 0; i < chunks.size(); ++i) {
    const Chunk& chunk = chunks[i];
    const size_t end = chunk.position + turn + chunk.rows();
    std::ranges::copy(chunk.draft, std::ranges::copy(chunk.tokens, data[kIds] + row).out);
    for (size_t position = chunk.position + turn; position < end; ++position)
      data[kPositions][row++] = position;
    for (size_t k = 0; k < chunk.logit_rows; ++k) {
      *data[kLogitRows]++ = row - chunk.logit_rows + k;
      const Sampling& sampling = chunk.sampling != nullptr ? *chunk.sampling : Sampling();
      const auto draw = static_cast<float>(DrawOf(sampling.seed, chunk.reply_size + turn + k));
      *data[kScales]++ = std::bit_cast<int32_t>(ScaleOf(sampling.temperature));
      *data[kDraws]++ = std::bit_cast<int32_t>(std::min(draw, 1 - 0x1p-24F));
    }
    data[kOffsets][i + 1] = row;
    data[kLengths][i] = end;
    std::ranges::copy(chunk.pages.first(CeilDiv(end, page_size_)),
                      data[kPageTable] + i * layout_.width);
  }
  std::fill(data[kOffsets] + chunks.size(), data[kOffsets] + layout_.lengths[kOffsets], row);
}

Status PackedDecoder::Enqueue(int32_t* indices, int32_t* ids, const char* device,
                              tiercel_tensor* logits) {
  for (size_t i = 0; i < kIndexCount; ++i) {
    int32_t* data = i == kIds ? ids : indices + layout_.starts[i];
    const size_t length = layout_.lengths[i];
    TIERCEL_ASSIGN(tensors_[i], i == kPageTable
                                    ? Wrap(data, TIERCEL_INT32, {length, layout_.width}, device)
                                    : Wrap(data, TIERCEL_INT32, {length}, device));
    inputs_[i] = tensors_[i].get();
  }
  TIERCEL_TRY(FromCError(tiercel_session_enqueue(session_.get(), names_.data(), inputs_.data(),
                                                 inputs_.size(), &kLogits, &logits, 1)));
  const int64_t* shape = tiercel_tensor_shape(logits);
  const bool is_matrix =
      tiercel_tensor_type(logits) == TIERCEL_FLOAT32 && tiercel_tensor_rank(logits) == 2;
  if (is_matrix && vocabulary_ == 0) vocabulary_ = shape[1];
  if (!is_matrix || vocabulary_ == 0 ||
      static_cast<size_t>(shape[0]) != layout_.lengths[kLogitRows] ||
      static_cast<size_t>(shape[1]) != vocabulary_)
    return Error(StatusCode::kInvalidModel, "expected float32 logits of shape [rows, vocabulary]");
  return {};
}

Status PackedDecoder::EnqueueTurns(size_t turns) {
  if (!keeps_logits_) return Enqueue(indices_.data(), indices_.data(), "cpu", host_logits_.get());
  const size_t rows = layout_.summary_rows();
  TIERCEL_ASSIGN(int32_t* indices,
                 chooser_->Begin({indices_.data(), indices_.size()}, turns * rows));
  for (size_t turn = 0; turn < turns; ++turn, indices += layout_.turn_size()) {
    int32_t* ids = turn == 0 ? indices : chooser_->ChosenTokens(kind_, (turn - 1) * rows);
    TIERCEL_TRY(Enqueue(indices, ids, chooser_->device(), device_logits_.get()));
    TIERCEL_TRY(chooser_->Summarize(device_logits_.get(), indices + layout_.starts[kScales],
                                    indices + layout_.starts[kDraws], kind_, turn * rows));
  }
  return {};
}

Status PackedDecoder::Run(std::span<const Chunk> chunks, size_t turns,
                          FunctionRef<bool()> is_abandoned) {
  const double start = platform::Seconds();
  TIERCEL_TRY(PlanStep(chunks, turns));
  for (size_t turn = 0; turn < turns; ++turn) Pack(chunks, turn);
  tiercel_session_set_cancel_poll(
      session_.get(),
      [](void* poll) -> int { return (*static_cast<FunctionRef<bool()>*>(poll))(); },
      &is_abandoned);
  // Nothing may be left in the queue, whatever fails.
  Status outcomes[] = {EnqueueTurns(turns), FromCError(tiercel_session_wait(session_.get())),
                       keeps_logits_ ? chooser_->Wait() : Status()};
  for (Status& outcome : outcomes) TIERCEL_TRY(std::move(outcome));
  // A step with a prompt says nothing about the time of a turn.
  const double affordable = kTurnsSeconds * turns / (platform::Seconds() - start);
  const bool has_decoded = keeps_logits_ && chunks.back().rows() == 1;
  most_turns_ = has_decoded ? static_cast<size_t>(std::clamp<double>(affordable, 1, kMaxTurns)) : 1;
  return {};
}

Summary PackedDecoder::SummaryOf(size_t row, size_t turn) const {
  if (!keeps_logits_) return {};
  return chooser_->SummaryOf(kinds_[row], turn * layout_.summary_rows() + row);
}

Result<std::span<const float>> PackedDecoder::LogitsOf(size_t row) {
  if (!keeps_logits_) {
    const auto* rows = static_cast<const float*>(tiercel_tensor_data(host_logits_.get()));
    return std::span(rows + row * vocabulary_, vocabulary_);
  }
  TIERCEL_ASSIGN(const float* fetched, chooser_->Fetch(device_logits_.get(), row));
  return std::span(fetched, vocabulary_);
}

}  // namespace tiercel::text
