#pragma once

// windows.h without the macros that take our names, and its text in UTF-16.

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>
#undef Yield

#include <cstdlib>

namespace tiercel::platform {

// A copy of UTF-8 text, for the functions whose names end in W.
class WideText {
 public:
  explicit WideText(const char* text) {
    const int size = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, nullptr, 0);
    if (size > 0) text_ = static_cast<wchar_t*>(std::calloc(size, sizeof(wchar_t)));
    if (text_ != nullptr) MultiByteToWideChar(CP_UTF8, 0, text, -1, text_, size);
  }
  WideText(const WideText&) = delete;
  WideText& operator=(const WideText&) = delete;
  ~WideText() { std::free(text_); }

  // Empty, which names no file, if the text is not UTF-8 or there is no memory.
  const wchar_t* c_str() const { return text_ != nullptr ? text_ : L""; }

 private:
  wchar_t* text_ = nullptr;
};

}  // namespace tiercel::platform
