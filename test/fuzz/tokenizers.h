#pragma once

#include <string_view>

// Two of Target::read. Each uses the tokenizer, and throws if it breaks one of its promises.

namespace tiercel::fuzz {

// A line each holds tokenizer.json, a text to encode, and the folder's other files of settings.
bool ReadTokenizer(std::string_view file);
// The attachment that tokenizer.json becomes.
bool ReadTokenizerTables(std::string_view file);

}  // namespace tiercel::fuzz
