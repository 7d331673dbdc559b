#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/gpu/walk.h"
#include "dnn/vulkan/runtime/device.h"
#include "dnn/vulkan/spirv/value.h"

namespace tiercel::vulkan {

class Shader;

inline const Limits& LimitsOf(const Problem& problem) {
  return problem.device<VulkanDevice>().limits();
}

// The type in which a shader holds an element: floats as float32, and narrow integers extended.
Type HeldAs(DType type);
// The longest run of up to `most` elements along the last dimension that one access can move.
int LongestRun(const TensorDesc& desc, size_t alignment, int most);
// To the nearest float16 or bfloat16, whatever the driver's own conversion does.
Value RoundTo(DType type, const Value& x);
// Between elements and the 32-bit words that hold them, the first in the low bits.
Pack Decode(DType type, const Pack& words, int count);
Pack Encode(Module& module, DType type, const Pack& values);

// A tensor in a buffer. Offsets count elements from element [0, ..., 0]. Where `count` elements
// are moved at once, it is a power of two, and they are adjacent and aligned as a whole.
class Tensor {
 public:
  Tensor() = default;
  Tensor(Shader& shader, int binding, DType type)
      : shader_(&shader), binding_(binding), type_(type) {}

  DType type() const { return type_; }
  Pack Fetch(const Value& offset, int count) const;  // As words.
  void Put(const Value& offset, const Pack& words, int count) const;
  Pack Load(const Value& offset, int count = 1) const {
    return Decode(type_, Fetch(offset, count), count);
  }
  void Store(const Value& offset, const Pack& values) const;
  // Keeps the bits if the two have one type, and else converts between float types.
  void CopyFrom(const Value& offset, const Tensor& source, const Value& from, int count) const;
  // Swaps a 32-bit element atomically.
  Value Exchange(const Value& offset, const Value& word) const;

 private:
  Shader* shader_ = nullptr;
  int binding_ = -1;  // Negative if it has no elements.
  DType type_ = DType::kUndefined;
};

// An array in a workgroup's shared memory, of cells that each hold 1, 2 or 4 words.
class Shared {
 public:
  Shared() = default;
  Shared(Shader& shader, int64_t cells, int width);

  int64_t cells() const { return cells_; }
  Id Pointer(const Value& cell) const;
  Pack Load(const Value& cell, Type type) const;
  void Store(const Value& cell, const Pack& values) const;
  // Leaves the cell's other words to other threads.
  void StoreWord(const Value& cell, const Value& word, const Value& value) const;

 private:
  void Put(Id pointer, const Pack& values) const;

  Shader* shader_ = nullptr;
  Id variable_ = 0;
  int64_t cells_ = 0;
  int width_ = 1;
};

// Which of a run's addresses a buffer is bound to.
struct Binding {
  enum class Source : uint8_t { kInput, kOutput, kWorkspace, kPacked, kFaults };

  Source source = Source::kInput;
  bool writes = false;
  int index = 0;
  int element_bytes = 1;
  int64_t before = 0;  // Bytes below the address, with negative strides.
  int64_t bytes = 0;
};

// One compute shader for a step, with what it takes to dispatch it.
class Shader : public Module {
 public:
  // The first push constants. Each binding's offset follows, and then the Numbers.
  enum PushWord : int { kFirstGroup, kStep, kFirstOffset };

  // `threads` is a power of two. Only a shader that `cooperates` may Fold.
  Shader(const Problem& problem, int threads, bool cooperates = false);

  const Problem& problem() const { return problem_; }
  const Limits& limits() const { return limits_; }
  int threads() const { return demands_.threads; }
  // 0 unless each run of that many threads is one subgroup.
  int subgroup_size() const { return subgroup_size_; }
  const Value& thread() const { return thread_; }
  const Value& group() const { return group_; }

  // Sets the grid. `work` estimates all its operations.
  void Launch(int64_t groups, int64_t work);
  // For a shader whose workgroups may be few and long. No submission can cut one short, so
  // MakeKernel declines if that is more than a core's share of a submission.
  void LimitGroupWork(int64_t work) { group_work_ = work; }
  // Launches a thread for each of `count` items, and gives `body` its number.
  void ForEach(int64_t count, int64_t work, FunctionRef<void(Value)> body);

  // A size or stride that can differ between shapes. It is a push constant while there is room, so
  // that one pipeline serves them all.
  Value Number(int64_t number);
  // `index` divided by such a size. GPUs have no instruction for that, so it multiplies.
  Value Quotient(const Value& index, int64_t size);
  Value Step() { return Pushed(kStep); }
  // The offset of the element of `desc` that has this number in row-major order.
  Value OffsetAt(TensorDesc desc, const Value& index);

  Tensor Input(int index);
  Tensor Output(int index = 0);
  // The constant that MakeKernel is given.
  Tensor Packed(DType type, int64_t elements);
  Tensor Workspace(DType type, int64_t elements, bool writes);
  // A FaultRecord, as words.
  Tensor Faults();

  // Waits for the workgroup, and makes its shared memory visible. All its threads must get here.
  void Barrier();
  // Likewise. Combines the 32-bit values of the threads whose numbers differ only in the bits from
  // `low` up to `high`, two powers of two. Each gets the same result if `combine` commutes.
  Pack Fold(Pack values, int low, int high, FunctionRef<Pack(const Pack&, const Pack&)> combine);

 private:
  friend class Tensor;
  friend class Shared;
  friend class ShaderKernel;

  Value BuiltIn(spv::BuiltIn which, int components);
  Value Pushed(int word);
  Value Word(uint32_t word);
  Tensor Bind(Binding binding, const TensorDesc& desc);
  // To one of a binding's units of 1 to 16 bytes.
  Id Pointer(int binding, int unit_bytes, const Value& unit);
  Id UnitType(int unit_bytes);

  const Problem& problem_;
  const Limits& limits_;
  Demands demands_;
  int subgroup_size_ = 0;
  int64_t groups_ = 0;
  int64_t work_ = 0;
  int64_t group_work_ = 0;
  size_t workspace_bytes_ = 0;
  Id push_block_ = 0;
  int first_number_;
  InlineVector<uint32_t, kMaxPushWords> push_;
  InlineVector<Binding, kMaxBindings> bindings_;
  Id views_[kMaxBindings][5] = {};  // By the logarithm of their units' size.
  Id blocks_[5] = {};
  Shared scratch_;
  Value thread_;
  Value group_;
};

// A kernel that dispatches one or two shaders in turn. It declines if one breaks a limit of the
// device; otherwise it calls `pack` for the address of Shader::Packed.
using PackWeights = FunctionRef<Result<const void*>()>;
Prepared MakeKernel(std::initializer_list<Shader*> shaders, const PackWeights* pack = nullptr);

}  // namespace tiercel::vulkan
