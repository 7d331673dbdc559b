#include "dnn/vulkan/reduce/algorithms.h"
#include "dnn/vulkan/reduce/rows.h"
#include "dnn/vulkan/shader/math.h"
#include "dnn/vulkan/shader/program.h"

namespace tiercel::vulkan {
namespace {

Opcode OpcodeOf(ReduceKind kind) {
  constexpr Opcode kOpcodes[] = {Opcode::kAdd, Opcode::kAdd, Opcode::kMax, Opcode::kMin,
                                 Opcode::kMul};
  return kOpcodes[static_cast<int>(kind)];
}

Value IdentityOf(Shader& shader, Opcode opcode, DType type) {
  Value identity = opcode == Opcode::kMul ? 1 : 0;
  if (opcode == Opcode::kMax || opcode == Opcode::kMin) {
    const bool lowest = opcode == Opcode::kMax;
    const auto highest =
        static_cast<int64_t>(UINT64_MAX >> (64 - 8 * SizeOf(type) + IsSignedInteger(type)));
    identity = IsFloat(type) ? Value(lowest ? -kInfinity : kInfinity)
                             : Value(!lowest                 ? highest
                                     : IsSignedInteger(type) ? ~highest
                                                             : 0);
  }
  return identity.In(shader, HeldAs(type));
}

}  // namespace

Prepared PrepareReduce(Problem& problem) {
  const ReduceKind kind = problem.op<ReduceOp>().kind;
  const TensorDesc& x = problem.input(0);
  const DType type = x.type;
  // Their sums are wider than their elements until they have been divided.
  const bool narrow_mean = kind == ReduceKind::kMean && !IsFloat(type) && SizeOf(type) < 8;
  if (type == DType::kBool || narrow_mean) return Decline("this type");
  unsigned axes = 0;
  for (const int64_t axis : problem.inputs()[1].host_values) {
    axes |= 1u << (axis < 0 ? axis + x.rank() : axis);
  }
  Shader shader(problem, Teams::Threads(LimitsOf(problem)), true);
  const Rows::Member members[] = {Rows::Input(shader, 0)};
  const Rows rows(shader, members, axes);
  const Opcode opcode = OpcodeOf(kind);
  const bool scales = kind == ReduceKind::kMean && IsFloat(type);
  const MeanScale mean(shader, rows.length());
  // Threads exchange words, so a 64-bit integer travels as two.
  const DType carried = IsFloat(type) ? DType::kFloat32 : type;
  const auto encode = [&](const Value& value) { return Encode(shader, carried, {value}); };
  const auto decode = [&](const Pack& words) { return Decode(carried, words, 1)[0]; };
  Value result = decode(rows.Reduce(
      encode(IdentityOf(shader, opcode, type)),
      [&](const Pack& so_far, Value element, Value /*position*/) {
        return encode(
            Compute(opcode, type, decode(so_far), scales ? element * mean.share : element));
      },
      [&](const Pack& a, const Pack& b) {
        return encode(Compute(opcode, type, decode(a), decode(b)));
      }));
  if (scales && rows.length() == 0) {
    // A driver may fold a division of the constant 0 to 0.
    result = std::numeric_limits<double>::quiet_NaN();
  } else if (kind == ReduceKind::kMean) {
    const Value count = shader.Number(rows.length()).In(shader, Type::kInt);
    result = Compute(Opcode::kDiv, type, result,
                     scales ? mean.divisor : Apply(spv::OpUConvert, Type::kLong, {count}));
  }
  If(rows.teams().Leads(), [&] { shader.Output().Store(rows.teams().row(), {result}); });
  return MakeKernel({&shader});
}

// A thread for each line.
Prepared PrepareScan(Problem& problem) {
  const ScanOp& op = problem.op<ScanOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const int64_t axis = (problem.inputs()[1].host_values[0] + x.rank()) % x.rank();
  // Beyond this, float32 sums drift, and one thread takes too long.
  if (x.type == DType::kBool || x.shape[axis] > 16384) return Decline("such lines");
  const Opcode opcode = op.product ? Opcode::kMul : Opcode::kAdd;
  Shader shader(problem, 64);
  shader.ForEach(y.elements() / y.shape[axis], 64 * y.elements(), [&](Value line) {
    const Value from = shader.OffsetAt(gpu::Select(x, ~(1u << axis)), line);
    const Value to = shader.OffsetAt(gpu::Select(y, ~(1u << axis)), line);
    const Variable total(shader, IdentityOf(shader, opcode, x.type));
    For(shader, 0, shader.Number(x.shape[axis]), 1, [&](Value i) {
      const Value before = total;
      total.Set(Compute(opcode, x.type, before,
                        shader.Input(0).Load(from + i * shader.Number(x.strides[axis]))[0]));
      shader.Output().Store(to + i * shader.Number(y.strides[axis]),
                            {op.exclusive ? before : total});
    });
  });
  return MakeKernel({&shader});
}

// What ArgMax and ArgMin become.
Prepared PrepareTop1(Problem& problem) {
  const TopKOp& op = problem.op<TopKOp>();
  if (!IsFloat(problem.input(0).type)) return Decline("integers");
  if (problem.output().shape[op.axis] != 1) return Decline("more than one result");
  Shader shader(problem, Teams::Threads(LimitsOf(problem)), true);
  const Rows::Member members[] = {Rows::Input(shader, 0)};
  const Rows rows(shader, members, 1u << op.axis);
  const auto better = [&](const Pack& a, const Pack& b) {
    const Value& high = op.smallest ? b[0] : a[0];
    const Value& low = op.smallest ? a[0] : b[0];
    const Value ties = Equal(high, low) | (IsNan(high) & IsNan(low));
    const Value first = Select(ties, a[1] < b[1], (high > low) | IsNan(high));
    return Pack{Select(first, a[0], b[0]), Select(first, a[1], b[1])};
  };
  const double worst = op.smallest ? std::numeric_limits<double>::quiet_NaN() : -kInfinity;
  const Pack best = rows.Reduce(
      {worst, INT32_MAX},
      [&](const Pack& so_far, Value x, Value position) { return better(so_far, {x, position}); },
      better);
  If(rows.teams().Leads(), [&] {
    shader.Output(0).Store(rows.teams().row(), {best[0]});
    shader.Output(1).Put(rows.teams().row(), {best[1], 0}, 1);
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
