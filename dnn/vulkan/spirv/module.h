#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <spirv/unified1/spirv.hpp>

#include "dnn/core/inline_vector.h"
#include "dnn/core/vector.h"

namespace tiercel::vulkan {

using Id = uint32_t;
using Words = std::initializer_list<uint32_t>;

// Integers have 32 or 64 bits and no sign of their own: the operation decides.
enum class Type : uint8_t { kBool, kInt, kLong, kFloat };

// Assembles a SPIR-V 1.3 module that has one compute function. Methods do not fail: a shortage of
// memory is reported by Assemble.
class Module {
 public:
  explicit Module(Allocator& host);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  Id NewId() { return next_id_++; }

  // Asking twice is harmless.
  void Require(spv::Capability capability, const char* extension = nullptr);
  bool Requires(spv::Capability capability) const;
  void Decorate(Id target, spv::Decoration decoration, Words operands = {});
  void DecorateMember(Id structure, uint32_t member, spv::Decoration decoration,
                      Words operands = {});

  // A type, for which `type` is 0, or a constant. Equal declarations share an id.
  Id Declare(spv::Op op, Id type, Words operands);
  // A type that is to be decorated, and so is not shared.
  Id DeclareDistinct(spv::Op op, Words operands);
  Id TypeOf(Type type, int components = 1);
  Id PointerTo(spv::StorageClass storage, Id type);
  Id Constant(uint32_t value);
  Id NewVariable(spv::StorageClass storage, Id type);

  // These add to the function's code.
  Id Emit(spv::Op op, Id type, Words operands);
  void Do(spv::Op op, Words operands);
  // The id of the GLSL.std.450 instructions.
  Id library() const { return library_; }

  // Ends the function, and gives the whole module.
  Result<Vector<uint32_t>> Assemble(int threads);

 private:
  struct Requirement {
    spv::Capability capability;
    const char* extension;
  };
  struct Declared {
    uint64_t hash;
    size_t position;  // In `globals_`.
    Id id;
  };

  void Write(Vector<uint32_t>& section, spv::Op op, Words first,
             std::span<const uint32_t> rest = {}, const char* text = nullptr,
             std::span<const uint32_t> last = {});

  Allocator& host_;
  Status failure_;
  Id next_id_ = 1;
  Id library_;
  Id scalar_types_[4] = {};
  InlineVector<Requirement, 16> requirements_;
  InlineVector<Id, 8> inputs_;
  Vector<Declared> declared_;  // Sorted by hash.
  Vector<uint32_t> decorations_;
  Vector<uint32_t> globals_;
  Vector<uint32_t> locals_;
  Vector<uint32_t> code_;
};

}  // namespace tiercel::vulkan
