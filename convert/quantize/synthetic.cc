#include "convert/quantize/synthetic.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>
#include <random>

namespace tiercel::quantize {
namespace {

// The dimensions of a model of packed rows, as a Hugging Face folder converts to.
constexpr const char* kTokens = "tokens";
constexpr const char* kOffsets = "sequences + 1";

// The indices of such a model, for sequences that share the tokens evenly and have no past.
std::optional<std::vector<double>> PackedIndices(const std::string& name, size_t count,
                                                 const NamedSizes& sizes) {
  if (!sizes.contains(kTokens) || !sizes.contains(kOffsets)) return std::nullopt;
  const double each = static_cast<double>(sizes.at(kTokens)) /
                      static_cast<double>(std::max<int64_t>(sizes.at(kOffsets) - 1, 1));
  const auto start = [&](size_t sequence) {
    return std::round(each * static_cast<double>(sequence));
  };
  std::vector<double> values(count);  // The first page and the first row are always there.
  if (name == "query_offsets") {
    for (size_t i = 0; i < count; ++i) values[i] = start(i);
  } else if (name == "lengths") {
    for (size_t i = 0; i < count; ++i) values[i] = start(i + 1) - start(i);
  } else if (name != "page_table" && name != "logit_rows") {
    return std::nullopt;
  }
  return values;
}

}  // namespace

int64_t GuessSize(std::span<const int64_t> shape, size_t axis, const std::string& name) {
  if (name == kOffsets) return 2;
  if (name == kTokens && shape.size() == 1) return 16;
  const bool is_image = shape.size() == 4 && (shape[1] == 3 || shape[3] == 3);
  return axis == 0 ? 1 : is_image ? 224 : 16;
}

// Zeros would be timed wrongly: hardware runs faster on them, and a mask of zeros hides all.
std::vector<double> SyntheticValues(std::string name, SyntheticKind kind,
                                    std::span<const int64_t> shape, size_t count,
                                    const NamedSizes& sizes, unsigned draw) {
  if (auto indices = PackedIndices(name, count, sizes)) return *std::move(indices);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
  std::mt19937 random(name.size() + (draw << 16));  // NOLINT(cert-msc51-cpp): it must repeat.
  const auto up_to = [&](unsigned high) { return static_cast<double>(1 + random() % high); };

  std::vector<double> values(count);
  if (kind == SyntheticKind::kBool || mentions("mask")) {
    std::ranges::fill(values, 1);
  } else if (kind == SyntheticKind::kFloat) {
    std::ranges::generate(values, [&] { return up_to(4096) / 4096; });  // Safe for log and sqrt.
  } else if (mentions("position") && !shape.empty()) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % shape.back());
  } else if (mentions("type") || mentions("segment")) {
    std::ranges::fill(values, 0);  // Some encoders have only this one token type.
  } else {
    const unsigned highest =
        kind == SyntheticKind::kByte ? 127 : 9;  // Pixels, or ids in any table.
    std::ranges::generate(values, [&] { return up_to(highest); });
  }
  return values;
}

}  // namespace tiercel::quantize
