#include "dnn/vulkan/reduce/algorithms.h"
#include "dnn/vulkan/reduce/rows.h"
#include "dnn/vulkan/shader/math.h"

namespace tiercel::vulkan {
namespace {

// The members are x, y, and perhaps a scale and a bias.
Prepared Normalize(Shader& shader, std::span<const Rows::Member> members, unsigned axes,
                   float epsilon, bool center) {
  const Rows rows(shader, members, axes);
  const MeanScale scale(shader, rows.length());
  const Pack survey = rows.Reduce(
      {0.0, 0.0},
      [&](const Pack& so_far, Value x, Value /*position*/) {
        return Pack{Fma(x, scale.share, so_far[0]), Max(so_far[1], Abs(x))};
      },
      [](const Pack& a, const Pack& b) { return Pack{a[0] + b[0], Max(a[1], b[1])}; });
  const Value rough_mean = center ? survey[0] / scale.divisor : 0;
  // Keeps the squares within float32's range.
  const Value zoom = Select(survey[1] > 0x1p40, 0x1p-80,
                            Select((survey[1] < 0x1p-40) & (epsilon < 0x1p-60f), 0x1p64, 1.0));
  const auto deviation = [&](const Value& x) { return (x - rough_mean) * zoom; };
  const Pack moments = rows.Reduce(
      {0.0, 0.0},
      [&](const Pack& so_far, Value x, Value /*position*/) {
        const Value d = deviation(x);
        return Pack{so_far[0] + d, Fma(d, d, so_far[1])};
      },
      kAddEach);
  // The deviations' own mean is what the rough mean missed.
  const Value count = ToFloat(shader.Number(rows.length()).In(shader, Type::kInt));
  const Value shift = center ? Divide(moments[0], count) : 0;
  const Value variance = moments[1] / count - shift * shift;
  const Value floor =
      epsilon > 0 ? Max(zoom * double{epsilon} * zoom, 0x1p-126) : zoom * double{epsilon} * zoom;
  const Value factor = 1.0 / Sqrt(Select(variance < 0.0, 0.0, variance) + floor);
  If(rows.teams().exists(), [&] {
    rows.teams().ForItems([&](Value item) {
      Pack y = rows.Load(0, item);
      const Pack gain = members.size() > 2 ? rows.Load(2, item) : Pack(y.size(), 1);
      const Pack bias = members.size() > 3 ? rows.Load(3, item) : Pack(y.size(), 0);
      for (int i = 0; i < y.size(); ++i)
        y[i] = (deviation(y[i]) - shift) * factor * gain[i] + bias[i];
      rows.Store(1, item, y);
    });
  });
  return MakeKernel({&shader});
}

}  // namespace

Prepared PrepareNorm(Problem& problem) {
  const NormOp& op = problem.op<NormOp>();
  Shader shader(problem, Teams::Threads(LimitsOf(problem)), true);
  InlineVector<Rows::Member, 4> members = {Rows::Input(shader, 0), Rows::Output(shader)};
  for (int i = 1; i < problem.input_count(); ++i) {
    members.push_back(Rows::Input(shader, i));
    members.back().desc = Broadcasted(problem.input(i), problem.output().shape);
  }
  return Normalize(shader, members, ~0u << op.axis, op.epsilon, op.center);
}

Prepared PrepareGroupNorm(Problem& problem) {
  const GroupNormOp& op = problem.op<GroupNormOp>();
  const TensorDesc& x = problem.RequireInput(0);
  const int64_t channels = x.shape.back();
  const Dims shape = {x.shape[0], x.elements() / x.shape[0] / channels, op.groups,
                      channels / op.groups};
  Shader shader(problem, Teams::Threads(LimitsOf(problem)), true);
  Rows::Member members[] = {Rows::Input(shader, 0), Rows::Output(shader)};
  for (Rows::Member& member : members) member.desc = TensorDesc::Dense(member.desc.type, shape);
  return Normalize(shader, members, 0b1010, op.epsilon, true);
}

Prepared PrepareSoftmax(Problem& problem) {
  const SoftmaxOp& op = problem.op<SoftmaxOp>();
  Shader shader(problem, Teams::Threads(LimitsOf(problem)), true);
  const Rows::Member members[] = {Rows::Input(shader, 0), Rows::Output(shader)};
  const Rows rows(shader, members, 1u << op.axis);
  const Value top = rows.Reduce(
      {-kInfinity},
      [](const Pack& so_far, Value x, Value /*position*/) { return Pack{Max(so_far[0], x)}; },
      kMaxEach)[0];
  // The maxima's terms are kept apart, so that the logarithm of a total near 1 keeps its digits.
  const Pack sums = rows.Reduce(
      {0.0, 0.0},
      [&](const Pack& so_far, Value x, Value /*position*/) {
        const Value is_top = Equal(x - top, 0.0);
        return kAddEach(so_far, {Select(is_top, 1.0, 0.0), Select(is_top, 0.0, Exp(x - top))});
      },
      kAddEach);
  const Value total = op.log ? ApplyToFloats(Opcode::kLog1p, sums[0] - 1.0 + sums[1], {})
                             : 1.0 / (sums[0] + sums[1]);
  If(rows.teams().exists(), [&] {
    rows.teams().ForItems([&](Value item) {
      Pack y = rows.Load(0, item);
      for (Value& x : y) x = op.log ? x - top - total : Exp(x - top) * total;
      rows.Store(1, item, y);
    });
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
