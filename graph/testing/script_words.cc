#include "graph/testing/script_words.h"

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <utility>

namespace tiercel::graph {
namespace {

constexpr std::pair<const char*, DType> kTypes[] = {
    {"f32", DType::kFloat32}, {"f16", DType::kFloat16}, {"f64", DType::kFloat64},
    {"i8", DType::kInt8},     {"u8", DType::kUint8},    {"i32", DType::kInt32},
    {"i64", DType::kInt64},   {"bool", DType::kBool},   {"f8", DType::kFloat8E4M3Fn}};

template <class Enum>
constexpr std::pair<const char*, int> Named(const char* name, Enum value) {
  return {name, static_cast<int>(value)};
}

constexpr std::pair<const char*, int> kFieldValues[] = {
    Named("false", false),
    Named("true", true),
    Named("same_upper", PadMode::kSameUpper),
    Named("average", PoolKind::kAverage),
    Named("mean", ReduceKind::kMean),
    Named("max", ReduceKind::kMax),
    Named("product", ReduceKind::kProduct),
    Named("copy_zeros", ReshapeMode::kTargetCopyZeros),
    Named("squeeze", ReshapeMode::kSqueeze),
    Named("unsqueeze", ReshapeMode::kUnsqueeze),
    Named("reflect", PadFill::kReflect),
    Named("edge", PadFill::kEdge),
    Named("elements", GatherMode::kElements),
    Named("tuples", GatherMode::kTuples),
};

double FieldValue(const Expr& expr) {
  for (const auto& [name, value] : kFieldValues) {
    if (expr.word == name) return value;
  }
  return RequireNumber(expr);
}

Dims ListOf(const Expr& list) {
  if (list.bracket != '[' || list.items.size() > kMaxRank) throw ScriptError(list, "not a list");
  Dims numbers;
  for (const Expr& item : list.items) numbers.push_back(static_cast<int64_t>(RequireNumber(item)));
  return numbers;
}

template <class Member>
void SetField(Member& member, const Expr& value) {
  if constexpr (std::is_same_v<Member, Dims>) {
    member = ListOf(value);
  } else if constexpr (std::is_enum_v<Member>) {
    member = static_cast<Member>(static_cast<int>(FieldValue(value)));
    if (!IsValid(member)) throw ScriptError(value, "out of range");
  } else if constexpr (std::is_arithmetic_v<Member>) {
    member = static_cast<Member>(FieldValue(value));
  }
}

}  // namespace

const char* ShortName(DType type) {
  for (const auto& [name, candidate] : kTypes) {
    if (candidate == type) return name;
  }
  return nullptr;
}

DType TypeNamed(std::string_view name) {
  for (const auto& [candidate, type] : kTypes) {
    if (candidate == name) return type;
  }
  return DType::kUndefined;
}

std::optional<Opcode> OpcodeNamed(std::string_view name) {
#define TIERCEL_MATCH_OPCODE(word, number, operands, operand_class) \
  if (name == #word) return Opcode::k##word;
  TIERCEL_OPCODES(TIERCEL_MATCH_OPCODE)
#undef TIERCEL_MATCH_OPCODE
  return std::nullopt;
}

std::optional<double> NumberOf(const Expr& expr) {
  char* end = nullptr;
  const double number = std::strtod(expr.word.c_str(), &end);
  if (!expr.IsWord() || expr.word.empty() || *end != '\0') return std::nullopt;
  return number;
}

double RequireNumber(const Expr& expr) {
  const std::optional<double> number = NumberOf(expr);
  if (!number) throw ScriptError(expr, "not a number");
  return *number;
}

Op OperatorOf(const Expr& call, int input_rank) {
  constexpr int kMaxId = 255;
  Op op;
  for (int id = 1; !MakeOp(id, op) || call.word != NameOf(op); ++id) {
    if (id == kMaxId) throw ScriptError(call, "no such operator");
  }
  auto unknown_fields = std::ranges::count_if(call.items, &Expr::IsAssignment);
  const auto set = [&]<class Member>(int /*number*/, std::string_view name, Member& member) {
    if constexpr (std::is_same_v<Member, Dims>) {
      const int spatial_rank = std::max(input_rank - 2, 0);
      if (name == "strides" || name == "dilations") member = Dims(spatial_rank, 1);
      if (name == "pads_begin" || name == "pads_end") member = Dims(spatial_rank, 0);
    }
    for (const Expr& item : call.items) {
      if (!item.IsAssignment() || item.items[0].word != name) continue;
      SetField(member, item.items[1]);
      --unknown_fields;
    }
  };
  VisitFields(op, set);
  if (unknown_fields != 0) throw ScriptError(call, "no such field");
  return op;
}

}  // namespace tiercel::graph
