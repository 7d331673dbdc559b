#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {

// Gives each of many rows to a team of threads in one workgroup, which share out its items.
class Teams {
 public:
  static int Threads(const Limits& limits) { return std::min(limits.max_threads, 256); }

  // Launches the shader, which cooperates. Neighbouring threads take neighbouring items if those
  // are `adjacent` in memory, and else neighbouring rows.
  Teams(Shader& shader, int64_t rows, int64_t items, bool adjacent, int64_t work)
      : shader_(shader) {
    const int threads = shader.threads();
    const int cores = shader.limits().cores;
    // Longer shares spare folding, once there are threads enough to fill the GPU.
    const int64_t share = std::clamp<int64_t>(rows * items / (1024 * cores), 1, 16);
    const auto power = [](int64_t n) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(n)); };
    const int64_t least_rows =
        adjacent ? 1 : std::min(power(rows), std::clamp<int64_t>(power(rows / cores), 4, 32));
    lanes_ = static_cast<int>(std::min(power(CeilDiv(items, share)), threads / least_rows));
    const int teams = threads / lanes_;
    low_ = adjacent ? 1 : teams;
    shader.Launch(CeilDiv(rows, teams), work);
    shader.LimitGroupWork(work / std::max<int64_t>(CeilDiv(rows, teams), 1));
    turns_ = CeilDiv(items, lanes_);
    lane_ = shader.thread() / low_ % lanes_;
    const Value row =
        shader.group() * teams + (adjacent ? shader.thread() / lanes_ : shader.thread() % teams);
    exists_ = row < shader.Number(rows);
    row_ = Select(exists_, row, 0);
    items_ = shader.Number(items);
  }

  // A team past the last row repeats the first, and must store nothing.
  const Value& row() const { return row_; }
  const Value& exists() const { return exists_; }
  Value Leads() const { return exists_ & Equal(lane_, 0); }

  // The most items that a thread has.
  int64_t turns() const { return turns_; }
  // Counts a thread's items from 0.
  Value TurnOf(const Value& item) const { return item / lanes_; }
  void ForItems(FunctionRef<void(Value)> body) const { For(shader_, lane_, items_, lanes_, body); }
  Pack Fold(const Pack& values, FunctionRef<Pack(const Pack&, const Pack&)> combine) const {
    return shader_.Fold(values, low_, low_ * lanes_, combine);
  }

 private:
  Shader& shader_;
  int lanes_;
  int low_;
  int64_t turns_;
  Value lane_;
  Value row_;
  Value exists_;
  Value items_;
};

inline constexpr auto kAddEach = [](const Pack& a, const Pack& b) {
  Pack sums;
  for (int i = 0; i < a.size(); ++i) sums.push_back(a[i] + b[i]);
  return sums;
};

inline constexpr auto kMaxEach = [](const Pack& a, const Pack& b) {
  Pack tops;
  for (int i = 0; i < a.size(); ++i) tops.push_back(Max(a[i], b[i]));
  return tops;
};

}  // namespace tiercel::vulkan
