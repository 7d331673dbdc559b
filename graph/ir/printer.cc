#include "graph/ir/printer.h"

#include <format>
#include <type_traits>
#include <unordered_map>

#include "dnn/core/elements.h"

namespace tiercel::graph {
namespace {

constexpr int64_t kMaxPrintedElements = 8;

std::string Join(const auto& items, const auto& text_of) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += ", ";
    text += text_of(item);
  }
  return text;
}

std::string ScalarText(Scalar value, DType type) {
  return IsFloat(type) ? std::format("{:g}", value.real) : std::to_string(value.integer);
}

// Inputs ($0) and constants appear in place; other registers (r0) are listed.
std::string ProgramText(ScalarProgram program) {
  std::vector<std::string> names;
  std::string text;
  for (const Instruction& instruction : program) {
    if (instruction.opcode == Opcode::kInput) {
      names.push_back(std::format("${}", instruction.immediate));
    } else if (instruction.opcode == Opcode::kConstant) {
      names.push_back(ScalarText(instruction.constant(), instruction.type));
    } else {
      const bool cast = instruction.opcode == Opcode::kCast;
      const std::span operands(instruction.operands, OperandCount(instruction.opcode));
      names.push_back(std::format("r{}", names.size()));
      std::string name = cast ? NameOf(instruction.type) : NameOf(instruction.opcode);
      if (instruction.opcode == Opcode::kQuantize)
        name += std::format("<{}>", NameOf(instruction.type));
      text += std::format("{}={}({}); ", names.back(), name,
                          Join(operands, [&](int operand) { return names[operand]; }));
    }
  }
  return "{" + text + (names.empty() ? "" : names.back()) + "}";
}

std::string FieldsText(Op op) {
  std::string text;
  const auto print = [&]<class Member>(int /*number*/, const char* name, const Member& member) {
    std::string value;
    if constexpr (std::is_same_v<Member, ScalarProgram>) {
      value = ProgramText(member);
    } else if constexpr (std::is_enum_v<Member>) {
      value = std::to_string(static_cast<int>(member));
    } else if constexpr (std::is_arithmetic_v<Member>) {
      value = std::format("{}", member);
    } else {
      value = "[" + Join(member, [](int64_t word) { return std::to_string(word); }) + "]";
    }
    text += std::format(" {}={}", name, value);
  };
  VisitFields(op, print);
  return text;
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : symbols_(graph.symbols()) {}

  std::string RegionText(const Region& region, const std::string& indent) {
    std::string text = indent + "(" + Definitions(region.parameters()) + ") {\n";
    for (const Node* node = region.first(); node != nullptr; node = node->next()) {
      const std::string outputs = Definitions(node->outputs());
      text += std::format("{}  {} = {}({}){}", indent, outputs, NameOf(node->op()),
                          Uses(node->inputs()), FieldsText(node->op()));
      if (node->keep_fp32) text += " keep_fp32";
      if (node->group) text += std::format(" group={}", node->group->size);
      if (!node->sources.empty()) text += std::format("  # {}", node->sources[0]);
      text += "\n";
      for (const Region* nested : node->regions()) text += RegionText(*nested, indent + "    ");
    }
    return text + indent + "  return " + Uses(region.results()) + "\n" + indent + "}\n";
  }

 private:
  std::string TypeText(const Value* value) const {
    return NameOf(value->type()) + (value->has_rank() ? symbols_.Text(value->shape()) : "[...]");
  }

  std::string Name(const Value* value) {
    if (!value->is_constant()) {
      return std::format("%{}", numbers_.try_emplace(value, numbers_.size()).first->second);
    }
    const auto count = static_cast<int64_t>(value->byte_size() / SizeOf(value->type()));
    if (count > kMaxPrintedElements) return TypeText(value);
    std::string elements;
    for (int64_t i = 0; i < count; ++i) {
      if (i > 0) elements += " ";
      elements += ScalarText(LoadScalar(value->data(), value->type(), i), value->type());
    }
    return value->rank() == 0 ? elements : "<" + elements + ">";
  }

  std::string Uses(const std::vector<Value*>& values) {
    return Join(values, [&](const Value* value) { return Name(value); });
  }

  std::string Definitions(const std::vector<Value*>& values) {
    return Join(values, [&](const Value* value) { return Name(value) + ": " + TypeText(value); });
  }

  const Symbols& symbols_;
  std::unordered_map<const Value*, size_t> numbers_;
};

}  // namespace

std::string Print(const Graph& graph) { return Printer(graph).RegionText(graph.main(), ""); }

}  // namespace tiercel::graph
