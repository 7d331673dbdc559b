#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace tiercel::graph {

// Seeded choices that are the same with any standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  // Inclusive.
  int Between(int low, int high) { return low + static_cast<int>(engine_() % (high - low + 1)); }
  bool OneIn(int count) { return Between(1, count) == 1; }
  template <class Items>
  auto Pick(const Items& items) {
    return std::begin(items)[Between(0, static_cast<int>(std::size(items)) - 1)];
  }
  template <class Item>
  Item Pick(std::initializer_list<Item> items) {
    return Pick<std::initializer_list<Item>>(items);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tiercel::graph
