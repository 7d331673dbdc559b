#include "graph/passes/shape_sources.h"

#include <algorithm>

namespace tiercel::graph {
namespace {

bool IsAlive(const Value* value) {
  return value != nullptr &&
         (value->producer() == nullptr || value->producer()->region() != nullptr);
}

void Write(ShapeCode& out, ShapeOpcode opcode, std::initializer_list<int64_t> arguments = {}) {
  out.code.push_back(static_cast<int64_t>(opcode));
  out.code.insert(out.code.end(), arguments);
}

// Runs `write`, and takes back what it wrote if it fails.
bool Attempt(ShapeCode& out, const auto& write) {
  const size_t words = out.code.size();
  const size_t inputs = out.inputs.size();
  if (write()) return true;
  out.code.resize(words);
  out.inputs.resize(inputs);
  return false;
}

}  // namespace

void ShapeSources::Offer(Value* value) {
  const Shape& shape = value->shape();
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].number()) continue;
    Source& source = sources_[shape[axis]];
    if (!IsAlive(source.value)) source = {value, axis};
  }
}

bool ShapeSources::Read(const Dim& dim, ShapeCode& out) const {
  const auto entry = sources_.find(dim);
  if (entry == sources_.end() || !IsAlive(entry->second.value)) return false;
  const auto [value, axis] = entry->second;
  const int64_t input = std::ranges::find(out.inputs, value) - out.inputs.begin();
  if (input == std::ssize(out.inputs)) out.inputs.push_back(value);
  Write(out, ShapeOpcode::kDim, {input, axis});
  return true;
}

bool ShapeSources::ComputeAtom(AtomId id, ShapeCode& out) const {
  using Kind = Symbols::Kind;
  const Symbols::Atom& atom = symbols_.atom(id);
  const ShapeOpcode opcode = atom.kind == Kind::kFloorDiv ? ShapeOpcode::kFloorDiv
                             : atom.kind == Kind::kMin    ? ShapeOpcode::kMin
                             : atom.kind == Kind::kMax    ? ShapeOpcode::kMax
                                                          : ShapeOpcode::kBroadcast;
  const auto from_operands = [&] {
    for (size_t i = 0; i < atom.operands.size(); ++i) {
      if (!Push(atom.operands[i], out)) return false;
      if (i > 0) Write(out, opcode);
    }
    return !atom.operands.empty();
  };
  return Attempt(out, from_operands) || Read(Dim::Of(id), out);
}

bool ShapeSources::Compute(const Dim& dim, ShapeCode& out) const {
  const std::vector<Dim::Term> terms = dim.AllTerms();
  if (terms.empty()) Write(out, ShapeOpcode::kConstant, {0});
  for (const Dim::Term& term : terms) {
    int factors = 0;
    if (term.coefficient != 1 || term.atoms.empty()) {
      Write(out, ShapeOpcode::kConstant, {term.coefficient});
      ++factors;
    }
    for (const AtomId id : term.atoms) {
      if (!ComputeAtom(id, out)) return false;
      if (++factors > 1) Write(out, ShapeOpcode::kMul);
    }
    if (&term != terms.data()) Write(out, ShapeOpcode::kAdd);
  }
  return true;
}

// Computing comes first: it mostly reads parameters, whereas reading a node's output would keep
// that node from fusing.
bool ShapeSources::Push(const Dim& dim, ShapeCode& out) const {
  return !dim.unknown() && (Attempt(out, [&] { return Compute(dim, out); }) || Read(dim, out));
}

std::optional<ShapeCode> ShapeSources::Compile(std::span<const Dim> dims) const {
  ShapeCode out;
  for (const Dim& dim : dims) {
    if (!Push(dim, out)) return std::nullopt;
  }
  return out;
}

}  // namespace tiercel::graph
