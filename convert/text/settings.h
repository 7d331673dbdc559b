#pragma once

#include <string>

#include "convert/text/token_list.h"

namespace tiercel::text {

// The bytes of text/settings/settings.fbs, for the folder that `graph` came from.
std::string WriteSettings(const ReadFile& read, const Object& tokenizer_config,
                          const SpecialTokens& special, const TokenList& tokens,
                          const graph::Graph& graph);

}  // namespace tiercel::text
