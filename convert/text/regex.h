#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tiercel::text {

// Those that a tokenizer.json may have.
enum class RegexSyntax : uint8_t { kOniguruma, kRust };

// To PCRE2's syntax, with extended classes. What PCRE2 would read differently is rewritten or
// refused. Mistakes are left for it to find.
std::string TranslateRegex(std::string_view regex, RegexSyntax syntax);

}  // namespace tiercel::text
