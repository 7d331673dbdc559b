// NumPy's .npy and .npz files. The parsers throw a Failure that says what is wrong.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/arrays/array.h"

namespace tiercel::io {

bool IsNpy(std::string_view bytes);
// Takes every numeric type, in either byte order, in C or Fortran order.
Array ParseNpy(std::string_view bytes);
// Widens bfloat16, which NumPy lacks, to float32.
std::string EncodeNpy(const Array& array);

bool IsNpz(std::string_view bytes);
// Fills `target` from that position of a file, or returns false.
using ReadAt = std::function<bool(uint64_t position, std::span<std::byte> target)>;
// Stricter: a sound archive with only .npy entries, unlike a PyTorch checkpoint or a spreadsheet.
bool IsArchiveOfArrays(uint64_t size, ReadAt read);
// The names of its arrays.
std::vector<std::string> ListNpz(std::string_view bytes);
// With `is_wanted`, the other entries are not read, so they may hold anything.
std::vector<NamedArray> ParseNpz(std::string_view bytes,
                                 const std::function<bool(const std::string&)>& is_wanted = {});
// Slashes and colons in a name become underscores, and a name that is then taken gains one more.
std::string EncodeNpz(const std::vector<NamedArray>& arrays);

}  // namespace tiercel::io
