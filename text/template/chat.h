#pragma once

#include "text/template/context.h"
#include "tiercel/tiercel_text.h"

namespace tiercel::text::jinja {

// Adds what transformers gives a chat template to the map `variables`. It checks all of `chat`,
// and guards all of its text but for the usual roles, with which templates spell special tokens.
Status AddChat(Context& context, const tiercel_chat& chat, Value& variables);

// For a chat that has `continue_final_message`: drops what its template wrote after that message.
Status CutAfterFinalMessage(Value& rendered);

// Whether a template may write that token to mark a part of a chat: it spells the token, or could
// build it around a usual role.
bool IsMarkerOf(std::string_view source, std::string_view token);

}  // namespace tiercel::text::jinja
