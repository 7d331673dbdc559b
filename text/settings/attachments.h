#pragma once

#include <string_view>

#include "dnn/core/allocator.h"
#include "text/settings/settings_generated.h"
#include "tiercel/tiercel.h"

namespace tiercel::text {

// A copy of one of a model's attachments. It is empty if the model has none of that name.
struct Attachment {
  static Result<Attachment> Read(const tiercel_model* model, const char* name,
                                 Allocator& allocator);

  std::string_view text() const { return {reinterpret_cast<const char*>(bytes.data()), size}; }

  Buffer bytes;
  size_t size = 0;
};

// The verified attachment "text_settings".
class Settings {
 public:
  // Fails, saying what to do, for a model that has none.
  static Result<Settings> Read(const tiercel_model* model, Allocator& allocator);

  const schema::Settings* operator->() const { return schema::GetSettings(stored_.bytes.data()); }

 private:
  Attachment stored_;
};

inline std::string_view TextOf(const flatbuffers::String* text) {
  return text != nullptr ? text->string_view() : "";
}

}  // namespace tiercel::text
