#include "dnn/platform/locale.h"

#include <algorithm>
#include <bit>
#include <clocale>
#include <cstdint>
#include <cwchar>
#include <iterator>

#include "dnn/platform/windows/win32.h"

namespace tiercel::platform {

// ChangeCase does not use the C library here, so only numbers need the locale.
UsingPlainLocale::UsingPlainLocale(bool /*with_unicode*/)
    : ok_(true), outer_mode_(_configthreadlocale(_ENABLE_PER_THREAD_LOCALE)) {
  std::wcsncpy(outer_name_, _wsetlocale(LC_NUMERIC, nullptr), std::size(outer_name_) - 1);
  _wsetlocale(LC_NUMERIC, L"C");
}

UsingPlainLocale::~UsingPlainLocale() {
  _wsetlocale(LC_NUMERIC, outer_name_);
  _configthreadlocale(outer_mode_);
}

// A wchar_t holds only half of some letters, so towupper would not do.
ChangedLetter ChangeCase(std::string_view text, bool upper) {
  const int length = std::max(1, std::countl_one(static_cast<uint8_t>(text[0])));
  if (length > std::ssize(text)) return {};
  wchar_t letter[2];
  const int halves =
      MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text.data(), length, letter, 2);
  if (halves == 0) return {};
  LCMapStringEx(LOCALE_NAME_INVARIANT, upper ? LCMAP_UPPERCASE : LCMAP_LOWERCASE, letter, halves,
                letter, halves, nullptr, nullptr, 0);
  ChangedLetter changed = {.read = static_cast<size_t>(length)};
  changed.size = WideCharToMultiByte(CP_UTF8, 0, letter, halves, changed.bytes,
                                     sizeof(changed.bytes), nullptr, nullptr);
  return changed;
}

}  // namespace tiercel::platform
