#include "dnn/vulkan/spirv/module.h"

#include <algorithm>
#include <cstring>

namespace tiercel::vulkan {
namespace {

constexpr uint32_t kVersion = 0x00010300;  // What Vulkan 1.1 takes.

}  // namespace

Module::Module(Allocator& host)
    : host_(host),
      library_(NewId()),
      declared_(host),
      decorations_(host),
      globals_(host),
      locals_(host),
      code_(host) {
  Require(spv::CapabilityShader);
}

void Module::Write(Vector<uint32_t>& section, spv::Op op, Words first,
                   std::span<const uint32_t> rest, const char* text,
                   std::span<const uint32_t> last) {
  const size_t letters = text != nullptr ? std::strlen(text) + 1 : 0;
  const size_t count = 1 + first.size() + rest.size() + CeilDiv(letters, 4) + last.size();
  if (failure_.ok()) failure_ = section.Resize(section.size() + count);
  if (!failure_.ok()) return;
  uint32_t* next = section.end() - count;
  *next++ = count << spv::WordCountShift | op;
  for (const uint32_t word : first) *next++ = word;
  for (const uint32_t word : rest) *next++ = word;
  if (text != nullptr) std::memcpy(next, text, letters);
  std::ranges::copy(last, section.end() - last.size());
}

void Module::Require(spv::Capability capability, const char* extension) {
  if (!Requires(capability)) requirements_.push_back({capability, extension});
}

bool Module::Requires(spv::Capability capability) const {
  return std::ranges::count(requirements_, capability, &Requirement::capability) != 0;
}

void Module::Decorate(Id target, spv::Decoration decoration, Words operands) {
  Write(decorations_, spv::OpDecorate, {target, decoration}, operands);
}

void Module::DecorateMember(Id structure, uint32_t member, spv::Decoration decoration,
                            Words operands) {
  Write(decorations_, spv::OpMemberDecorate, {structure, member, decoration}, operands);
}

Id Module::Declare(spv::Op op, Id type, Words operands) {
  uint64_t hash = uint64_t{op} << 32 | type;
  for (const uint32_t word : operands) hash = hash * 0x9e3779b97f4a7c15 + word;
  const size_t head = type != 0 ? 3 : 2;
  const uint32_t opening = (head + operands.size()) << spv::WordCountShift | op;
  const Declared* place = std::ranges::lower_bound(declared_, hash, {}, &Declared::hash);
  for (; place != declared_.end() && place->hash == hash; ++place) {
    const uint32_t* words = &globals_[place->position];
    if (words[0] == opening && (type == 0 || words[1] == type) &&
        std::equal(operands.begin(), operands.end(), words + head)) {
      return place->id;
    }
  }
  const std::ptrdiff_t index = place - declared_.begin();
  const Declared entry = {hash, globals_.size(), NewId()};
  type != 0 ? Write(globals_, op, {type, entry.id}, operands)
            : Write(globals_, op, {entry.id}, operands);
  if (failure_.ok()) failure_ = declared_.Append(entry);
  if (failure_.ok()) std::rotate(declared_.begin() + index, declared_.end() - 1, declared_.end());
  return entry.id;
}

Id Module::DeclareDistinct(spv::Op op, Words operands) {
  const Id id = NewId();
  Write(globals_, op, {id}, operands);
  return id;
}

Id Module::TypeOf(Type type, int components) {
  Id& scalar = scalar_types_[static_cast<int>(type)];
  if (scalar == 0) {
    if (type == Type::kLong) Require(spv::CapabilityInt64);
    scalar = type == Type::kBool ? Declare(spv::OpTypeBool, 0, {})
             : type == Type::kFloat
                 ? Declare(spv::OpTypeFloat, 0, {32})
                 : Declare(spv::OpTypeInt, 0, {type == Type::kInt ? 32u : 64, 0});
  }
  if (components == 1) return scalar;
  return Declare(spv::OpTypeVector, 0, {scalar, static_cast<uint32_t>(components)});
}

Id Module::PointerTo(spv::StorageClass storage, Id type) {
  return Declare(spv::OpTypePointer, 0, {storage, type});
}

Id Module::Constant(uint32_t value) {
  return Declare(spv::OpConstant, TypeOf(Type::kInt), {value});
}

Id Module::NewVariable(spv::StorageClass storage, Id type) {
  const Id pointer = PointerTo(storage, type);
  const Id id = NewId();
  Write(storage == spv::StorageClassFunction ? locals_ : globals_, spv::OpVariable,
        {pointer, id, storage});
  if (storage == spv::StorageClassInput) inputs_.push_back(id);
  return id;
}

Id Module::Emit(spv::Op op, Id type, Words operands) {
  const Id id = NewId();
  Write(code_, op, {type, id}, operands);
  return id;
}

void Module::Do(spv::Op op, Words operands) { Write(code_, op, operands); }

Result<Vector<uint32_t>> Module::Assemble(int threads) {
  const Id nothing = Declare(spv::OpTypeVoid, 0, {});
  const Id signature = Declare(spv::OpTypeFunction, 0, {nothing});
  const Id function = NewId();
  const Id entry = NewId();
  Vector<uint32_t> all(host_);
  TIERCEL_TRY(
      all.Reserve(256 + decorations_.size() + globals_.size() + locals_.size() + code_.size()));
  const auto add = [&](std::span<const uint32_t> words) {
    if (failure_.ok()) failure_ = all.Resize(all.size() + words.size());
    if (failure_.ok()) std::ranges::copy(words, all.end() - words.size());
  };
  add(Words{spv::MagicNumber, kVersion, 0, next_id_, 0});
  for (const Requirement& each : requirements_) Write(all, spv::OpCapability, {each.capability});
  for (const Requirement& each : requirements_) {
    if (each.extension != nullptr) Write(all, spv::OpExtension, {}, {}, each.extension);
  }
  Write(all, spv::OpExtInstImport, {library_}, {}, "GLSL.std.450");
  Write(all, spv::OpMemoryModel,
        {spv::AddressingModelLogical, Requires(spv::CapabilityVulkanMemoryModel)
                                          ? spv::MemoryModelVulkan
                                          : spv::MemoryModelGLSL450});
  Write(all, spv::OpEntryPoint, {spv::ExecutionModelGLCompute, function}, {}, "main", inputs_);
  Write(all, spv::OpExecutionMode,
        {function, spv::ExecutionModeLocalSize, static_cast<uint32_t>(threads), 1, 1});
  if (Requires(spv::CapabilitySignedZeroInfNanPreserve)) {
    Write(all, spv::OpExecutionMode, {function, spv::ExecutionModeSignedZeroInfNanPreserve, 32});
  }
  add(decorations_);
  add(globals_);
  Write(all, spv::OpFunction, {nothing, function, spv::FunctionControlMaskNone, signature});
  Write(all, spv::OpLabel, {entry});
  add(locals_);
  add(code_);
  Write(all, spv::OpReturn, {});
  Write(all, spv::OpFunctionEnd, {});
  TIERCEL_TRY(std::move(failure_));
  return all;
}

}  // namespace tiercel::vulkan
