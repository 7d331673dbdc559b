#include "serialization/format/outline.h"

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "serialization/format/header.h"
#include "serialization/format/reader.h"
#include "serialization/format/schema_generated.h"

namespace tiercel::format {
namespace {

void AddOnce(std::vector<uint32_t>& list, size_t item) {
  if (std::ranges::count(list, item) == 0) list.push_back(static_cast<uint32_t>(item));
}

std::vector<std::string> FormulaOf(const Op& op) {
  const auto* map = std::get_if<MapOp>(&op);
  const ScalarProgram* program = map != nullptr ? &map->program : EpilogueOf(op);
  std::vector<std::string> formula;
  for (const Instruction& instruction : program != nullptr ? *program : ScalarProgram()) {
    if (OperandCount(instruction.opcode) > 0) formula.emplace_back(NameOf(instruction.opcode));
  }
  return formula;
}

uint64_t HashParameters(const schema::Step& step) {
  if (step.fields() == nullptr) return 0;
  std::vector<int64_t> words;
  for (const schema::Field* field : *step.fields()) {
    words.insert(words.end(),
                 {field->number(), field->integer(), std::bit_cast<int64_t>(field->real())});
    if (const auto* list = field->integers()) words.insert(words.end(), list->begin(), list->end());
    if (field->program() == nullptr) continue;
    for (const schema::Instruction* i : *field->program())
      words.insert(words.end(), {i->opcode(), i->type(), i->a(), i->b(), i->c(), i->immediate()});
  }
  return Checksum(std::as_bytes(std::span(words)));
}

class Outliner {
 public:
  explicit Outliner(const Program& program) : program_(program) {
    outline_.nodes.resize(program.steps.size());
  }

  Outline Run(const schema::Model& stored) && {
    for (uint32_t i = 0; i < program_.regions.size(); ++i)
      AddRegion(program_.regions[i], *stored.regions()->Get(i));
    return std::move(outline_);
  }

 private:
  size_t NumberOf(const Step& step) const { return &step - program_.steps.data(); }

  // `value` is some step's output.
  size_t ProducerOf(const Region& region, uint32_t value) const {
    return NumberOf(
        *std::prev(std::ranges::upper_bound(region.steps, value, {}, &Step::first_output)));
  }

  uint32_t WeightOf(const ConstantInfo& constant) {
    const auto [entry, added] = weights_.try_emplace(&constant, outline_.weights.size());
    if (added) {
      outline_.weights.push_back({NameOf(constant.stored.type),
                                  {constant.shape.begin(), constant.shape.end()},
                                  constant.stored.elements * SizeOf(constant.stored.type)});
    }
    return entry->second;
  }

  void AddRegion(const Region& region, const schema::Region& stored) {
    const bool is_main = &region == &program_.main();
    for (uint32_t i = 0; i < region.steps.size(); ++i) {
      const Step& step = region.steps[i];
      NodeOutline& node = outline_.nodes[NumberOf(step)];
      node.op = NameOf(step.op);
      node.formula = FormulaOf(step.op);
      node.parameters_hash = HashParameters(*stored.steps()->Get(i));
      node.keep_fp32 = step.keep_fp32;
      if (const auto* names = stored.steps()->Get(i)->source_names()) {
        for (const flatbuffers::String* name : *names) node.sources.emplace_back(name->c_str());
      }
      for (int k = 0; k < std::ssize(step.inputs); ++k) {
        const uint32_t value = step.inputs[k];
        if (const ConstantInfo* constant = region.constant(value)) {
          if (k < OperandsOf(step.op).first_host) AddOnce(node.weights, WeightOf(*constant));
        } else if (value >= region.parameters.size()) {
          AddOnce(node.producers, ProducerOf(region, value));
        } else if (is_main) {
          AddOnce(node.inputs, value);
        }
      }
      for (const uint32_t inner : step.regions) {
        for (const Step& member : program_.regions[inner].steps)
          outline_.nodes[NumberOf(member)].parent = static_cast<int32_t>(NumberOf(step));
      }
    }
    for (size_t i = 0; is_main && i < region.results.size(); ++i) {
      if (region.results[i] >= region.parameters.size() + region.constants.size())
        AddOnce(outline_.nodes[ProducerOf(region, region.results[i])].outputs, i);
    }
  }

  const Program& program_;
  Outline outline_;
  std::unordered_map<const ConstantInfo*, uint32_t> weights_;
};

}  // namespace

Result<Outline> ReadOutline(const FileBytes& file) {
  Allocator allocator;
  BumpAllocator pool(allocator);
  TIERCEL_ASSIGN(const Program program, ReadProgram(file, pool));
  // The runtime's form keeps only the first of a step's sources.
  return Outliner(program).Run(*schema::GetModel(program.graph));
}

}  // namespace tiercel::format
