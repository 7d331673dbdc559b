#include "text/encoder/batch_runner.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "lite/c_error.h"

namespace tiercel::text {
namespace {

// A CPU is busy with far fewer rows than a GPU, and more would only leave its caches.
constexpr size_t kCpuBatchTokens = 2048;
constexpr size_t kGpuBatchTokens = 32768;

// Each shape needs a plan. This leaves 16 sizes between one power of two and the next.
size_t RoundedSize(size_t size) {
  return RoundUp(size, std::max<size_t>(std::bit_floor(size) / 16, 1));
}

// One input, over memory that holds int64 but is used as the model's type.
struct IntegerInput {
  void Set(size_t index, int64_t value) const {
    if (data == nullptr) return;
    const auto narrow = static_cast<int32_t>(value);
    if (is_wide) {
      data[index] = value;
    } else {
      std::memcpy(reinterpret_cast<char*>(data) + index * sizeof(narrow), &narrow, sizeof(narrow));
    }
  }

  int64_t* data = nullptr;  // Null if the model has no such input.
  bool is_wide = false;
  TensorHandle tensor;
};

}  // namespace

Status BatchRunner::Open(const tiercel_model* model, Output output, int32_t pad_id,
                         size_t batch_tokens) {
  const bool is_cpu = std::string_view(tiercel_model_device(model)) == "cpu";
  output_ = output;
  pad_id_ = pad_id;
  batch_tokens_ = batch_tokens != 0 ? batch_tokens : is_cpu ? kCpuBatchTokens : kGpuBatchTokens;
  TIERCEL_TRY(FindInputs(model));
  TIERCEL_TRY(FindOutput(model));
  if (!is_cpu) {
    TIERCEL_ASSIGN(result_, NewVector(tiercel_tensor_create_pinned, model, TIERCEL_FLOAT32, 0));
  }
  tiercel_session* session = nullptr;
  TIERCEL_TRY(FromCError(tiercel_session_create(model, nullptr, &session)));
  session_.reset(session);
  return {};
}

Status BatchRunner::FindInputs(const tiercel_model* model) {
  // Not "position_ids": where an export takes them, each family counts in its own way.
  constexpr std::string_view kNames[kRoleCount] = {"input_ids", "token_type_ids", "positions",
                                                   "attention_mask", "query_offsets"};
  for (size_t i = 0; i < tiercel_model_input_count(model); ++i) {
    const tiercel_value_info* input = tiercel_model_input(model, i);
    const auto* name = std::ranges::find(kNames, input->name);
    const bool is_integer = input->type == TIERCEL_INT32 || input->type == TIERCEL_INT64;
    if (name != std::end(kNames) && is_integer) {
      inputs_[name - kNames] = input;
    } else if (input->may_be_left_out == 0) {
      return Error(StatusCode::kUnsupported, "expected a text encoder, found the %s input '%s'",
                   tiercel_dtype_name(input->type), input->name);
    }
  }
  if (inputs_[kIds] == nullptr || is_packed() == (inputs_[kMask] != nullptr)) {
    return Error(StatusCode::kUnsupported,
                 "expected a text encoder, with the inputs 'input_ids' and 'attention_mask'");
  }
  return {};
}

Status BatchRunner::FindOutput(const tiercel_model* model) {
  const bool wants_logits = output_ == Output::kLogits;
  const int32_t rank = wants_logits || is_packed() ? 2 : 3;
  for (size_t i = 0; i < tiercel_model_output_count(model); ++i) {
    const tiercel_value_info* output = tiercel_model_output(model, i);
    const std::string_view name = output->name;
    const bool is_wanted =
        wants_logits ? name == "logits" : name == "last_hidden_state" || name == "token_embeddings";
    if (is_wanted && output->type == TIERCEL_FLOAT32 && output->rank == rank &&
        output->shape[rank - 1] > 0) {
      output_name_ = output->name;
      width_ = static_cast<size_t>(output->shape[rank - 1]);
      return {};
    }
  }
  return Error(StatusCode::kUnsupported,
               "expected a float32 output '%s', of rank %d and known width",
               wants_logits ? "logits" : "last_hidden_state", rank);
}

Status BatchRunner::Run(std::span<TokenRun> texts, const int32_t* ids, const int32_t* types,
                        Take take) {
  if (!is_packed()) {
    std::ranges::sort(texts, [](const TokenRun& a, const TokenRun& b) {
      return std::pair(b.length, a.index) < std::pair(a.length, b.index);
    });
  }
  while (!texts.empty()) {
    const size_t count = CountNextBatch(texts);
    TIERCEL_TRY(RunBatch(texts.first(count), ids, types, take));
    texts = texts.subspan(count);
  }
  return {};
}

size_t BatchRunner::CountNextBatch(std::span<const TokenRun> texts) const {
  size_t rows = texts[0].length;
  size_t padding = 0;
  size_t count = 1;
  for (; count < texts.size(); ++count) {
    const size_t taken = is_packed() ? texts[count].length : texts[0].length;
    rows += taken;
    padding += taken - texts[count].length;
    // More padding than this costs more than another run does.
    if (rows > batch_tokens_ || padding > batch_tokens_ / 16) break;
  }
  return count;
}

Status BatchRunner::RunBatch(std::span<const TokenRun> texts, const int32_t* ids,
                             const int32_t* types, Take take) {
  const size_t longest = texts[0].length;  // If they are padded.
  size_t rows = 0;
  for (const TokenRun& text : texts) rows += is_packed() ? text.length : longest;
  if (is_packed()) rows = std::max(rows, std::min(RoundedSize(rows), batch_tokens_));
  const size_t sequences = is_packed() ? std::bit_ceil(texts.size()) : texts.size();

  const size_t room = std::max(rows, sequences + 1);
  integers_.clear();
  TIERCEL_TRY(integers_.Resize(kRoleCount * room));
  IntegerInput inputs[kRoleCount];
  const char* names[kRoleCount] = {};
  const tiercel_tensor* tensors[kRoleCount] = {};
  size_t input_count = 0;
  for (size_t role = 0; role < kRoleCount; ++role) {
    const tiercel_value_info* info = inputs_[role];
    if (info == nullptr) continue;
    const size_t first = role == kOffsets ? sequences + 1 : is_packed() ? rows : sequences;
    const int64_t shape[] = {static_cast<int64_t>(first), static_cast<int64_t>(longest)};
    int64_t* data = integers_.data() + role * room;
    tiercel_tensor* tensor = nullptr;
    TIERCEL_TRY(FromCError(tiercel_tensor_wrap(data, info->type, is_packed() ? 1 : 2, shape,
                                               nullptr, "cpu", &tensor)));
    inputs[role].data = data;
    inputs[role].is_wide = info->type == TIERCEL_INT64;
    inputs[role].tensor.reset(tensor);
    names[input_count] = info->name;
    tensors[input_count++] = tensor;
  }

  for (size_t row = 0; row < rows; ++row) inputs[kIds].Set(row, pad_id_);
  size_t row = 0;
  for (size_t i = 0; i < sequences; ++i) {
    const size_t length = i < texts.size() ? texts[i].length : 0;
    for (size_t token = 0; token < length; ++token) {
      inputs[kIds].Set(row + token, ids[texts[i].start + token]);
      inputs[kTypes].Set(row + token, types[texts[i].start + token]);
      inputs[kPositions].Set(row + token, static_cast<int64_t>(token));
      inputs[kMask].Set(row + token, 1);
    }
    row += is_packed() ? length : longest;
    inputs[kOffsets].Set(i + 1, static_cast<int64_t>(row));
  }

  tiercel_tensor* result = result_.get();
  TIERCEL_TRY(FromCError(
      tiercel_session_run(session_.get(), names, tensors, input_count, &output_name_, &result, 1)));
  if (!result_) result_.reset(result);
  const bool is_per_token = output_ == Output::kTokenVectors;
  const size_t expected = (is_per_token ? rows : sequences) * width_;
  if (tiercel_tensor_element_count(result) != expected) {
    return Error(StatusCode::kUnsupported, "expected %zu numbers in the output '%s', found %zu",
                 expected, output_name_, tiercel_tensor_element_count(result));
  }
  const auto* values = static_cast<const float*>(tiercel_tensor_data(result));
  for (const TokenRun& text : texts) {
    take(text, {values, (is_per_token ? text.length : 1) * width_});
    values += (!is_per_token ? 1 : is_packed() ? text.length : longest) * width_;
  }
  return {};
}

}  // namespace tiercel::text
