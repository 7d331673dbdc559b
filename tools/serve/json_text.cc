#include "tools/serve/json_text.h"

#include <boost/json/src.hpp>  // The library itself, which is compiled here and nowhere else.
#include <boost/nowide/utf/convert.hpp>
#include <charconv>
#include <cmath>

namespace tiercel::serve {
namespace {

std::string AsUtf8(std::string_view text) {
  return boost::nowide::utf::convert_string<char>(text.data(), text.data() + text.size());
}

}  // namespace

bool IsUtf8(std::string_view text) { return AsUtf8(text) == text; }

std::string Quoted(std::string_view text) {
  return boost::json::serialize(boost::json::string_view(AsUtf8(text)));
}

void AppendReal(double value, std::string& text) {
  if (!std::isfinite(value)) {
    text += std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    return;
  }
  char digits[32];
  const std::string_view number(digits, std::to_chars(digits, std::end(digits), value).ptr);
  text += number;
  if (number.find_first_of(".e") == std::string_view::npos) text += ".0";
}

}  // namespace tiercel::serve
