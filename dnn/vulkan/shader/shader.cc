#include "dnn/vulkan/shader/shader.h"

#include <algorithm>
#include <bit>

namespace tiercel::vulkan {

using enum Type;

Shader::Shader(const Problem& problem, int threads, bool cooperates)
    : Module(problem.pool().allocator()),
      problem_(problem),
      limits_(LimitsOf(problem)),
      demands_{.threads = threads},
      // There is a binding for each operand, and one for the workspace or the faults.
      first_number_(kFirstOffset + problem.input_count() + std::ssize(problem.outputs()) + 1),
      push_(first_number_, 0) {
  if (limits_.float_controls) {
    Require(spv::CapabilitySignedZeroInfNanPreserve, "SPV_KHR_float_controls");
  }
  const Id words = DeclareDistinct(spv::OpTypeArray, {TypeOf(kInt), Constant(limits_.push_words)});
  Decorate(words, spv::DecorationArrayStride, {4});
  const Id block = DeclareDistinct(spv::OpTypeStruct, {words});
  Decorate(block, spv::DecorationBlock);
  DecorateMember(block, 0, spv::DecorationOffset, {0});
  push_block_ = NewVariable(spv::StorageClassPushConstant, block);

  group_ = BuiltIn(spv::BuiltInWorkgroupId, 3) + Pushed(kFirstGroup);
  if (cooperates && limits_.subgroup_size != 0 && threads % limits_.subgroup_size == 0) {
    subgroup_size_ = limits_.subgroup_size;
    Require(spv::CapabilityGroupNonUniform);
    const Value subgroup = BuiltIn(spv::BuiltInSubgroupId, 1);
    thread_ = subgroup * subgroup_size_ + BuiltIn(spv::BuiltInSubgroupLocalInvocationId, 1);
  } else {
    thread_ = BuiltIn(spv::BuiltInLocalInvocationIndex, 1);
  }
}

Value Shader::BuiltIn(spv::BuiltIn which, int components) {
  const Id type = TypeOf(kInt, components);
  const Id variable = NewVariable(spv::StorageClassInput, type);
  Decorate(variable, spv::DecorationBuiltIn, {which});
  return Split(*this, Emit(spv::OpLoad, type, {variable}), kInt, components)[0];
}

Value Shader::Pushed(int word) {
  const Id pointer =
      Emit(spv::OpAccessChain, PointerTo(spv::StorageClassPushConstant, TypeOf(kInt)),
           {push_block_, Constant(0), Constant(word)});
  return {*this, kInt, Emit(spv::OpLoad, TypeOf(kInt), {pointer})};
}

Value Shader::Number(int64_t number) {
  demands_.largest_index = std::max(demands_.largest_index, std::abs(number));
  return number == 0 || number == 1 ? number : Word(static_cast<uint32_t>(number));
}

Value Shader::Word(uint32_t word) {
  const int slot = std::find(push_.begin() + first_number_, push_.end(), word) - push_.begin();
  if (slot == limits_.push_words) return static_cast<int32_t>(word);
  if (slot == push_.size()) push_.push_back(word);
  return Pushed(slot);
}

// The reciprocal is rounded down, so the estimate is right or one too small.
Value Shader::Quotient(const Value& index, int64_t size) {
  const Value divisor = Number(size);
  if (divisor.is_literal() || index.Is(0)) return index / divisor;
  const Value reciprocal = Word(static_cast<uint32_t>((int64_t{1} << 32) / size));
  const Value estimate = WideProduct(index.In(*this, kInt), reciprocal)[1];
  return estimate + Select(Below(index - estimate * divisor, divisor), 0, 1);
}

void Shader::Launch(int64_t groups, int64_t work) {
  groups_ = groups;
  work_ = work;
  demands_.largest_index = std::max(demands_.largest_index, groups);
}

void Shader::ForEach(int64_t count, int64_t work, FunctionRef<void(Value)> body) {
  Launch(CeilDiv(count, threads()), work);
  const Value index = group_ * threads() + thread_;
  If(index < Number(count), [&] { body(index); });
}

Value Shader::OffsetAt(TensorDesc desc, const Value& index) {
  if (desc.elements() <= 1) return 0;
  CoalesceDims({&desc, 1});
  Value offset = 0;
  Value rest = index;
  for (int axis = desc.rank() - 1; axis > 0; --axis) {
    const Value size = Number(desc.shape[axis]);
    const Value outer = Quotient(rest, desc.shape[axis]);
    offset = offset + (rest - outer * size) * Number(desc.strides[axis]);
    rest = outer;
  }
  return offset + rest * Number(desc.strides[0]);
}

Tensor Shader::Bind(Binding binding, const TensorDesc& desc) {
  if (desc.elements() == 0) return {*this, -1, desc.type};
  for (int i = 0; i < bindings_.size(); ++i) {
    if (bindings_[i].source == binding.source && bindings_[i].index == binding.index) {
      return {*this, i, desc.type};
    }
  }
  binding.element_bytes = static_cast<int>(SizeOf(desc.type));
  binding.bytes = binding.element_bytes;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    const int64_t reach = (desc.shape[axis] - 1) * desc.strides[axis] * binding.element_bytes;
    binding.before += std::max<int64_t>(-reach, 0);
    binding.bytes += std::abs(reach);
  }
  bindings_.push_back(binding);
  demands_.bindings = bindings_.size();
  // A binding starts and ends on a boundary.
  demands_.largest_buffer =
      std::max(demands_.largest_buffer, RoundUp(binding.bytes, 16) + limits_.offset_alignment);
  demands_.largest_index = std::max(demands_.largest_index, gpu::Reach(desc));
  return {*this, bindings_.size() - 1, desc.type};
}

Tensor Shader::Input(int index) {
  return Bind({Binding::Source::kInput, false, index}, problem_.input(index));
}

Tensor Shader::Output(int index) {
  return Bind({Binding::Source::kOutput, true, index}, problem_.output(index));
}

Tensor Shader::Packed(DType type, int64_t elements) {
  return Bind({Binding::Source::kPacked}, TensorDesc::Dense(type, {elements}));
}

Tensor Shader::Workspace(DType type, int64_t elements, bool writes) {
  workspace_bytes_ = elements * SizeOf(type);
  return Bind({Binding::Source::kWorkspace, writes}, TensorDesc::Dense(type, {elements}));
}

Tensor Shader::Faults() {
  return Bind({Binding::Source::kFaults, true}, TensorDesc::Dense(DType::kUint32, {6}));
}

Id Shader::UnitType(int unit_bytes) {
  if (unit_bytes >= 4) return TypeOf(kInt, unit_bytes / 4);
  unit_bytes == 2 ? Require(spv::CapabilityStorageBuffer16BitAccess)
                  : Require(spv::CapabilityStorageBuffer8BitAccess, "SPV_KHR_8bit_storage");
  return Declare(spv::OpTypeInt, 0, {8u * unit_bytes, 0});
}

Id Shader::Pointer(int binding, int unit_bytes, const Value& unit) {
  const int size = std::countr_zero(static_cast<unsigned>(unit_bytes));
  const Id type = UnitType(unit_bytes);
  if (blocks_[size] == 0) {
    const Id array = DeclareDistinct(spv::OpTypeRuntimeArray, {type});
    Decorate(array, spv::DecorationArrayStride, {static_cast<uint32_t>(unit_bytes)});
    blocks_[size] = DeclareDistinct(spv::OpTypeStruct, {array});
    Decorate(blocks_[size], spv::DecorationBlock);
    DecorateMember(blocks_[size], 0, spv::DecorationOffset, {0});
  }
  Id& view = views_[binding][size];
  if (view == 0) {
    view = NewVariable(spv::StorageClassStorageBuffer, blocks_[size]);
    Decorate(view, spv::DecorationDescriptorSet, {0});
    Decorate(view, spv::DecorationBinding, {static_cast<uint32_t>(binding)});
    if (!bindings_[binding].writes) Decorate(view, spv::DecorationNonWritable);
  }
  return Emit(spv::OpAccessChain, PointerTo(spv::StorageClassStorageBuffer, type),
              {view, Constant(0), unit.id(*this)});
}

void Shader::Barrier() {
  constexpr uint32_t kSemantics =
      uint32_t{spv::MemorySemanticsAcquireReleaseMask} | spv::MemorySemanticsWorkgroupMemoryMask;
  const Id workgroup = Constant(spv::ScopeWorkgroup);
  Do(spv::OpControlBarrier, {workgroup, workgroup, Constant(kSemantics)});
}

Pack Shader::Fold(Pack values, int low, int high,
                  FunctionRef<Pack(const Pack&, const Pack&)> combine) {
  for (; low < std::min(high, subgroup_size_); low *= 2) {
    Require(spv::CapabilityGroupNonUniformShuffle);
    Pack others;
    for (const Value& value : values) {
      others.push_back({*this, value.type(),
                        Emit(spv::OpGroupNonUniformShuffleXor, TypeOf(value.type()),
                             {Constant(spv::ScopeSubgroup), value.id(*this), Constant(low)})});
    }
    values = combine(values, others);
  }
  while (low < high) {
    if (scratch_.cells() < values.size() * threads()) {
      scratch_ = Shared(*this, values.size() * threads(), 1);
    }
    const int radix = std::min(high / low, 8);
    for (int i = 0; i < values.size(); ++i) scratch_.Store(thread_ + i * threads(), {values[i]});
    Barrier();
    const Value first = thread_ & ~((radix - 1) * low);
    for (int member = 0; member < radix; ++member) {
      Pack others;
      for (int i = 0; i < values.size(); ++i) {
        others.push_back(
            scratch_.Load(first + (i * threads() + member * low), values[i].type())[0]);
      }
      values = member == 0 ? others : combine(values, others);
    }
    Barrier();
    low *= radix;
  }
  return values;
}

Shared::Shared(Shader& shader, int64_t cells, int width)
    : shader_(&shader), cells_(cells), width_(width) {
  const Id length = shader.Constant(std::max<int64_t>(cells, 1));
  variable_ =
      shader.NewVariable(spv::StorageClassWorkgroup,
                         shader.Declare(spv::OpTypeArray, 0, {shader.TypeOf(kInt, width), length}));
  shader.demands_.shared_bytes += RoundUp(4 * cells * width, 16);
}

Id Shared::Pointer(const Value& cell) const {
  return shader_->Emit(
      spv::OpAccessChain,
      shader_->PointerTo(spv::StorageClassWorkgroup, shader_->TypeOf(kInt, width_)),
      {variable_, cell.id(*shader_)});
}

// Under Vulkan's own memory model, an access says that other threads take part.
Pack Shared::Load(const Value& cell, Type type) const {
  constexpr uint32_t kVisible =
      uint32_t{spv::MemoryAccessMakePointerVisibleMask} | spv::MemoryAccessNonPrivatePointerMask;
  const Id of = shader_->TypeOf(kInt, width_);
  const Id loaded =
      shader_->Requires(spv::CapabilityVulkanMemoryModel)
          ? shader_->Emit(spv::OpLoad, of,
                          {Pointer(cell), kVisible, shader_->Constant(spv::ScopeWorkgroup)})
          : shader_->Emit(spv::OpLoad, of, {Pointer(cell)});
  Pack values = Split(*shader_, loaded, kInt, width_);
  for (Value& value : values) value = BitCast(value, type);
  return values;
}

void Shared::Store(const Value& cell, const Pack& values) const { Put(Pointer(cell), values); }

void Shared::StoreWord(const Value& cell, const Value& word, const Value& value) const {
  const Id type = shader_->PointerTo(spv::StorageClassWorkgroup, shader_->TypeOf(kInt));
  Put(shader_->Emit(spv::OpAccessChain, type, {variable_, cell.id(*shader_), word.id(*shader_)}),
      {value});
}

void Shared::Put(Id pointer, const Pack& values) const {
  constexpr uint32_t kAvailable =
      uint32_t{spv::MemoryAccessMakePointerAvailableMask} | spv::MemoryAccessNonPrivatePointerMask;
  Pack words = values;
  for (Value& word : words) word = BitCast(word.In(*shader_, word.type()), kInt);
  const Id joined = Join(*shader_, words);
  if (shader_->Requires(spv::CapabilityVulkanMemoryModel)) {
    shader_->Do(spv::OpStore,
                {pointer, joined, kAvailable, shader_->Constant(spv::ScopeWorkgroup)});
  } else {
    shader_->Do(spv::OpStore, {pointer, joined});
  }
}

}  // namespace tiercel::vulkan
