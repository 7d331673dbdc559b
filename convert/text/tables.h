#pragma once

#include <string>

#include "convert/text/token_list.h"

namespace tiercel::text {

// The bytes of text/tokenizer/tables.fbs, for a tokenizer.json.
std::string WriteTables(const Object& tokenizer, const TokenList& tokens);

}  // namespace tiercel::text
