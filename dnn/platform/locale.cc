#include "dnn/platform/locale.h"

#include <climits>
#include <clocale>
#include <cwchar>
#include <cwctype>

#ifdef __APPLE__
#include <xlocale.h>
#endif

namespace tiercel::platform {

UsingPlainLocale::UsingPlainLocale(bool with_unicode) {
#ifdef __APPLE__
  constexpr const char* kUnicode = "UTF-8";
#else
  constexpr const char* kUnicode = "C.UTF-8";
#endif
  // The categories that the mask leaves out are those of "C".
  locale_ = newlocale(LC_CTYPE_MASK, with_unicode ? kUnicode : "C", nullptr);
  ok_ = locale_ != nullptr;
  if (ok_) outer_ = uselocale(static_cast<locale_t>(locale_));
}

UsingPlainLocale::~UsingPlainLocale() {
  if (!ok_) return;
  uselocale(static_cast<locale_t>(outer_));
  freelocale(static_cast<locale_t>(locale_));
}

ChangedLetter ChangeCase(std::string_view text, bool upper) {
  static_assert(sizeof(ChangedLetter::bytes) >= MB_LEN_MAX);
  std::mbstate_t state = {};
  wchar_t letter = 0;
  ChangedLetter changed;
  changed.read = std::mbrtowc(&letter, text.data(), text.size(), &state);
  if (changed.read > text.size()) return {};
  const wint_t other = upper ? std::towupper(letter) : std::towlower(letter);
  changed.size = std::wcrtomb(changed.bytes, static_cast<wchar_t>(other), &state);
  return changed;
}

}  // namespace tiercel::platform
