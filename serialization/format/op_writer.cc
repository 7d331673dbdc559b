#include "serialization/format/op_writer.h"

#include <type_traits>

namespace tiercel::format {
namespace {

struct Field {
  bool operator==(const Field&) const = default;

  uint16_t number = 0;
  int64_t integer = 0;
  double real = 0;
  std::vector<int64_t> integers;
  std::vector<Instruction> program;
};

std::vector<Field> FieldsOf(Op op) {
  std::vector<Field> fields;
  VisitFields(op, [&]<class Member>(int number, const char* /*name*/, const Member& member) {
    Field& field = fields.emplace_back();
    field.number = static_cast<uint16_t>(number);
    if constexpr (std::is_same_v<Member, ScalarProgram>) {
      field.program.assign(member.begin(), member.end());
    } else if constexpr (std::is_class_v<Member>) {
      field.integers.assign(member.begin(), member.end());
    } else if constexpr (std::is_floating_point_v<Member>) {
      field.real = member;
    } else {
      field.integer = static_cast<int64_t>(member);
    }
  });
  return fields;
}

}  // namespace

std::vector<flatbuffers::Offset<schema::Field>> WriteFields(
    const Op& op, flatbuffers::FlatBufferBuilder& builder) {
  Op default_op;
  MakeOp(IdOf(op), default_op);
  const std::vector<Field> defaults = FieldsOf(default_op);
  const std::vector<Field> fields = FieldsOf(op);
  std::vector<flatbuffers::Offset<schema::Field>> written;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = fields[i];
    if (field == defaults[i]) continue;
    std::vector<schema::Instruction> program;
    for (const Instruction& step : field.program) {
      program.emplace_back(static_cast<uint8_t>(step.opcode), static_cast<uint8_t>(step.type),
                           step.operands[0], step.operands[1], step.operands[2], step.immediate);
    }
    written.push_back(schema::CreateFieldDirect(builder, field.number, field.integer, field.real,
                                                field.integers.empty() ? nullptr : &field.integers,
                                                program.empty() ? nullptr : &program));
  }
  return written;
}

}  // namespace tiercel::format
