#pragma once

// `tokenizers` drops marks and controls by tables of Unicode 8 and 9, and keeps the later ones.
namespace tiercel::text {

bool IsOldMark(char32_t c);
bool IsOldNonspacingMark(char32_t c);
bool IsOldControl(char32_t c);  // Or a format character, or one for private use.

}  // namespace tiercel::text
