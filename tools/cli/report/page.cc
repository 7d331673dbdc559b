#include "tools/cli/report/page.h"

#include "tools/cli/report/page_text.h"

namespace tiercel::cli {

std::string FillPage(std::string_view json) {
  constexpr std::string_view kPlace = "{{report}}";
  // In JSON it stands only inside strings. With none, no name can end the script element.
  std::string escaped;
  for (const char c : json) c == '<' ? escaped += "\\u003c" : escaped += c;
  std::string page(kPageText, kPageTextSize);
  return page.replace(page.find(kPlace), kPlace.size(), escaped);
}

}  // namespace tiercel::cli
