#include "tools/cli/io/terminal.h"

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <cuchar>

#include "dnn/platform/process.h"

namespace tiercel::cli {
namespace {

bool IsControl(char32_t c) {
  const bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return c < 0x20 || (c >= 0x7f && c <= 0x9f) || reorders;
}

}  // namespace

std::string Printable(std::string_view text) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  std::string result;
  while (!text.empty()) {
    char32_t character = 0;
    std::mbstate_t state = {};
    size_t size = std::mbrtoc32(&character, text.data(), text.size(), &state);
    if (size > text.size() || IsControl(character)) {
      result += std::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
      size = 1;
    } else {
      result += text.substr(0, size);
    }
    text.remove_prefix(size);
  }
  uselocale(before);
  return result;
}

void terminal_detail::Print(std::string_view format, std::format_args values) {
  const std::string text = std::vformat(format, values);
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void Complain(std::string_view message) {
  std::fflush(stdout);
  for (const char* prefix = "tiercel: "; !message.empty(); prefix = "  ") {
    const std::string_view line = message.substr(0, message.find('\n'));
    std::fprintf(stderr, "%s%s\n", prefix, Printable(line).c_str());
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  }
}

void Progress::operator()(size_t done, size_t total) {
  constexpr size_t kWidth = 30;
  if (!platform::StandardErrorIsTerminal()) return;
  if (total != 0 && done >= total) return Erase();
  std::string line = title_ + "...";
  if (total != 0) {
    std::string bar(kWidth * done / total, '#');
    bar.resize(kWidth, ' ');
    line = title_ + " [" + bar + "] " + std::to_string(100 * done / total) + "%";
  }
  if (line == shown_) return;
  std::fflush(stdout);
  std::fprintf(stderr, "\r%s\x1b[K", line.c_str());
  shown_ = std::move(line);
}

void Progress::Erase() {
  if (!shown_.empty()) std::fputs("\r\x1b[K", stderr);
  shown_.clear();
}

}  // namespace tiercel::cli
