#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "dnn/core/function_ref.h"
#include "dnn/core/vector.h"
#include "text/handles.h"

namespace tiercel::text {

// A text that has been tokenized. It has at least one token.
struct TokenRun {
  size_t index;  // Among the caller's texts.
  size_t start;  // In the lists of ids and types.
  size_t length;
};

// Runs an encoder on texts of different lengths: as packed rows if it was built from a folder's
// weights, and otherwise padded, with texts of like length together. For one thread at a time.
class BatchRunner {
 public:
  enum class Output : uint8_t { kTokenVectors, kLogits };
  // Receives a row for each of the text's tokens, or the one row of its logits.
  using Take = FunctionRef<void(const TokenRun& text, std::span<const float> rows)>;

  explicit BatchRunner(Allocator& allocator) : integers_(allocator) {}

  // `batch_tokens` is 0 for the device's default. It keeps the model alive.
  Status Open(const tiercel_model* model, Output output, int32_t pad_id, size_t batch_tokens);

  size_t width() const { return width_; }  // Of a row.
  size_t batch_tokens() const { return batch_tokens_; }
  bool is_packed() const { return inputs_[kOffsets] != nullptr; }

  // It reorders `texts`.
  Status Run(std::span<TokenRun> texts, const int32_t* ids, const int32_t* types, Take take);
  // In a forked child, if another thread was in Run. It leaks what that may have left half changed.
  void AbandonRun(Allocator& allocator) {
    new (&integers_) Vector<int64_t>(allocator);
    new (&result_) TensorHandle();
  }

 private:
  enum Role : uint8_t { kIds, kTypes, kPositions, kMask, kOffsets, kRoleCount };

  Status FindInputs(const tiercel_model* model);
  Status FindOutput(const tiercel_model* model);
  size_t CountNextBatch(std::span<const TokenRun> texts) const;
  Status RunBatch(std::span<const TokenRun> texts, const int32_t* ids, const int32_t* types,
                  Take take);

  Output output_ = Output::kTokenVectors;
  int32_t pad_id_ = 0;
  size_t batch_tokens_ = 0;
  size_t width_ = 0;
  const tiercel_value_info* inputs_[kRoleCount] = {};  // Null for those that the model lacks.
  const char* output_name_ = nullptr;
  SessionHandle session_;
  TensorHandle result_;
  Vector<int64_t> integers_;  // Holds the inputs, of either width.
};

}  // namespace tiercel::text
