#pragma once

#include <clocale>

namespace tiercel::platform {

// Keeps the application's locale, which may write decimal commas, out of a model's results. It
// holds for this thread, while it lives.
class UsingLocale {
 public:
  explicit UsingLocale(const char* name) : locale_(newlocale(LC_ALL_MASK, name, nullptr)) {
    if (ok()) outer_ = uselocale(locale_);
  }
  UsingLocale(const UsingLocale&) = delete;
  UsingLocale& operator=(const UsingLocale&) = delete;
  ~UsingLocale() {
    if (!ok()) return;
    uselocale(outer_);
    freelocale(locale_);
  }

  bool ok() const { return locale_ != nullptr; }

 private:
  locale_t locale_;
  locale_t outer_ = nullptr;
};

}  // namespace tiercel::platform
