#include "text/settings/attachments.h"

#include "lite/c_error.h"
#include "tiercel/tiercel_attachments.h"

namespace tiercel::text {

Result<Attachment> Attachment::Read(const tiercel_model* model, const char* name,
                                    Allocator& allocator) {
  Attachment read;
  TIERCEL_TRY(FromCError(tiercel_model_read_attachment(model, name, nullptr, 0, &read.size)));
  if (read.size >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return Error(StatusCode::kInvalidModel, "the attachment '%s' is over 2 GiB", name);
  TIERCEL_TRY(read.bytes.Reserve(allocator, read.size));
  TIERCEL_TRY(FromCError(
      tiercel_model_read_attachment(model, name, read.bytes.data(), read.size, &read.size)));
  return read;
}

Result<Settings> Settings::Read(const tiercel_model* model, Allocator& allocator) {
  Settings settings;
  TIERCEL_ASSIGN(settings.stored_, Attachment::Read(model, "text_settings", allocator));
  if (settings.stored_.size == 0) {
    return Error(StatusCode::kInvalidArgument,
                 "the model has no tokenizer; convert a folder that has a tokenizer.json");
  }
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(settings.stored_.bytes.data()),
                                 settings.stored_.size);
  if (!schema::VerifySettingsBuffer(verifier))
    return Error(StatusCode::kInvalidModel, "the model's text settings are malformed");
  return settings;
}

}  // namespace tiercel::text
