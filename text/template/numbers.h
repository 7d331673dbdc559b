#pragma once

#include <string_view>

#include "text/template/context.h"

namespace tiercel::text::jinja {

// An integer or a float in decimal, as Python reads one; none if `text` is neither.
Value ParseNumber(Context& context, std::string_view text);
// As Python writes it.
void AppendNumber(Context& context, Value& text, const Value& number);

// `operation` is one of + - * / // % **. Integers that need more than 64 bits are refused.
Value Calculate(Context& context, std::string_view operation, const Value& a, const Value& b);
// Rounds toward zero.
Value ToInteger(Context& context, const Value& number);

}  // namespace tiercel::text::jinja
