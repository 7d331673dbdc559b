// Judges the random graphs of a range of seeds. It reports each thousand, so a run can be resumed.

#include <algorithm>
#include <iostream>
#include <string>

#include "test/graphs/search.h"

int main(int argc, char** argv) {
  constexpr uint64_t kBatch = 1000;
  if (argc != 3 && argc != 4) {
    std::cerr << "usage: search FIRST_SEED COUNT [DEVICE]\n";
    return 2;
  }
  const uint64_t end = std::stoull(argv[1]) + std::stoull(argv[2]);
  const tiercel::graph::Subject subject = {.device = argc == 4 ? argv[3] : "cpu"};
  bool agreed = true;
  for (uint64_t first = std::stoull(argv[1]); first < end; first += kBatch) {
    const uint64_t count = std::min(kBatch, end - first);
    const tiercel::graph::Findings found = Search(first, count, subject);
    std::cout << found.faults << "seeds " << first << " to " << first + count - 1 << ": "
              << found.Counts() << '\n'
              << std::flush;
    agreed &= found.disagreed == 0;
  }
  return agreed ? 0 : 1;
}
