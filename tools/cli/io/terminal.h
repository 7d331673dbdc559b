// Text for people. Names come from files of any origin, so none reaches a terminal unescaped.
#pragma once

#include <cstddef>
#include <format>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace tiercel::cli {

// Spells out as \xNN the bytes that are not UTF-8, and the characters that control a terminal or
// reorder what it shows. Line feeds count among them.
std::string Printable(std::string_view text);

namespace terminal_detail {

void Print(std::string_view format, std::format_args values);

template <typename Value>
auto Escape(const Value& value) {
  if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else {
    return Printable(value);
  }
}

}  // namespace terminal_detail

// std::format to standard output, with every string made Printable.
template <typename... Values>
void Print(std::format_string<decltype(terminal_detail::Escape(std::declval<Values>()))...> format,
           const Values&... values) {
  [&](const auto&... escaped) {
    terminal_detail::Print(format.get(), std::make_format_args(escaped...));
  }(terminal_detail::Escape(values)...);
}

// Writes a message of one or more lines to standard error.
void Complain(std::string_view message);

// A bar on standard error, if that is a terminal. It is erased when the work is done or fails.
class Progress {
 public:
  explicit Progress(std::string title) : title_(std::move(title)) {}
  Progress(const Progress& other) : title_(other.title_) {}
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Erase(); }

  // A total of 0 shows only the title.
  void operator()(size_t done, size_t total);

 private:
  void Erase();

  std::string title_;
  std::string shown_;
};

// Returns `work()`, which cannot tell how far it has come.
template <typename Work>
auto WhileShowing(const char* title, const Work& work) {
  Progress progress(title);
  progress(0, 0);
  return work();
}

}  // namespace tiercel::cli
