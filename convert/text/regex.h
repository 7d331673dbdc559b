#pragma once

#include <string>
#include <string_view>

namespace tiercel::text {

// From Oniguruma's syntax, which tokenizer.json has, to PCRE2's with extended classes. It refuses
// what the two could read differently and it does not rewrite. Mistakes are left for PCRE2 to find.
std::string TranslateRegex(std::string_view regex);

}  // namespace tiercel::text
