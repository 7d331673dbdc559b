#include "test/graphs/judge.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "dnn/core/elements.h"
#include "dnn/core/views.h"
#include "graph/testing/comparison.h"
#include "graph/testing/script_builder.h"
#include "test/graphs/compiled.h"

namespace tiercel::graph {
namespace {

constexpr double kTolerance = 1e-4;
constexpr double kHalfTolerance = 5e-3;

// The usual sizes; all 1; all equal; all but the first long; and each one 0 in turn.
std::vector<Sizes> SizesToTry(const ScriptedGraph& built) {
  std::set<std::string> names;
  for (const auto& input : built.inputs) {
    for (const DeclaredDim& dim : input.dims) {
      if (dim.size < 0) names.insert(dim.name);
    }
  }
  std::vector<Sizes> all(names.empty() ? 1 : 4);
  for (const std::string& name : names) {
    all[1][name] = 1;
    all[2][name] = 4;
    all[3][name] = name == *names.begin() ? 1 : 7 + name[0] % 4;
    all.push_back({{name, 0}});
  }
  return all;
}

// Whether an element is NaN, or has a square that float32 cannot hold.
bool IsWild(DType type, std::span<const std::byte> bytes) {
  for (size_t i = 0; i < bytes.size() / SizeOf(type); ++i) {
    if (!(std::abs(LoadScalar(bytes.data(), type, static_cast<int64_t>(i)).real) < 1e18))
      return true;
  }
  return false;
}

bool HasZero(DType type, std::span<const std::byte> bytes) {
  for (size_t i = 0; IsInteger(type) && i < bytes.size() / SizeOf(type); ++i) {
    if (LoadScalar(bytes.data(), type, static_cast<int64_t>(i)).integer == 0) return true;
  }
  return false;
}

// The last is a norm's statistic, spelled out.
bool SumsProducts(const Node& node) {
  if (EpilogueOf(node.op()) != nullptr || node.As<NormOp>() != nullptr ||
      node.As<GroupNormOp>() != nullptr || node.As<AttentionOp>() != nullptr) {
    return true;
  }
  const Node* terms = node.As<ReduceOp>() != nullptr ? node.input(0)->producer() : nullptr;
  const MapOp* map = terms != nullptr ? terms->As<MapOp>() : nullptr;
  return map != nullptr && (map->program.back().opcode == Opcode::kPow ||
                            (map->program.back().opcode == Opcode::kMul &&
                             terms->inputs().front() == terms->inputs().back()));
}

using ValueSet = std::set<const Value*>;

// Adds each value that depends on one in `reached`.
void Spread(const Region& region, ValueSet& reached) {
  const auto pass = [&](const Value* from, const Value* to) {
    if (reached.contains(from)) reached.insert(to);
  };
  for (const Node* node : region.nodes()) {
    const auto* loop = node->As<LoopOp>();
    // A condition or a trip limit bears on every output, as any input of another node does.
    const int common = node->regions().empty() ? node->input_count() : loop != nullptr ? 2 : 1;
    for (const Value* y : node->outputs()) {
      for (int i = 0; i < common; ++i) pass(node->input(i), y);
    }
    for (const Region* nested : node->regions()) {
      const auto& parameters = nested->parameters();
      const auto results = std::span(nested->results()).last(node->outputs().size());
      const auto given = std::span(node->inputs()).last(parameters.size());
      for (size_t i = 0; i < given.size(); ++i) pass(given[i], parameters[i]);
      for (size_t before = SIZE_MAX; std::exchange(before, reached.size()) != reached.size();) {
        Spread(*nested, reached);
        for (int i = 0; loop != nullptr && i < loop->carried; ++i) {
          pass(results[i], parameters[i + 2]);
          pass(given[i + 2], node->output(i));
        }
      }
      for (size_t i = 0; i < results.size(); ++i) {
        pass(results[i], node->outputs()[i]);
        if (loop != nullptr) pass(nested->results()[0], node->outputs()[i]);
      }
    }
  }
}

// With no trips, a scan has the sizes that are known of the body, and the optimizer may learn more.
void AddScansOfUnknownShape(const Node& node, const Tensors& outputs, ValueSet& scans) {
  const auto* loop = node.As<LoopOp>();
  if (loop == nullptr) return;
  for (int k = loop->carried; k < std::ssize(outputs); ++k) {
    const Value* row = node.regions()[0]->results()[k + 1];
    const auto is_open = [](const Dim& dim) { return !dim.number(); };
    const bool known = row->has_rank() && std::ranges::none_of(row->shape(), is_open);
    if (outputs[k].shape[0] == 0 && !known) scans.insert(node.output(k));
  }
}

// For each parameter of a nested region, what it is first given.
using Captures = std::map<const Value*, const Value*>;
Captures CapturesIn(const Region& region) {
  Captures captures;
  for (const Node* node : region.nodes()) {
    for (const Region* nested : node->regions()) {
      captures.merge(CapturesIn(*nested));
      const size_t skipped = node->inputs().size() - nested->parameters().size();
      for (size_t i = 0; i < nested->parameters().size(); ++i)
        captures[nested->parameters()[i]] = node->inputs()[i + skipped];
    }
  }
  return captures;
}

Difference CompareOutput(size_t index, const Tensors& expected, const Tensors& found) {
  Tensors others_equal = expected;
  others_equal[index] = found[index];
  return Compare(expected, others_equal);
}

// The script's own result at one set of sizes.
class Oracle {
 public:
  Oracle(const ScriptedGraph& built, const Sizes& sizes)
      : graph_(built.graph),
        inputs_(built.MakeInputs(sizes)),
        expected_(
            Interpret(graph_, inputs_, [this](const Node& node, Tensors& y) { Watch(node, y); })) {
    Spread(graph_.main(), overflowed_);
    Spread(graph_.main(), vague_);
  }

  const Tensors& inputs() const { return inputs_; }
  const Status& status() const { return undefined_.ok() ? expected_.status() : undefined_; }

  Judgement Weigh(const Result<Tensors>& found) const {
    if (!found.ok()) return {Verdict::kDisagreed, found.status().message()};
    const Difference difference = Compare(*expected_, *found);
    const double tolerance = has_half_ ? kHalfTolerance : kTolerance;
    if (difference.size <= tolerance) return {Verdict::kAgreed, ""};
    if (found->size() != expected_->size()) return {Verdict::kDisagreed, difference.where};
    const Result<Tensors> wide =
        has_half_ ? InterpretWide(graph_, inputs_) : Result<Tensors>(*expected_);
    if (wide.ok() && Compare(*wide, *found).size <= tolerance) return {Verdict::kAgreed, ""};
    // Each output needs an excuse of its own.
    for (size_t i = 0; i < found->size(); ++i) {
      const Difference own = CompareOutput(i, *expected_, *found);
      const Value* result = graph_.main().results()[i];
      const bool excused = own.size <= tolerance ||
                           (wide.ok() && CompareOutput(i, *wide, *found).size <= tolerance) ||
                           overflowed_.contains(result) ||
                           (vague_.contains(result) && std::isinf(own.size)) ||
                           IsUnstable(i, own.size);
      if (!excused) return {Verdict::kDisagreed, own.where};
    }
    return {Verdict::kUnstable, difference.where};
  }

 private:
  void Watch(const Node& node, const Tensors& outputs) {
    AddScansOfUnknownShape(node, outputs, vague_);
    const reference::HostTensor& y = outputs[0];
    has_half_ |= y.type == DType::kFloat16;
    if (IsWild(y.type, y.bytes)) wild_.insert(node.output());
    if (HasZero(y.type, y.bytes)) with_zero_.insert(node.output());
    const auto* map = node.As<MapOp>();
    if (map != nullptr && map->program.back().opcode == Opcode::kDiv && IsInteger(y.type) &&
        with_zero_.contains(node.inputs().back())) {
      undefined_ = Error(StatusCode::kInvalidArgument, "an integer is divided by zero");
    }
    if (!SumsProducts(node)) return;
    for (const Value* x : std::span(node.inputs()).first(std::min(node.input_count(), 3))) {
      if (WasWild(x)) overflowed_.insert(node.output());
    }
  }

  bool WasWild(const Value* x) const {
    if (x->is_constant()) return IsWild(x->type(), {x->data(), x->byte_size()});
    const auto outer = captured_.find(x);
    return outer != captured_.end() ? WasWild(outer->second) : wild_.contains(x);
  }

  // Whether errors of a few roundings in each step can move an output about that far.
  bool IsUnstable(size_t output, double difference) const {
    constexpr int kTrials = 16;
    std::minstd_rand random;
    std::uniform_real_distribution<double> unit(-1, 1);
    int trial = 0;
    const Observer jitter = [&](const Node& node, Tensors& outputs) {
      reference::HostTensor& y = outputs[0];
      if (!IsFloat(y.type) || IsView(node.op())) return;
      const double rounding = y.type == DType::kFloat16 ? 0x1p-10 : 0x1p-21;
      for (int64_t i = 0; i < ElementCount(y.shape); ++i) {
        const double x = LoadScalar(y.bytes.data(), y.type, i).real;
        const double most = (std::abs(x) + 0.1) * rounding;
        // Zero is a value of its own to a comparison or a cast, and chance would never hit it.
        const double error = trial == 0 && std::abs(x) <= most ? -x : most * unit(random);
        if (std::isfinite(x)) StoreScalar(y.bytes.data(), y.type, i, {.real = x + error});
      }
    };
    for (; trial < kTrials; ++trial) {
      const Result<Tensors> moved = Interpret(graph_, inputs_, jitter);
      if (moved.ok() && CompareOutput(output, *expected_, *moved).size * 4 >= difference)
        return true;
    }
    return false;
  }

  const Graph& graph_;
  Captures captured_ = CapturesIn(graph_.main());
  bool has_half_ = false;
  ValueSet vague_;
  ValueSet wild_;
  ValueSet with_zero_;
  Status undefined_;
  // The reference kernels sum in float64, so only they are sure to compute these.
  ValueSet overflowed_;
  Tensors inputs_;
  Result<Tensors> expected_;
};

std::string SizesText(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += ", " + name + " = " + std::to_string(size);
  return text;
}

Result<Judgement> CompareRuns(const Script& script, const ScriptedGraph& written,
                              const Subject& subject) {
  TIERCEL_ASSIGN(ScriptedGraph plain, BuildScript(script));
  TIERCEL_ASSIGN(ScriptedGraph optimized, BuildScript(script));
  TIERCEL_TRY(Optimize(plain.graph, {.optimize = false, .disabled_rules = {}}).In("unoptimized"));
  TIERCEL_TRY(subject.optimize(optimized.graph, {.disabled_rules = {}, .verify_each_step = true}));
  TIERCEL_ASSIGN(const Compiled slow, Compiled::Load(plain.graph, subject.device));
  TIERCEL_ASSIGN(const Compiled fast, Compiled::Load(optimized.graph, subject.device));
  Judgement worst;
  for (const Sizes& sizes : SizesToTry(written)) {
    const Oracle oracle(written, sizes);
    if (oracle.status().code() == StatusCode::kInternal) {
      return Judgement{Verdict::kDisagreed, oracle.status().message() + SizesText(sizes)};
    }
    if (!oracle.status().ok()) continue;
    const auto weigh = [&](const char* run, const Result<Tensors>& found) {
      const Judgement one = oracle.Weigh(found);
      if (one.verdict <= worst.verdict) return;
      worst = {one.verdict, run + SizesText(sizes) + ": " + one.reason};
    };
    weigh("optimized, on the reference kernels", Interpret(optimized.graph, oracle.inputs()));
    weigh("unoptimized, in the runtime", slow.Run(oracle.inputs()));
    weigh("optimized, in the runtime", fast.Run(oracle.inputs()));
  }
  return worst;
}

}  // namespace

Judgement Judge(const Script& script, const Subject& subject) {
  const Result<ScriptedGraph> written = BuildScript(script);
  if (!written.ok()) return {Verdict::kInvalid, written.status().message()};
  if (written->graph.outputs().empty()) return {Verdict::kInvalid, "no outputs"};
  if (const Oracle usual(*written, {}); !usual.status().ok()) {
    const bool false_claim = usual.status().code() == StatusCode::kInternal;
    return {false_claim ? Verdict::kDisagreed : Verdict::kInvalid, usual.status().message()};
  }
  const Result<Judgement> judgement = CompareRuns(script, *written, subject);
  return judgement.ok() ? *judgement : Judgement{Verdict::kDisagreed, judgement.status().message()};
}

}  // namespace tiercel::graph
