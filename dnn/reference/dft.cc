#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "dnn/core/allocator.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

struct Complex {
  double real = 0;
  double imaginary = 0;
};

// One pass of Stockham's algorithm: `from` holds n / done transforms of length `done`, interleaved,
// and `to` gets transforms that are `radix` times as long.
void JoinTransforms(std::span<const Complex> roots, int64_t done, int64_t radix,
                    const Complex* from, Complex* to) {
  const int64_t n = std::ssize(roots);
  const int64_t count = n / (done * radix);
  for (int64_t k = 0; k < done * radix && !Interrupted(radix * count); ++k) {
    Complex* sums = to + k * count;
    std::fill_n(sums, count, Complex());
    for (int64_t r = 0, power = 0; r < radix; ++r, power = (power + k * count) % n) {
      const Complex* terms = from + (k % done * radix + r) * count;
      const Complex root = roots[power];
      for (int64_t j = 0; j < count; ++j) {
        sums[j].real += terms[j].real * root.real - terms[j].imaginary * root.imaginary;
        sums[j].imaginary += terms[j].real * root.imaginary + terms[j].imaginary * root.real;
      }
    }
  }
}

}  // namespace

size_t WorkspaceBytes(const DftOp& /*op*/, const Call& call) {
  return SaturatedSize(3 * call.inputs[0].shape[call.inputs[0].rank() - 2] * sizeof(Complex));
}

Status Compute(const DftOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const int axis = x.rank() - 2;
  const int64_t n = x.shape[axis];
  const auto length = static_cast<double>(n);
  const std::span<Complex> roots(static_cast<Complex*>(call.workspace), n);
  for (int64_t i = 0; i < n; ++i) {
    const double angle = (op.inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(i) / length;
    // Exact at the half turn, so that a real signal's last bin is real, and its phase stable.
    roots[i] = {std::cos(angle), 2 * i == n ? 0 : std::sin(angle)};
  }
  const double divisor = op.inverse ? length : 1;
  int64_t next = 0;
  for (const Dims& index : Indices(Part(x.shape, 0, axis))) {
    Complex* values = roots.data() + n;
    Complex* spare = values + n;
    for (int64_t i = 0, at = x.Offset(index); i < n; ++i, at += x.strides[axis]) {
      values[i] = {x.Real(at), x.Real(at + x.strides.back())};
    }
    for (int64_t done = 1, radix = 2; done < n; done *= radix) {
      while (n / done % radix != 0) ++radix;
      JoinTransforms(roots, done, radix, values, spare);
      std::swap(values, spare);
    }
    for (int64_t i = 0; i < n; ++i) {
      call.outputs[0].Store(next++, {values[i].real / divisor});
      call.outputs[0].Store(next++, {values[i].imaginary / divisor});
    }
  }
  return {};
}

}  // namespace tiercel::reference
