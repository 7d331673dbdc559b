// NumPy's .npy and .npz files. The parsers throw a Failure that says what is wrong.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/io/array.h"

namespace tiercel::cli {

bool IsNpy(std::string_view bytes);
// Takes every numeric type, in either byte order, in C or Fortran order.
Array ParseNpy(std::string_view bytes);
// Widens bfloat16, which NumPy lacks, to float32.
std::string EncodeNpy(const Array& array);

bool IsNpz(std::string_view bytes);
// Stricter: a sound archive with only .npy entries, unlike a PyTorch checkpoint or a spreadsheet.
bool IsArchiveOfArrays(std::string_view bytes);
std::vector<NamedArray> ParseNpz(std::string_view bytes);
// Slashes and colons in a name become underscores, and a name that is then taken gains one more.
std::string EncodeNpz(const std::vector<NamedArray>& arrays);

}  // namespace tiercel::cli
