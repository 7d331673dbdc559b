#include <atomic>
#include <cmath>
#include <numbers>

#include "dnn/platform/clock.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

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
