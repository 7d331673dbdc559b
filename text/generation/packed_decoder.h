// Runs a packed decoder, as docs/huggingface.md defines one, and owns its pools of pages.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "dnn/core/vector.h"
#include "text/generation/decoder.h"
#include "tiercel/tiercel.h"

namespace tiercel::text {

class PackedDecoder final : public Decoder {
 public:
  // Of the runs for requests. Any thread may read them.
  struct Counts {
    std::atomic<uint64_t> steps = 0;
    std::atomic<uint64_t> chunks = 0;
    std::atomic<uint64_t> rows = 0;
  };

  explicit PackedDecoder(Allocator& memory);

  // Also runs one token, which loads the weights and finds what would fail every request.
  Status Open(const tiercel_model* model);
  // Makes the pools, once. With `may_shrink`, they take at most half of the memory that is left.
  Status AllocatePages(const tiercel_model* model, size_t count, bool may_shrink);

  bool is_on_host() const { return is_on_host_; }
  size_t vocabulary() const { return vocabulary_; }
  size_t context_length() const { return context_length_; }
  size_t page_size() const { return page_size_; }
  size_t page_bytes() const { return page_bytes_; }  // In all pools together.
  size_t page_count() const { return page_count_; }
  const Counts& counts() const { return counts_; }

  Result<const float*> Run(std::span<const Chunk> chunks,
                           FunctionRef<bool()> is_abandoned) override;
  // In a forked child, if another thread may have been in Run. It neither allocates nor frees.
  void AbandonStep(Allocator& memory) { new (&indices_) Vector<int32_t>(memory); }

 private:
  template <auto kFree>
  struct Freed {
    void operator()(auto* object) const { kFree(object); }
  };
  using Tensor = std::unique_ptr<tiercel_tensor, Freed<tiercel_tensor_free>>;

  Status MakePools(const tiercel_model* model, size_t count);
  Status Pack(std::span<const Chunk> chunks);

  std::unique_ptr<tiercel_session, Freed<tiercel_session_free>> session_;
  Vector<const char*> names_;  // The indices, and then the pools.
  Vector<Tensor> tensors_;
  Vector<const tiercel_tensor*> inputs_;
  Vector<int32_t> indices_;
  Tensor logits_;
  size_t logit_rows_ = 0;  // With the padding.
  bool is_on_host_ = true;
  size_t vocabulary_ = 0;
  size_t context_length_ = 0;
  size_t page_size_ = 0;
  size_t page_bytes_ = 0;
  size_t page_count_ = 0;
  Counts counts_;
};

}  // namespace tiercel::text
