#pragma once

#include <cstddef>
#include <string_view>

namespace tiercel::platform {

// Keeps the application's locale, which may write decimal commas, out of a model's results. It
// holds for this thread, while it lives.
class UsingPlainLocale {
 public:
  // ChangeCase needs `with_unicode`, for which a system may lack the tables.
  explicit UsingPlainLocale(bool with_unicode);
  UsingPlainLocale(const UsingPlainLocale&) = delete;
  UsingPlainLocale& operator=(const UsingPlainLocale&) = delete;
  ~UsingPlainLocale();

  bool ok() const { return ok_; }

 private:
  bool ok_ = false;
#ifdef _WIN32
  int outer_mode_ = 0;
  wchar_t outer_name_[256] = {};
#else
  void* locale_ = nullptr;
  void* outer_ = nullptr;
#endif
};

struct ChangedLetter {
  size_t read = 0;  // 0 if the text does not start with a letter in UTF-8.
  size_t size = 0;
  char bytes[16] = {};
};

// The first letter of `text`, which is not empty, in upper or lower case.
ChangedLetter ChangeCase(std::string_view text, bool upper);

}  // namespace tiercel::platform
