#include "dnn/cuda/jit/kernel_builder.h"

#include <bit>
#include <cinttypes>

namespace tiercel::cuda {
namespace {

using enum DType;
using gpu::Decimal;

constexpr std::string_view kOpenNamespace = "namespace tiercel::cuda {\n";

void WriteValue(const Instruction& instruction, ScalarProgram program, gpu::Source& source) {
  const DType from = program[instruction.operands[0]].type;
  if (instruction.opcode == Opcode::kInput) {
    source.Append({"x", Decimal(instruction.immediate)});
  } else if (instruction.opcode == Opcode::kCast && TruncatesHalf(from, instruction.type)) {
    source.Append({"scalar::Cast<", StoredName(instruction.type), ">(scalar::Cast<",
                   StoredName(from), ">(r", Decimal(instruction.operands[0]), "))"});
  } else if (instruction.opcode != Opcode::kConstant) {
    source.Append({"scalar::", NameOf(instruction.opcode)});
    if (RoundsToItsType(instruction.opcode))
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

const char* ActivationName(const StandardEpilogue& epilogue) {
  switch (epilogue.activation) {
    case Activation::kNone:
      break;
    case Activation::kClamp:
      return epilogue.low == 0 ? "ClampFromZero" : "Clamp";
    case Activation::kGelu:
      return "Gelu";
    case Activation::kGeluTanh:
      return "GeluTanh";
    case Activation::kSilu:
      return "Silu";
    case Activation::kHardSwish:
      return "HardSwish";
    case Activation::kSigmoid:
      return "Sigmoid";
    case Activation::kTanh:
      return "Tanh";
  }
  return "Identity";
}

int ResidualPlace(const StandardEpilogue& epilogue) {
  if (epilogue.residual < 0) return 0;
  return epilogue.residual_after_activation ? 2 : 1;
}

KernelBuilder::KernelBuilder() {
  Append({"#include \"dnn/cuda/device/prelude.cuh\"\n", kOpenNamespace});
}

void KernelBuilder::Include(const char* file) {
  Append({"}\n#include \"dnn/cuda/", file, "\"\n", kOpenNamespace});
}

Result<const Function*> KernelBuilder::Compile(CudaDevice& device, const char* file,
                                               const char* kernel) {
  Append({"}\n#include \"dnn/cuda/", file, "\"\n"});
  return device.functions().Compile(*this, kernel);
}

void KernelBuilder::Type(const char* name, const char* type) {
  Append({"using ", name, " = ", type, ";\n"});
}

void KernelBuilder::Constant(const char* name, int64_t value) {
  Append({"constexpr int ", name, " = ", Decimal(value), ";\n"});
}

void KernelBuilder::Constant(const char* type, const char* name,
                             std::initializer_list<int> members) {
  Add("constexpr %s %s{", type, name);
  for (const int& member : members) Add(&member == members.begin() ? "%d" : ", %d", member);
  Add("};\n");
}

void KernelBuilder::Constant(const char* name, const Taps& taps) {
  Constant("Taps", name, {taps.count, taps.stride, taps.dilation});
}

void KernelBuilder::Program(ScalarProgram program, int input_count) {
  Append({"auto Program("});
  for (int i = 0; i < input_count; ++i) Append({i == 0 ? "" : ", ", "auto x", Decimal(i)});
  Append({") {\n"});
  for (int i = 0; i < std::ssize(program); ++i) {
    const char* type = StoredName(program[i].type);
    if (type == nullptr) {
      has_all_types_ = false;
      return;
    }
    Append({"  const auto r", Decimal(i), " = static_cast<Wide<", type, ">>("});
    WriteValue(program[i], program, *this);
    Append({");\n"});
  }
  Append({"  return r", Decimal(std::ssize(program) - 1), ";\n}\n"});
}

void KernelBuilder::Type(const char* name, DType type) {
  if (const char* stored = StoredName(type)) {
    Type(name, stored);
  } else {
    has_all_types_ = false;
  }
}

void KernelBuilder::MovedTypes(DType x, DType y) {
  Type("X", x == y ? Bits(x) : x);
  Type("Y", x == y ? Bits(y) : y);
}

void KernelBuilder::GemmTypes(DType a, DType b, DType y) {
  const DType sum = AccumulatorType(a);
  Type("A", a);
  Type("B", b);
  Type("Y", y);
  Type("Total", IsFloat(sum) ? sum : Bits(sum));  // Unsigned sums wrap.
}

void KernelBuilder::IndexType(int64_t largest) {
  constexpr int64_t kSlack = 1 << 24;
  Type("Index", largest < INT32_MAX - kSlack ? kInt32 : kInt64);
}

void KernelBuilder::Fold(ReduceKind kind, DType type) {
  const DType integer = IsSignedInteger(type) ? kInt64 : kUint64;
  Type("Total", IsFloat(type) ? AccumulatorType(type) : integer);
  constexpr const char* kFolds[][2] = {{"Add", "0"},
                                       {"Add", "0"},
                                       {"Max", "scalar::Lowest<Wide<X>>()"},
                                       {"Min", "scalar::Highest<Wide<X>>()"},
                                       {"Mul", "1"}};
  const auto& [instruction, identity] = kFolds[static_cast<int>(kind)];
  Add("Total FoldIdentity() { return %s; }\n", identity);
  Add("Total Combine(Total a, Total b) { return scalar::%s(a, b); }\n", instruction);
}

void KernelBuilder::Inputs(std::span<const TensorDesc> inputs, int first) {
  Include("device/map_inputs.cuh");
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

}  // namespace tiercel::cuda
