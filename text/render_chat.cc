#include "text/text_codec.h"

namespace tiercel::text {

Status TextCodec::RenderChat(const tiercel_chat* /*chat*/, TextBuffer& /*text*/,
                             TextBuffer& /*guarded*/) const {
  return Error(StatusCode::kUnsupported, "chat templates are not supported");
}

}  // namespace tiercel::text
