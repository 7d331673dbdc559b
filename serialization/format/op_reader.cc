#include "serialization/format/op_reader.h"

#include <cinttypes>
#include <type_traits>

#include "serialization/format/upgrade.h"

namespace tiercel::format {
namespace {

// FlatBuffers' verifier checks that a list is in bounds, but only that its length is aligned.
template <class T>
Status RequireAligned(const flatbuffers::Vector<T>* list) {
  if (list == nullptr || list->size() == 0 ||
      reinterpret_cast<uintptr_t>(list->Data()) % alignof(int64_t) == 0) {
    return {};
  }
  return Error(StatusCode::kInvalidModel, "a list of 64-bit numbers is misaligned");
}

// Stores one Field in the member that has its number.
class FieldReader {
 public:
  FieldReader(const schema::Field& field, BumpAllocator& pool) : field_(field), pool_(pool) {}

  template <class Member>
  void operator()(int number, const char* name, Member& member) {
    if (number != field_.number()) return;
    found_ = true;
    status_ = Read(member).In("parameter '%s'", name);
  }

  Status Finish() && {
    if (found_) return std::move(status_);
    return Error(StatusCode::kUnsupported, "parameter %d needs a newer Tiercel", field_.number());
  }

 private:
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  Status Read(Number& member) {
    member = static_cast<Number>(field_.integer());
    bool valid = static_cast<int64_t>(member) == field_.integer();
    if constexpr (std::is_enum_v<Number>) valid = valid && IsValid(member);
    if (valid) return {};
    return Error(StatusCode::kUnsupported, "%" PRId64 " is out of range", field_.integer());
  }

  Status Read(float& member) {
    member = static_cast<float>(field_.real());
    return {};
  }

  Status Read(Dims& member) {
    TIERCEL_ASSIGN(member, ReadDims(field_.integers()));
    return {};
  }

  Status Read(std::span<const int64_t>& member) {
    TIERCEL_TRY(RequireAligned(field_.integers()));
    member = SpanOf(field_.integers());
    return {};
  }

  Status Read(ScalarProgram& member) {
    const auto* stored = field_.program();
    TIERCEL_TRY(RequireAligned(stored));
    const uint32_t length = stored != nullptr ? stored->size() : 0;
    if (length > kMaxProgramLength) {
      return Error(StatusCode::kUnsupported, "expected at most %d instructions, found %" PRIu32,
                   kMaxProgramLength, length);
    }
    TIERCEL_ASSIGN(const std::span<Instruction> program, pool_.NewArray<Instruction>(length));
    for (uint32_t i = 0; i < length; ++i) {
      const schema::Instruction& instruction = *stored->Get(i);
      program[i] = {static_cast<Opcode>(instruction.opcode()),
                    static_cast<DType>(instruction.type()),
                    {instruction.a(), instruction.b(), instruction.c()},
                    instruction.immediate()};
    }
    member = program;
    if (const std::optional<ProgramBuilder> upgraded = UpgradeQuantization(program)) {
      TIERCEL_ASSIGN(member, pool_.Copy(upgraded->program()));
    }
    return {};
  }

  const schema::Field& field_;
  BumpAllocator& pool_;
  bool found_ = false;
  Status status_;
};

}  // namespace

Result<Dims> ReadDims(const flatbuffers::Vector<int64_t>* list) {
  TIERCEL_TRY(RequireAligned(list));
  const std::span<const int64_t> dims = SpanOf(list);
  if (dims.size() <= kMaxRank) return Dims(dims);
  return Error(StatusCode::kUnsupported, "expected at most %d dimensions, found %zu", kMaxRank,
               dims.size());
}

Status ReadOp(const schema::Step& stored, BumpAllocator& pool, Op& op) {
  if (!MakeOp(stored.op(), op)) {
    return Error(StatusCode::kUnsupported, "operator %d needs a newer Tiercel", stored.op());
  }
  if (stored.fields() == nullptr) return {};
  for (const schema::Field* field : *stored.fields()) {
    FieldReader reader(*field, pool);
    VisitFields(op, reader);
    TIERCEL_TRY(std::move(reader).Finish());
  }
  return {};
}

}  // namespace tiercel::format
