#include <algorithm>
#include <atomic>
#include <cmath>
#include <numbers>
#include <utility>

#include "dnn/platform/clock.h"
#include "dnn/reference/kernels.h"

// Fourier transforms, determinants and random numbers.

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

// By elimination with partial pivoting, which overwrites the matrix.
double Determinant(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t k = 0; k < n && product != 0 && !Interrupted((n - k) * (n - k)); ++k) {
    double* const row = matrix + k * n;
    double* pivot = row;
    for (double* other = row + n; other < matrix + n * n; other += n) {
      if (std::abs(other[k]) > std::abs(pivot[k])) pivot = other;
    }
    if (pivot != row) std::swap_ranges(row, row + n, pivot);
    product *= pivot != row ? -row[k] : row[k];
    for (double* other = row + n; row[k] != 0 && other < matrix + n * n; other += n) {
      const double factor = other[k] / row[k];
      for (int64_t j = k + 1; j < n; ++j) other[j] -= factor * row[j];
    }
  }
  return product;
}

// Steele, Lea and Flood's SplitMix64.
uint64_t NextBits(uint64_t& state) {
  uint64_t bits = state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

uint64_t Mixed(uint64_t a, uint64_t b) {
  b += NextBits(a);
  return NextBits(b);
}

uint64_t FreshState() {
  static std::atomic<uint64_t> draws;
  return Mixed(platform::WallNanoseconds(), draws++);
}

}  // namespace

size_t WorkspaceBytes(const DftOp& /*op*/, const Call& call) {
  return 3 * call.inputs[0].shape[call.inputs[0].rank() - 2] * sizeof(Complex);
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

size_t WorkspaceBytes(const DetOp& /*op*/, const Call& call) {
  const int64_t n = call.inputs[0].shape.back();
  return n * n * sizeof(double);
}

Status Compute(const DetOp& /*op*/, const Call& call) {
  const Tensor& x = call.inputs[0];
  const int64_t n = x.shape.back();
  auto* const matrix = static_cast<double*>(call.workspace);
  int64_t next = 0;
  for (const Dims& index : Indices(call.outputs[0].shape)) {
    const int64_t first = x.Offset(index);
    for (int64_t i = 0; i < n * n; ++i) {
      matrix[i] = x.Real(first + i / n * x.strides[x.rank() - 2] + i % n * x.strides.back());
    }
    call.outputs[0].Store(next++, {Determinant(matrix, n)});
  }
  return {};
}

Status Compute(const RandomOp& op, const Call& call) {
  const Tensor& y = call.outputs[0];
  uint64_t state = op.seed != 0 ? Mixed(op.seed, call.serial) : FreshState();
  // No more bits than the output holds, so that none rounds up to 1.
  const int digits = op.normal || y.type == DType::kFloat64 ? 53
                     : y.type == DType::kFloat32            ? 24
                     : y.type == DType::kFloat16            ? 11
                                                            : 8;
  const double unit = std::ldexp(1.0, -digits);
  const auto uniform = [&] { return static_cast<double>(NextBits(state) >> (64 - digits)) * unit; };
  for (int64_t i = 0, count = y.elements(); i < count && !Interrupted(1); ++i) {
    double value = uniform();
    if (op.normal) {  // Box and Muller's transform.
      value = std::sqrt(-2 * std::log(1 - value)) * std::cos(2 * std::numbers::pi * uniform());
    }
    y.Store(i, {value});
  }
  return {};
}

}  // namespace tiercel::reference
