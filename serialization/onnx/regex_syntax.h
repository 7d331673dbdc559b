#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

// Regular expressions in RE2's syntax, which ONNX's operators use. No library gives out the
// automaton of one, and the runtime has no room for a library of them.

namespace tiercel::onnx::regex {

// Inclusive ranges of code points.
using Characters = std::vector<std::pair<int32_t, int32_t>>;

struct Pattern {
  enum class Kind : uint8_t {
    kCharacter,
    kByte,
    kSequence,
    kChoice,
    kRepeat,
    // These match no text.
    kStart,
    kEnd,
    kBoundary,
    kNoBoundary,
  };
  static constexpr int kUnbounded = -1;

  Kind kind = Kind::kSequence;
  Characters characters = {};
  std::vector<Pattern> parts = {};  // One for kRepeat.
  int least = 0;
  int most = 0;
};

// Throws Failure.
Pattern Parse(std::string_view text);
// Matches only from the start of a text to its end.
Pattern Whole(Pattern pattern);

}  // namespace tiercel::onnx::regex
