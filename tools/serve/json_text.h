// Pieces of JSON. Tensors are written straight to text, since a tree of them would be far larger.
#pragma once

#include <string>
#include <string_view>

namespace tiercel::serve {

bool IsUtf8(std::string_view text);

// A JSON string, with U+FFFD for what is not UTF-8.
std::string Quoted(std::string_view text);

// The shortest text that reads back exactly, and never as an integer; or NaN or Infinity, bare.
void AppendReal(double value, std::string& text);

}  // namespace tiercel::serve
