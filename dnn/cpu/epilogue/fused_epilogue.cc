#include "dnn/cpu/epilogue/fused_epilogue.h"

#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/selection/operators.h"

namespace tiercel::cpu {
namespace {

// clang-format off
ElementLoop LoopOf(Activation activation, const Microkernels& simd) {
  switch (activation) {
    case Activation::kGelu: return simd.float_loop(Opcode::kGelu);
    case Activation::kGeluTanh: return simd.float_loop(Opcode::kGeluTanh);
    case Activation::kSilu: return simd.float_loop(Opcode::kSilu);
    case Activation::kHardSwish: return simd.float_loop(Opcode::kHardSwish);
    case Activation::kSigmoid: return simd.float_loop(Opcode::kSigmoid);
    case Activation::kTanh: return simd.float_loop(Opcode::kTanh);
    case Activation::kNone: case Activation::kClamp: break;
  }
  return nullptr;
}
// clang-format on

}  // namespace

std::optional<FusedEpilogue> FusedEpilogue::Match(Problem& problem) {
  std::optional<ExtendedEpilogue> form;
  if constexpr (kIsFullBuild) {
    form = MatchExtendedEpilogue(problem);
  } else if (const std::optional<StandardEpilogue> standard = MatchStandardEpilogue(problem)) {
    form = {*standard};
  }
  if (!form) return std::nullopt;
  const TensorDesc& y = problem.output();
  FusedEpilogue fused;
  fused.output_stride_ = RequireOutputMatrix(problem);
  fused.simd_ = &CpuDevice::Of(problem).simd();
  fused.form_ = *form;
  fused.activation_ = LoopOf(form->activation, *fused.simd_);
  if (form->bias >= 0) RequireDense(problem, form->bias);
  if (form->residual >= 0) {
    const int64_t elements = problem.input(form->residual).elements();
    if (elements == y.shape.back()) {
      RequireDense(problem, form->residual);
    } else if (elements == y.elements()) {
      fused.residual_stride_ = RequireMatrix(problem, form->residual);
    } else {
      return std::nullopt;
    }
  }
  return fused;
}

RegisterEpilogue FusedEpilogue::InRegisters(const RunArgs& args, int64_t row,
                                            int64_t column) const {
  // Sums start from the bias, so a scale leaves everything for later.
  if (form_.scale != 1) return kNoEpilogue;
  RegisterEpilogue epilogue = {nullptr, nullptr, residual_stride_, form_.low, form_.high};
  if (form_.bias >= 0) epilogue.bias = FloatInput(args, form_.bias) + column;
  if (form_.residual >= 0 && !form_.residual_after_activation) {
    epilogue.residual = FloatInput(args, form_.residual) + row * residual_stride_ + column;
  }
  return epilogue;
}

void FusedEpilogue::Complete(const RunArgs& args, Part rows, Part columns, float* block,
                             int64_t stride) const {
  const bool scaled = form_.scale != 1;
  if (!scaled && !has_function() && !form_.residual_after_activation) return;
  Apply(args, rows, columns, block, stride, scaled);
}

void FusedEpilogue::ApplyWhole(const RunArgs& args, Part rows, Part columns, float* block,
                               int64_t stride) const {
  Apply(args, rows, columns, block, stride, true);
}

void FusedEpilogue::ApplyFunction(float* y, int64_t count) const {
  using enum ParametricActivation;
  if (activation_ != nullptr) activation_(y, nullptr, nullptr, y, count);
  if (form_.parametric == kLeakyRelu) simd_->leaky_relu(y, count, form_.slope);
  if (form_.parametric == kSwish) simd_->swish(y, count, form_.slope);
}

void FusedEpilogue::Apply(const RunArgs& args, Part rows, Part columns, float* block,
                          int64_t stride, bool whole) const {
  if (!whole && !form_.residual_after_activation && stride == columns.size) {
    return ApplyFunction(block, rows.size * columns.size);
  }
  const ElementLoop add = simd_->float_loop(Opcode::kAdd);
  for (int64_t row = rows.begin; row < rows.end(); ++row) {
    float* y = block + (row - rows.begin) * stride;
    const auto add_input = [&](int input, int64_t offset) {
      if (input < 0) return;
      add(y, FloatInput(args, input) + offset + columns.begin, nullptr, y, columns.size);
    };
    if (whole) {
      if (form_.scale != 1) {
        simd_->scale_and_clamp(y, columns.size, form_.scale, kNoEpilogue.low, kNoEpilogue.high);
      }
      add_input(form_.bias, 0);
      if (!form_.residual_after_activation) add_input(form_.residual, row * residual_stride_);
      if (form_.activation == Activation::kClamp) {
        simd_->scale_and_clamp(y, columns.size, 1, form_.low, form_.high);
      }
    }
    ApplyFunction(y, columns.size);
    if (form_.residual_after_activation) add_input(form_.residual, row * residual_stride_);
  }
}

}  // namespace tiercel::cpu
