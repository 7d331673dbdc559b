#pragma once

#include <algorithm>
#include <cstdint>

namespace tiercel::cpu {

// Numbers the tasks of sequences that each have their own count of them, known only in a run.
class SequenceTasks {
 public:
  struct Task {
    int64_t sequence;
    int64_t index;  // Among that sequence's.
  };

  // `firsts` has room for one more than there are sequences.
  SequenceTasks(int64_t* firsts, int64_t sequences, auto count_of)
      : firsts_(firsts), sequences_(sequences) {
    firsts[0] = 0;
    for (int64_t s = 0; s < sequences; ++s) firsts[s + 1] = firsts[s] + count_of(s);
  }

  int64_t count() const { return firsts_[sequences_]; }
  Task operator[](int64_t task) const {
    const int64_t* first = std::upper_bound(firsts_, firsts_ + sequences_, task) - 1;
    return {first - firsts_, task - *first};
  }

 private:
  const int64_t* firsts_;
  int64_t sequences_;
};

}  // namespace tiercel::cpu
