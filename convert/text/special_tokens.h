#pragma once

#include <map>
#include <string>
#include <vector>

#include "convert/text/folder.h"

namespace tiercel::text {

// Those that the files beside a tokenizer.json call special.
struct SpecialTokens {
  std::map<std::string, std::string>
      named;  // By "eos_token" and the like, as a template sees them.
  std::vector<std::string> unnamed;
};

// From the files that transformers reads them from, and by its order of precedence.
SpecialTokens ReadSpecialTokens(const ReadFile& read, const Object& tokenizer,
                                const Object& tokenizer_config);

}  // namespace tiercel::text
