#pragma once

#include <cstdint>
#include <vector>

#include "serialization/onnx/regex_syntax.h"

namespace tiercel::onnx::regex {

// One for each byte, and a last for the edge of the text.
inline constexpr int kColumns = 257;

// A deterministic automaton over UTF-8, as a table with a row for each state. An entry is twice the
// state that follows that byte, plus 1 if a match ends just before the byte. State 0 ends a search;
// its row gives the first state, by the byte before the match. Throws Failure if it would be huge.
std::vector<uint16_t> BuildAutomaton(const Pattern& pattern);

}  // namespace tiercel::onnx::regex
