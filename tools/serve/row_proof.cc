#include "tools/serve/row_proof.h"

#include <algorithm>
#include <optional>

#include "serialization/format/reader.h"
#include "tools/serve/row_rules.h"

namespace tiercel::serve {

struct RowProof::Graph {
  Allocator allocator;
  BumpAllocator pool{allocator};
  format::Program program;
  std::vector<TracedValue> constants;  // Those of the main region.
};

namespace {

constexpr size_t kMostKnown = 1024;

// Only lists that could be sizes or axes are read.
std::optional<std::vector<int64_t>> ReadIntegers(const format::FileBytes& file, uint64_t position,
                                                 const format::ConstantInfo& constant) {
  if (constant.shape.size() > 1 || constant.stored.elements > kMaxShapeExprStack) return {};
  const auto read = [&]<typename T>(T) -> std::optional<std::vector<int64_t>> {
    std::vector<T> values(constant.stored.elements);
    if (!file.Read(position, std::as_writable_bytes(std::span(values))).ok()) return {};
    return std::vector<int64_t>(values.begin(), values.end());
  };
  if (constant.stored.type == DType::kInt64) return read(int64_t{});
  if (constant.stored.type == DType::kInt32) return read(int32_t{});
  return {};
}

std::unique_ptr<RowProof> ReadGraph(const format::FileBytes& file) {
  auto graph = std::make_unique<RowProof::Graph>();
  const Result<format::Program> program = format::ReadProgram(file, graph->pool);
  const auto is_opaque = [](const format::Step& step) { return OperandsOf(step.op).by_executor; };
  if (!program.ok() || std::ranges::any_of(program->steps, is_opaque)) return nullptr;
  graph->program = *program;
  for (const format::ConstantInfo* constant : graph->program.main().constants) {
    const uint64_t position = graph->program.header.weights_offset + constant->offset;
    const Trace trace = {constant->shape, ReadIntegers(file, position, *constant)};
    graph->constants.push_back({constant->type, {trace, trace}, kShared});
  }
  return std::make_unique<RowProof>(std::move(graph));
}

std::optional<TracedValue> TraceInput(const format::ValueInfo& input,
                                      const RowProof::RowShapes& shapes, int64_t rows) {
  const auto given = shapes.find(input.name);
  if (given == shapes.end()) {
    if (input.default_value == nullptr) return {};
    const Trace trace = {input.default_value->shape};
    return TracedValue{input.type, {trace, trace}, kShared};
  }
  if (given->second.size() >= kMaxRank) return {};
  TracedValue value = {.type = input.type, .row_axis = 0};
  for (const int run : {kOneRow, kAllRows}) {
    Dims& shape = value.runs[run].shape;
    shape.push_back(run == kOneRow ? 1 : rows);
    for (const int64_t size : given->second) shape.push_back(size);
    if (!IsValidShape(shape)) return {};
  }
  return value;
}

bool Prove(const RowProof::Graph& graph, const RowProof::RowShapes& shapes, int64_t rows) {
  const format::Region& region = graph.program.main();
  std::vector<TracedValue> values;
  for (const format::ValueInfo& input : region.parameters) {
    std::optional<TracedValue> value = TraceInput(input, shapes, rows);
    if (!value) return false;
    values.push_back(*std::move(value));
  }
  values.insert(values.end(), graph.constants.begin(), graph.constants.end());
  for (const format::Step& step : region.steps) {
    std::vector<const TracedValue*> inputs;
    for (const uint32_t input : step.inputs) inputs.push_back(&values[input]);
    const std::vector<TracedValue> outputs = TraceStep(step.op, inputs, rows);
    if (outputs.empty() || outputs.size() != step.output_count) return false;
    values.insert(values.end(), outputs.begin(), outputs.end());
  }
  return std::ranges::all_of(region.results, [&](uint32_t result) {
    return values[result].row_axis == 0 && values[result].runs[kOneRow].shape[0] == 1;
  });
}

}  // namespace

std::unique_ptr<RowProof> RowProof::Open(const std::string& path) {
  const Result<format::FileBytes> file = format::FileBytes::Open(path.c_str());
  return file.ok() ? ReadGraph(*file) : nullptr;
}

std::unique_ptr<RowProof> RowProof::Open(std::span<const std::byte> file) {
  return ReadGraph(format::FileBytes(file));
}

RowProof::RowProof(std::unique_ptr<Graph> graph) : graph_(std::move(graph)) {}
RowProof::~RowProof() = default;

uint64_t RowProof::checksum() const { return graph_->program.header.header_checksum; }

bool RowProof::Holds(const RowShapes& shapes, int64_t rows) {
  if (rows == 1) return true;
  // The key is kept, so it may hold only the model's own names.
  for (const auto& [name, shape] : shapes) {
    const auto is_it = [&](const format::ValueInfo& input) { return name == input.name; };
    if (std::ranges::none_of(graph_->program.main().parameters, is_it)) return false;
  }
  const std::pair key(shapes, rows);
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
  }
  const bool holds = Prove(*graph_, shapes, rows);
  const std::lock_guard lock(mutex_);
  if (known_.size() >= kMostKnown) known_.clear();
  return known_[key] = holds;
}

}  // namespace tiercel::serve
