#include "dnn/testing/sample.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "dnn/core/elements.h"
#include "dnn/core/groups.h"
#include "dnn/core/shape_inference.h"

namespace tiercel::check {
namespace {

DType Either(DType first, DType second) { return first != DType::kUndefined ? first : second; }

Operand Describe(const Spec& layout, const TensorDesc& declared, Precision precision) {
  Operand operand;
  const DType storage = Either(layout.storage, StorageType(declared.type, precision));
  operand.desc = TensorDesc::Dense(storage, declared.shape);
  if (!layout.strides.empty()) operand.desc.strides = layout.strides;
  operand.alignment = std::max(layout.alignment, SizeOf(storage));
  return operand;
}

// Random values are exact in every type that they pass through, so that the tolerance need not
// allow for rounding the inputs. TF32 has the mantissa of float16.
HostTensor Draw(const Spec& spec, DType storage, Precision precision, std::mt19937& random) {
  const int64_t count = ElementCount(spec.shape);
  HostTensor tensor = {spec.type, spec.shape, std::vector<std::byte>(count * SizeOf(spec.type))};
  const DType computed =
      StorageType(spec.type, precision == Precision::kTf32 ? Precision::kFp16 : precision);
  const bool real = IsFloat(spec.type);
  const auto round = [](double value, DType type) {
    if (!IsHalfWidth(type)) return value;
    return CastScalar({value}, DType::kFloat64, type).real;
  };
  for (int64_t i = 0; i < count; ++i) {
    const double unit = (static_cast<double>(random()) + 0.5) * 0x1p-32;
    double value = !spec.values.empty() ? spec.values[i % spec.values.size()]
                   : real               ? round(spec.low + unit * (spec.high - spec.low), computed)
                                        : std::floor(spec.low + unit * (spec.high - spec.low + 1));
    value = round(round(value, storage), spec.file_type);
    StoreScalar(tensor.bytes.data(), spec.type, i,
                real ? Scalar{value} : CastScalar({value}, DType::kFloat64, spec.type));
  }
  return tensor;
}

Sample::Input MakeInput(const Spec& spec, bool host, Precision precision, std::mt19937& random) {
  Sample::Input input;
  input.operand = Describe(spec, TensorDesc::Dense(spec.type, spec.shape), precision);
  input.values = Draw(spec, input.operand.desc.type, precision, random);
  const int64_t count = ElementCount(spec.shape);
  const std::byte* values = input.values.bytes.data();
  if (host) {
    input.passed = false;
    input.host_values.resize(count);
    ConvertElements(values, spec.type, input.host_values.data(), DType::kInt64, count);
    input.operand.host_values = input.host_values;
  } else if (spec.constant) {
    const DType type = Either(spec.file_type, spec.type);
    input.file.resize(count * SizeOf(type) + kAlignment);
    std::byte* aligned =
        input.file.data() + -reinterpret_cast<uintptr_t>(input.file.data()) % kAlignment;
    ConvertElements(values, spec.type, aligned, type, count);
    input.operand.constant = {aligned, type, count};
  }
  return input;
}

}  // namespace

Result<Sample> Sample::Make(const Case& source) {
  Sample sample(source);
  std::mt19937 random(std::hash<std::string>()(source.name));
  InferredOutputs outputs;
  for (const Step& step : source.steps) {
    Member member;
    if (!outputs.empty()) {
      Input& link = member.inputs.emplace_back();
      link.operand = sample.members_.back().outputs[0];
      link.values = {outputs[0].type, outputs[0].shape, {}};
      link.passed = false;
    }
    for (const Spec& spec : step.inputs) {
      const bool host = std::ssize(member.inputs) >= OperandsOf(step.op()).first_host;
      member.inputs.push_back(MakeInput(spec, host, source.precision, random));
    }
    std::vector<ShapeInput> shapes;
    for (const Input& input : member.inputs) {
      shapes.push_back({input.values.type, input.values.shape, input.host_values});
    }
    TIERCEL_ASSIGN(outputs, InferOutputs(step.op(), shapes));
    if (std::ranges::all_of(outputs, [](const TensorDesc& y) { return y.elements() == 0; })) {
      return Error(StatusCode::kInvalidArgument, "a step with no output elements needs no kernel");
    }
    for (const TensorDesc& output : outputs) {
      const Spec& first = &step == &source.steps.back() ? source.output : source.between;
      member.outputs.push_back(
          Describe(member.outputs.empty() ? first : Spec(), output, source.precision));
    }
    sample.members_.push_back(std::move(member));
  }
  return sample;
}

const Result<std::vector<HostTensor>>& Sample::Expected() {
  if (expected_) return *expected_;
  for (size_t i = 0; i < members_.size() && (i == 0 || expected_->ok()); ++i) {
    if (i > 0) members_[i].inputs[0].values = (**expected_)[0];
    std::vector<reference::TensorRef> inputs;
    for (const Input& input : members_[i].inputs) inputs.push_back(input.values.ref());
    expected_.emplace(reference::Evaluate(source_->steps[i].op(), inputs));
  }
  if (expected_->ok() && source_->group && IsOpen(*source_->group)) {
    (*expected_)->push_back(members_[1].inputs[0].values);
  }
  return *expected_;
}

}  // namespace tiercel::check
