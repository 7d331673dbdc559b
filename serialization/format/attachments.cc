#include "serialization/format/attachments.h"

#include "serialization/format/schema_generated.h"

namespace tiercel::format {

Result<const Constant*> FindAttachment(const Program& program, std::string_view name) {
  const auto* attachments = schema::GetModel(program.graph)->attachments();
  if (attachments == nullptr) return nullptr;
  for (const schema::Attachment* attachment : *attachments) {
    if (attachment->name()->string_view() != name) continue;
    if (attachment->constant() >= program.constants.size()) {
      return Error(StatusCode::kInvalidModel, "the attachment '%s' has no constant",
                   attachment->name()->c_str());
    }
    return &program.constants[attachment->constant()].stored;
  }
  return nullptr;
}

}  // namespace tiercel::format
