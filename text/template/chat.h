#pragma once

#include "text/template/context.h"
#include "tiercel/tiercel_text.h"

namespace tiercel::text::jinja {

// Adds what transformers gives a chat template to the map `variables`. It checks all of `chat`,
// and guards all of its text but for the usual roles, with which templates spell special tokens.
Status AddChat(Context& context, const tiercel_chat& chat, Value& variables);

}  // namespace tiercel::text::jinja
