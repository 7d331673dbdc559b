#include "dnn/testing/trial.h"

#include <cstdlib>
#include <list>

#include "dnn/core/dispatch.h"
#include "dnn/core/groups.h"
#include "dnn/testing/guarded_tensor.h"
#include "dnn/testing/tolerance.h"

namespace tiercel::check {
namespace {

// The first reads as NaN in every float type. The second is a large number, which survives a
// maximum that ignores NaN.
constexpr std::byte kPoisons[] = {std::byte{0xff}, std::byte{0x5a}};

}  // namespace

struct Trial::Run {
  std::list<GuardedTensor> inputs;
  std::list<GuardedTensor> outputs;
  std::optional<GuardedTensor> workspace;
  std::vector<const void*> input_addresses;
  std::vector<void*> output_addresses;
};

Trial::Trial(Device& device, Sample& sample)
    : device_(device), sample_(sample), weights_(&device, host_), pool_(host_) {
  const Case& source = sample.source();
  for (const Sample::Member& member : sample.members()) {
    std::vector<Operand>& operands = operands_.emplace_back();
    for (const Sample::Input& input : member.inputs) operands.push_back(input.operand);
    operands.insert(operands.end(), member.outputs.begin(), member.outputs.end());
    problems_.emplace_back(PrepareContext{&device, &weights_, &pool_},
                           source.steps[problems_.size()].op(), source.precision,
                           std::span(operands).first(member.inputs.size()),
                           std::span(operands).last(member.outputs.size()));
  }
}

const Prepared& Trial::Prepare(const Algorithm& algorithm) {
  return prepared_ = TryAlgorithm(algorithm, problems_[0]);
}

const Prepared& Trial::Prepare(const GroupAlgorithm& algorithm) {
  return prepared_ = TryAlgorithm(algorithm, problems_);
}

Status Trial::Place(std::byte poison, Run& run) {
  for (size_t member = 0; member < problems_.size(); ++member) {
    for (int i = 0; i < problems_[member].input_count(); ++i) {
      const Operand& operand = problems_[member].inputs()[i];
      const Sample::Input& input = sample_.members()[member].inputs[i];
      const void*& address = run.input_addresses.emplace_back();
      if (!input.passed || operand.unused) continue;
      GuardedTensor& tensor = run.inputs.emplace_back(device_, operand, poison);
      TIERCEL_TRY(tensor.Upload(&input.values));
      address = tensor.address();
    }
  }
  std::vector<Operand> outputs(problems_.back().outputs().begin(),
                               problems_.back().outputs().end());
  const std::optional<GroupKind>& group = sample_.source().group;
  if (group && IsOpen(*group)) outputs.push_back(problems_[0].outputs()[0]);
  for (const Operand& operand : outputs) {
    const bool in_place = OperandsOf(problems_.back().op()).in_place;
    const HostTensor* start = in_place ? &sample_.members().back().inputs[0].values : nullptr;
    TIERCEL_TRY(run.outputs.emplace_back(device_, operand, poison).Upload(start));
    run.output_addresses.push_back(run.outputs.back().address());
  }
  Operand scratch;
  scratch.desc =
      TensorDesc::Dense(DType::kUint8, {static_cast<int64_t>(prepared_.workspace_bytes)});
  return run.workspace.emplace(device_, scratch, poison).Upload(nullptr);
}

Status Trial::Launch(Stream& stream, const Run& run) {
  Status launched = prepared_.kernel->Run(
      {run.input_addresses, run.output_addresses, run.workspace->address(), &stream});
  TIERCEL_TRY(stream.Synchronize());
  const std::optional<Fault> fault = stream.TakeFault();
  return fault ? IndexOutOfRange(fault->index, fault->size) : std::move(launched);
}

Result<std::vector<HostTensor>> Trial::Collect(const Run& run) const {
  for (const GuardedTensor& input : run.inputs) TIERCEL_TRY(input.RequireUnchanged().In("input"));
  TIERCEL_TRY(run.workspace->Download().status().In("workspace"));
  std::vector<HostTensor> outputs;
  for (const GuardedTensor& output : run.outputs) {
    Result<HostTensor> found = output.Download();
    if (!found.ok()) return std::move(found).status().In("output");
    outputs.push_back(*std::move(found));
  }
  return outputs;
}

Status Trial::Check(Stream& stream, std::string_view algorithm) {
  if (std::getenv("TIERCEL_CHECK_LAUNCHES") != nullptr) {  // See checker.cc.
    Run run;
    TIERCEL_TRY(Place(kPoisons[0], run));
    Status ran = Launch(stream, run);
    return ran.ok() || ran.code() == sample_.Expected().status().code() ? Status() : std::move(ran);
  }
  const Result<std::vector<HostTensor>>& expected = sample_.Expected();
  Run runs[2];  // Alive together, so that their addresses differ.
  std::vector<HostTensor> found[2];
  for (int i = 0; i < 2; ++i) {
    TIERCEL_TRY(Place(kPoisons[i], runs[i]));
    Status ran = Launch(stream, runs[i]);
    if (ran.code() != expected.status().code()) {
      if (!ran.ok()) return ran;
      return Error(StatusCode::kInternal, "ran without the error '%s'",
                   expected.status().message());
    }
    TIERCEL_ASSIGN(found[i], Collect(runs[i]));
  }
  for (size_t i = 0; expected.ok() && i < expected->size(); ++i) {
    TIERCEL_TRY(RequireClose(sample_, algorithm, (*expected)[i], found[0][i]).In("output %zu", i));
    if (found[0][i].bytes != found[1][i].bytes) {
      return Error(StatusCode::kInternal, "output %zu differs between two runs", i);
    }
  }
  return {};
}

}  // namespace tiercel::check
