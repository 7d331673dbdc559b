#pragma once

#include <string_view>

#include "dnn/core/vector.h"
#include "text/template/context.h"

namespace tiercel::text::jinja {

struct Token {
  enum Type : uint8_t { kEnd, kData, kOpenPrint, kOpenTag, kClose, kName, kLiteral, kSymbol };

  Type type = kEnd;
  uint32_t line = 0;
  std::string_view spelling = "";
  Value value = {};  // Of data or a literal.
};

// Splits valid UTF-8 as Jinja does under trim_blocks and lstrip_blocks. Unless it fails, the last
// token is a kEnd.
void Tokenize(Context& context, std::string_view source, Vector<Token>& tokens);

}  // namespace tiercel::text::jinja
