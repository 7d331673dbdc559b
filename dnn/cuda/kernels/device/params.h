#pragma once

// What the host and the kernels agree on. NVRTC compiles it too, so it includes nothing.

namespace tiercel::cuda::kernels {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxOperands = 8;

constexpr int Tiles(int size, int tile) { return (size + tile - 1) / tile; }
constexpr int Padded(int size, int tile) { return Tiles(size, tile) * tile; }
constexpr int Larger(int a, int b) { return a > b ? a : b; }

// Divides numbers that are not negative by one that is fixed at launch, with one multiplication.
struct Divisor {
  constexpr explicit Divisor(int divisor) : value(divisor) {
    while (1LL << (shift - 31) < divisor) ++shift;
    multiplier = static_cast<unsigned>(((1ULL << shift) + divisor - 1) / divisor);
  }
  constexpr int Quotient(int dividend) const {
    return static_cast<int>(1ULL * static_cast<unsigned>(dividend) * multiplier >> shift);
  }

  int value;
  int shift = 31;
  unsigned multiplier = 0;
};

// The driver's CUtensorMap.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

// Every kernel's first argument. Each kernel's header gives the order; absent inputs are null.
struct Addresses {
  const void* inputs[kMaxOperands];
  void* output;
  void* last_output = nullptr;  // The same, unless there are two.
};

// The range of a clamp.
struct Bounds {
  float low;
  float high;
};

// One spatial dimension of a sliding window: what a kernel is compiled for, and what it is told.
struct Taps {
  constexpr int Reach(int outputs) const {
    return (outputs - 1) * stride + (count - 1) * dilation + 1;
  }

  int count;
  int stride;
  int dilation;
};
struct Extent {
  int input;
  int output;
  int pad_begin;
  int pad_end;
};

// min(max(round(x * factor) + zero, low), high). A float8 needs only the factor.
struct Quantizing {
  float factor = 1;
  float zero = 0;
  Bounds bounds = {};
};

inline constexpr int kMaxNormThreads = 512;

// Inputs: x, scale, bias.
struct NormParams {
  long long rows;
  long long row_stride;
  int width;
  float epsilon;
  Quantizing quantizing;
};

// Inputs: x, weights [taps, channels], bias (float32), residual.
struct WindowParams {
  Extent y;
  Extent x;
  int channels;
  int threads;
  float scale;
  Bounds bounds;
};

inline constexpr int kPixelSumThreads = 256;
inline constexpr int kPixelSumMaxCluster = 8;

// Input: x.
struct PixelSumParams {
  Divisor lanes;
  int pixels;
  int channels;
  float scale;
};

}  // namespace tiercel::cuda::kernels
