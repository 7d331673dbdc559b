// Needs Index, X, Y, Scale, Bias, kCenter and kInputs. The rows, the scale and the bias are dense.

#include "dnn/cuda/generated/device/row.cuh"
#include "dnn/cuda/generated/device/team.cuh"

TIERCEL_KERNEL(normalize, NormParams) {
  using Real = Wide<X>;
  ReleaseLaterKernels();
  const Team team(p.line.teams);
  const Row row(at, p.line, team.row);
  AwaitEarlierKernels();

  // Rows of millions would lose digits in a float sum, so runs of them are summed as doubles.
  const auto mean_of = [&](auto term) {
    constexpr int kRun = 8;
    double total = 0;
    for (Index first = team.lane; first < row.length; first += kRun * team.lanes) {
      Real run = 0;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (first + i * team.lanes < row.length) run += term(row.Load(first + i * team.lanes));
      }
      total += run;
    }
    return static_cast<Real>(team.Fold(total, [](double a, double b) { return a + b; }) /
                             p.line.length);
  };
  const Real mean = kCenter ? mean_of([](Real x) { return x; }) : 0;
  const Real factor =
      1 / sqrt(mean_of([&](Real x) { return (x - mean) * (x - mean); }) + p.epsilon);
#pragma unroll 4
  for (Index i = team.lane; i < row.length; i += team.lanes) {
    Real y = (row.Load(i) - mean) * factor;
    if (kInputs > 1) y *= Widen(static_cast<const Scale*>(at.inputs[1])[i]);
    if (kInputs > 2) y += Widen(static_cast<const Bias*>(at.inputs[2])[i]);
    row.Store(i, y);
  }
}
