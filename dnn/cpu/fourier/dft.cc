// The discrete Fourier transform, in doubles and in time n log n for every length n.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "dnn/cpu/fourier/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// A pass takes this many products for each element at most. Beyond it, two longer transforms cost
// about as much.
constexpr int64_t kLargestRadix = 61;

// From this length on, one transform could delay an interrupt.
constexpr int64_t kLongLine = 1 << 16;
constexpr int64_t kJoinsBetweenLooks = 1024;

// Calls body(i) for each i below `count`, unless the run is interrupted.
template <class Body>
void ForEachIndex(int64_t count, Body body) {
  for (int64_t begin = 0; begin < count; begin += kLongLine) {
    if (count > kLongLine && Interrupted()) return;
    const int64_t end = std::min(count, begin + kLongLine);
    for (int64_t i = begin; i < end; ++i) body(i);
  }
}

// The real part, then the imaginary one.
using Complex [[gnu::vector_size(16)]] = double;

Complex TimesI(Complex a) { return __builtin_shufflevector(a, a, 1, 0) * Complex{-1, 1}; }
Complex Times(Complex a, Complex b) { return a * b[0] + TimesI(a) * b[1]; }
Complex Conjugate(Complex a) { return a * Complex{1, -1}; }

// e^(-2 pi i part / whole)
Complex Root(int64_t part, int64_t whole) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole);
  return Complex{std::cos(angle), std::sin(angle)};
}

// The radix of the next pass, or 0 if `left` has only large factors.
int64_t RadixOf(int64_t left) {
  if (left % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    if (left % radix == 0) return radix;
  }
  return 0;
}

bool HasOnlySmallFactors(int64_t n) {
  while (n > 1 && RadixOf(n) != 0) n /= RadixOf(n);
  return n == 1;
}

// Stockham's forward transform, for a length with only small factors.
struct Fft {
  // Gives whichever of the two arrays holds the result.
  Complex* Transform(Complex* values, Complex* spare) const {
    for (int64_t done = 1; done < size;) {
      const int64_t radix = RadixOf(size / done);
      Join(done, radix, values, spare);
      std::swap(values, spare);
      done *= radix;
    }
    return values;
  }

  // `from` holds interleaved transforms of length `done`, and `to` gets those `radix` times as
  // long.
  void Join(int64_t done, int64_t radix, const Complex* from, Complex* to) const {
    const int64_t apart = size / radix;
    const int64_t count = apart / done;
    for (int64_t k = 0; k < done && (size < kLongLine || !Interrupted(radix * count));
         ++k, from += radix * count, to += count) {
      for (int64_t j = 0; j < count; ++j) {
        if (j % kJoinsBetweenLooks == kJoinsBetweenLooks - 1 && Interrupted()) return;
        const auto term = [&](int64_t r) {
          return Times(from[r * count + j], roots[k * count * r]);
        };
        if (radix == 4) {
          const Complex a = from[j], b = term(1), c = term(2), d = term(3);
          to[j] = (a + c) + (b + d);
          to[j + apart] = (a - c) - TimesI(b - d);
          to[j + 2 * apart] = (a + c) - (b + d);
          to[j + 3 * apart] = (a - c) + TimesI(b - d);
          continue;
        }
        Complex terms[kLargestRadix];
        for (int64_t r = 1; r < radix; ++r) terms[r] = term(r);
        for (int64_t step = 0; step < size; step += apart) {
          Complex sum = from[j];
          for (int64_t r = 1, power = step; r < radix; ++r) {
            sum += Times(terms[r], roots[power]);
            power += power + step < size ? step : step - size;
          }
          to[j + step] = sum;
        }
      }
    }
  }

  int64_t size;
  const Complex* roots;
};

// A length with a large factor becomes a convolution with a chirp, after Bluestein.
struct Tables {
  Fft fft;
  const Complex* chirp = nullptr;   // Null if `fft` has the length itself.
  const Complex* filter = nullptr;  // The transform of the chirp's conjugate, over its length.
};

Result<Tables> MakeTables(BumpAllocator& pool, int64_t n) {
  const bool direct = HasOnlySmallFactors(n);
  const int64_t size = direct ? n : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * n - 1));
  const uint64_t count =
      std::min<uint64_t>(direct ? n : 3 * size + n, UINT64_MAX / sizeof(Complex));
  TIERCEL_ASSIGN(void* memory, pool.Allocate(SaturatedSize(count * sizeof(Complex))));
  auto* const roots = static_cast<Complex*>(memory);
  ForEachIndex(size, [=](int64_t i) { roots[i] = Root(i, size); });
  TIERCEL_TRY(CheckInterrupt());
  const Fft fft = {size, roots};
  if (direct) return Tables{fft};

  Complex* const chirp = roots + size;
  Complex* const filter = chirp + n;
  ForEachIndex(size, [=](int64_t i) { filter[i] = Complex{}; });
  for (int64_t i = 0, square = 0; i < n && !Interrupted(16);
       square = (square + 2 * i + 1) % (2 * n), ++i) {
    chirp[i] = Root(square, 2 * n);
    filter[i] = filter[(size - i) % size] = Conjugate(chirp[i]) / static_cast<double>(size);
  }
  const Complex* transformed = fft.Transform(filter, filter + size);
  TIERCEL_TRY(CheckInterrupt());
  return Tables{fft, chirp, transformed};
}

class DftKernel final : public CpuKernel {
 public:
  DftKernel(const CpuDevice& device, const DftOp& op, const TensorDesc& x, const Tables& tables)
      : tables_(tables),
        inverse_(op.inverse),
        wide_(x.type == DType::kFloat64),
        length_(x.shape[x.rank() - 2]),
        lines_(x.elements() / 2 / length_),
        threads_(device.ThreadsFor(30 * static_cast<double>(lines_ * tables.fft.size))),
        values_(Reserve<Complex>(2 * tables.fft.size, threads_)) {}

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, lines_, [&](int64_t begin, int64_t end, int slot) {
      Complex* values = values_.In(args, slot);
      for (int64_t line = begin; line < end; ++line) {
        wide_ ? TransformLine<double>(args, line, values)
              : TransformLine<float>(args, line, values);
      }
    });
    return {};
  }

 private:
  // The inverse is the forward transform between two conjugations.
  template <class T>
  void TransformLine(const RunArgs& args, int64_t line, Complex* values) const {
    const T* x = static_cast<const T*>(args.inputs[0]) + 2 * length_ * line;
    T* y = static_cast<T*>(args.outputs[0]) + 2 * length_ * line;
    const Complex signs = {1, inverse_ ? -1.0 : 1.0};
    bool is_real = true;
    ForEachIndex(length_, [&](int64_t i) {
      values[i] = Complex{x[2 * i], x[2 * i + 1]} * signs;
      is_real &= x[2 * i + 1] == 0;
    });
    const Complex* result = Forward(values);
    const Complex factors = inverse_ ? signs / static_cast<double>(length_) : signs;
    ForEachIndex(length_, [&](int64_t i) {
      const Complex value = result[i] * factors;
      y[2 * i] = static_cast<T>(value[0]);
      y[2 * i + 1] = static_cast<T>(value[1]);
    });
    // A real signal's first and middle bins are real. Rounding must not turn their phases.
    if (is_real) y[1] = y[length_ % 2 == 0 ? length_ + 1 : 1] = 0;
  }

  const Complex* Forward(Complex* values) const {
    const Fft& fft = tables_.fft;
    Complex* const spare = values + fft.size;
    if (tables_.chirp == nullptr) return fft.Transform(values, spare);
    const Complex* const chirp = tables_.chirp;
    ForEachIndex(fft.size, [&](int64_t i) {
      values[i] = i < length_ ? Times(values[i], chirp[i]) : Complex{};
    });
    const Complex* spectrum = fft.Transform(values, spare);
    ForEachIndex(fft.size,
                 [&](int64_t i) { values[i] = Conjugate(Times(spectrum[i], tables_.filter[i])); });
    const Complex* convolved = fft.Transform(values, spare);
    ForEachIndex(length_, [&](int64_t i) { values[i] = Times(Conjugate(convolved[i]), chirp[i]); });
    return values;
  }

  Tables tables_;
  bool inverse_;
  bool wide_;
  int64_t length_;
  int64_t lines_;
  Parallelism threads_;
  Scratch<Complex> values_;
};

}  // namespace

Prepared PrepareDft(Problem& problem) {
  const TensorDesc& x = RequireDense(problem, 0, RequireNumberOutput(problem));
  TIERCEL_ASSIGN(const Tables tables, MakeTables(problem.pool(), x.shape[x.rank() - 2]));
  return NewKernel<DftKernel>(problem, CpuDevice::Of(problem), problem.op<DftOp>(), x, tables);
}

}  // namespace tiercel::cpu
