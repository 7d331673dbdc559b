// Runs a packed decoder, as docs/huggingface.md defines one, and owns its pools of pages.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "dnn/core/vector.h"
#include "text/generation/decoder.h"
#include "text/generation/device_chooser.h"
#include "text/handles.h"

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

  size_t MostTurns() const override { return most_turns_; }
  Status Run(std::span<const Chunk> chunks, size_t turns,
             FunctionRef<bool()> is_abandoned) override;
  Summary SummaryOf(size_t row, size_t turn) const override;
  Result<std::span<const float>> LogitsOf(size_t row) override;
  // In a forked child, if another thread may have been in Run. It neither allocates nor frees.
  void AbandonStep() {
    new (&indices_) Vector<int32_t>(memory_);
    new (&kinds_) Vector<SummaryKind>(memory_);
  }

 private:
  // The parts of one turn's indices. The last two are the chooser's, and hold floats.
  enum Part : uint8_t {
    kIds,
    kPositions,
    kOffsets,
    kLengths,
    kPageTable,
    kLogitRows,
    kScales,
    kDraws,
    kPartCount
  };
  static constexpr size_t kIndexCount = kScales;

  struct Layout {
    size_t turn_size() const { return starts[kPartCount]; }
    // From one turn's summaries to the next, which stay aligned.
    size_t summary_rows() const { return RoundUp<size_t>(lengths[kLogitRows], 4); }

    size_t lengths[kPartCount];
    size_t width;  // Of the page table.
    size_t starts[kPartCount + 1];
  };

  Status OpenSession(const tiercel_model* model);
  Status MakePools(const tiercel_model* model, size_t count);
  Status PlanStep(std::span<const Chunk> chunks, size_t turns);
  void Pack(std::span<const Chunk> chunks, size_t turn);
  // `ids` and the other indices lie on `device`.
  Status Enqueue(int32_t* indices, int32_t* ids, const char* device, tiercel_tensor* logits);
  Status EnqueueTurns(size_t turns);

  Allocator& memory_;
  SessionHandle session_;
  Owned<DeviceChooser> chooser_;  // Null on the CPU, and for a file that has none.
  Vector<const char*> names_;     // The indices, and then the pools.
  Vector<TensorHandle> tensors_;
  Vector<const tiercel_tensor*> inputs_;
  TensorHandle host_logits_;
  TensorHandle device_logits_;
  size_t most_turns_ = 1;

  // The step in hand.
  Layout layout_ = {};
  Vector<int32_t> indices_;    // Of each turn.
  Vector<SummaryKind> kinds_;  // Of each row of logits, if they stay on the device.
  SummaryKind kind_;           // Of all together.
  bool keeps_logits_ = false;  // On the device.

  bool is_on_host_ = true;
  size_t vocabulary_ = 0;
  size_t context_length_ = 0;
  size_t page_size_ = 0;
  size_t page_bytes_ = 0;
  size_t page_count_ = 0;
  Counts counts_;
};

}  // namespace tiercel::text
