#include "dnn/testing/case.h"

#include <utility>

namespace tiercel::check {
namespace {

template <class Member, class Value>
Spec With(Spec spec, Member member, Value value) {
  spec.*member = std::move(value);
  return spec;
}

}  // namespace

Spec Spec::Constant(DType stored_in_file) const {
  return With(With(*this, &Spec::constant, true), &Spec::file_type, stored_in_file);
}
Spec Spec::StoredAs(DType held) const { return With(*this, &Spec::storage, held); }
Spec Spec::Strided(const Dims& elements) const { return With(*this, &Spec::strides, elements); }
Spec Spec::Within(const Dims& whole) const {
  return Strided(TensorDesc::Dense(type, whole).strides);
}
Spec Spec::Aligned(size_t bytes) const { return With(*this, &Spec::alignment, bytes); }
Spec Spec::Between(double least, double most) const {
  return With(With(*this, &Spec::low, least), &Spec::high, most);
}
Spec Spec::Values(std::vector<double> cycle) const {
  return With(*this, &Spec::values, std::move(cycle));
}

Spec Spec::Ordered(const Dims& axes) const {
  Dims ordered(shape.size(), 0);
  int64_t stride = 1;
  for (int i = axes.size() - 1; i >= 0; --i) {
    ordered[axes[i]] = stride;
    stride *= shape[axes[i]];
  }
  return Strided(ordered);
}

Spec Floats(const Dims& shape) { return Typed(DType::kFloat32, shape); }

Spec Typed(DType type, const Dims& shape) {
  Spec spec;
  spec.type = type;
  spec.shape = shape;
  if (IsFloat(type)) return spec;
  if (type == DType::kBool) return spec.Between(0, 1);
  return IsSignedInteger(type) ? spec.Between(-128, 127) : spec.Between(0, 255);
}

Spec List(const Dims& values) {
  return Typed(DType::kInt64, {values.size()}).Values({values.begin(), values.end()});
}

Step::Step(const Op& op, std::vector<Spec> inputs) : inputs(std::move(inputs)), op_(op) {
  auto* map = std::get_if<MapOp>(&op_);
  if (ScalarProgram* program = map != nullptr ? &map->program : EpilogueOf(op_)) {
    program_ = std::make_shared<std::vector<Instruction>>(program->begin(), program->end());
    *program = *program_;
  }
}

Case::Case(std::string name, Precision precision, const Op& op, std::vector<Spec> inputs)
    : name(std::move(name)), precision(precision), steps{Step(op, std::move(inputs))} {}

Case::Case(std::string name, Precision precision, GroupKind group, std::vector<Step> members)
    : name(std::move(name)), precision(precision), steps(std::move(members)), group(group) {}

Case Case::Into(const Spec& layout) const {
  Case changed = *this;
  changed.output = layout;
  return changed;
}

}  // namespace tiercel::check
