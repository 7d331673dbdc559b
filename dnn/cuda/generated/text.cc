#include "dnn/cuda/generated/text.h"

#include <bit>
#include <cinttypes>

namespace tiercel::cuda::generated {
namespace {

using enum DType;

void WriteValue(const Instruction& instruction, Source& source) {
  if (instruction.opcode == Opcode::kInput) {
    source.Append({"x", Decimal(instruction.immediate)});
  } else if (instruction.opcode != Opcode::kConstant) {
    source.Append({"scalar::", NameOf(instruction.opcode)});
    if (instruction.opcode == Opcode::kCast)
      source.Append({"<", StoredName(instruction.type), ">"});
    for (int i = 0; i < OperandCount(instruction.opcode); ++i) {
      source.Append({i == 0 ? "(r" : ", r", Decimal(instruction.operands[i])});
    }
    source.Append({")"});
  } else if (IsFloat(instruction.type) && instruction.type != kFloat64) {
    source.Add("__uint_as_float(%" PRIu32 "u)",
               std::bit_cast<uint32_t>(static_cast<float>(instruction.constant().real)));
  } else {
    source.Add("%s(0x%" PRIx64 "ull)",
               instruction.type == kFloat64 ? "__longlong_as_double" : "int64_t",
               instruction.immediate);
  }
}

}  // namespace

const char* StoredName(DType type) {
  constexpr std::pair<DType, const char*> kNames[] = {
      {kFloat32, "float"},   {kFloat16, "Half"},       {kBFloat16, "BFloat"}, {kFloat64, "double"},
      {kBool, "Bool"},       {kInt8, "int8_t"},        {kInt16, "int16_t"},   {kInt32, "int32_t"},
      {kInt64, "int64_t"},   {kUint8, "uint8_t"},      {kUint16, "uint16_t"}, {kUint32, "uint32_t"},
      {kUint64, "uint64_t"}, {kFloat8E4M3Fn, "Float8"}};
  for (const auto& [known, name] : kNames) {
    if (known == type) return name;
  }
  return nullptr;
}

DType Bits(DType type) {
  constexpr DType kBySize[] = {kUint8, kUint16, kUint32, kUint64};
  return kBySize[std::countr_zero(SizeOf(type))];
}

bool WriteProgram(ScalarProgram program, int input_count, Source& source) {
  source.Append({"auto Program("});
  for (int i = 0; i < input_count; ++i) source.Append({i == 0 ? "" : ", ", "auto x", Decimal(i)});
  source.Append({") {\n"});
  for (int i = 0; i < std::ssize(program); ++i) {
    const char* type = StoredName(program[i].type);
    if (type == nullptr) return false;
    source.Append({"  const auto r", Decimal(i), " = static_cast<Wide<", type, ">>("});
    WriteValue(program[i], source);
    source.Append({");\n"});
  }
  source.Append({"  return r", Decimal(std::ssize(program) - 1), ";\n}\n"});
  return true;
}

void Text::Type(const char* name, DType type) {
  if (const char* stored = StoredName(type)) {
    Append({"using ", name, " = ", stored, ";\n"});
  } else {
    has_all_types_ = false;
  }
}

void Text::MovedTypes(DType x, DType y) {
  Type("X", x == y ? Bits(x) : x);
  Type("Y", x == y ? Bits(y) : y);
}

void Text::ProductTypes(DType a, DType b, DType y) {
  const DType sum = AccumulatorType(a);
  Type("A", a);
  Type("B", b);
  Type("Y", y);
  Type("Total", IsFloat(sum) ? sum : Bits(sum));  // Unsigned sums wrap.
}

void Text::IndexType(int64_t largest) {
  constexpr int64_t kSlack = 1 << 24;
  Type("Index", largest < INT32_MAX - kSlack ? kInt32 : kInt64);
}

void Text::Fold(ReduceKind kind, DType type) {
  const DType integer = IsSignedInteger(type) ? kInt64 : kUint64;
  Type("Total", IsFloat(type) ? AccumulatorType(type) : integer);
  constexpr const char* kFolds[][2] = {{"Add", "0"},
                                       {"Add", "0"},
                                       {"Max", "scalar::Lowest<Wide<X>>()"},
                                       {"Min", "scalar::Highest<Wide<X>>()"},
                                       {"Mul", "1"}};
  const auto& [instruction, identity] = kFolds[static_cast<int>(kind)];
  Add("Total Identity() { return %s; }\n", identity);
  Add("Total Combine(Total a, Total b) { return scalar::%s(a, b); }\n", instruction);
}

void Text::Inputs(std::span<const TensorDesc> inputs, int first) {
  Include("map_inputs");
  Append({"using Inputs = InputList<"});
  for (int i = first; i < std::ssize(inputs); ++i) {
    const char* type = StoredName(inputs[i].type);
    if (type == nullptr) {
      has_all_types_ = false;
      return;
    }
    const int64_t step = inputs[i].strides.back();
    const char* spacing = step == 1 ? "kAdjacent" : step == 0 ? "kRepeated" : "kStrided";
    Append({i == first ? "" : ", ", "Input<", Decimal(i), ", ", type, ", ", spacing, ">"});
  }
  Append({">;\n"});
}

void Text::Program(ScalarProgram program, int input_count) {
  if (!WriteProgram(program, input_count, *this)) has_all_types_ = false;
}

}  // namespace tiercel::cuda::generated
