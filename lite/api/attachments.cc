#include "serialization/format/attachments.h"

#include <cstring>

#include "lite/api/handles.h"
#include "tiercel/tiercel_attachments.h"

namespace tiercel::lite {
namespace {

Status ReadAttachment(const tiercel_model* model, const char* name, void* target, size_t capacity,
                      size_t* size) {
  TIERCEL_TRY(RequireArgument(model, "model"));
  TIERCEL_TRY(RequireArgument(name, "name"));
  TIERCEL_TRY(RequireArgument(size, "size"));
  TIERCEL_ASSIGN(const Constant* found, format::FindAttachment(FromHandle(model)->program(), name));
  *size = found != nullptr ? found->bytes() : 0;
  if (*size == 0 || *size > capacity) return {};
  TIERCEL_TRY(RequireArgument(target, "target"));
  if (found->data == nullptr)
    return found->stored->Read(0, {static_cast<std::byte*>(target), *size});
  std::memcpy(target, found->data, *size);
  return {};
}

}  // namespace
}  // namespace tiercel::lite

tiercel_error* tiercel_model_read_attachment(const tiercel_model* model, const char* name,
                                             void* target, size_t capacity, size_t* size) {
  return tiercel::ToCError(tiercel::lite::ReadAttachment(model, name, target, capacity, size));
}
