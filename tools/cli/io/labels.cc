#include "tools/cli/io/labels.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "tools/cli/io/errors.h"

namespace tiercel::cli {
namespace {

using Labels = std::vector<std::string>;
using NumberedLabel = std::pair<size_t, std::string>;

constexpr std::string_view kEmptyCells = " \t,;";

std::string_view Trim(std::string_view text, std::string_view junk = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(junk), text.size()));
  return text.substr(0, text.find_last_not_of(junk) + 1);
}

// Spreadsheets quote a name that holds a comma, and end rows with empty cells.
std::string CleanName(std::string_view text) {
  text = Trim(text, kEmptyCells);
  if (text.size() < 2 || text.front() != text.back() || text.find_first_of("\"'") != 0) {
    return std::string(text);
  }
  std::string name;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    name += text[i];
    if (text[i] == text[0] && text[i + 1] == text[0]) ++i;
  }
  return name;
}

std::optional<size_t> ParseNumber(std::string_view text) {
  const std::string digits = CleanName(text);
  const char* const end = digits.data() + digits.size();
  size_t number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  return error == std::errc() && (stop == end || std::string_view(stop) == ".0")
             ? std::optional(number)
             : std::nullopt;
}

using Lines = std::vector<std::string_view>;
using Rows = std::vector<std::optional<NumberedLabel>>;

// Splits each line that it can into a name and a number, which comes first or last.
Rows SplitNumbers(const Lines& lines, std::string_view separators, bool number_first) {
  Rows rows(lines.size());
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = Trim(lines[i], kEmptyCells);
    const size_t at = number_first ? line.find_first_of(separators) : line.find_last_of(separators);
    if (at == std::string_view::npos) continue;
    const std::string_view left = line.substr(0, at);
    const std::string_view right = line.substr(at + 1);
    if (const std::optional<size_t> number = ParseNumber(number_first ? left : right))
      rows[i].emplace(*number, CleanName(number_first ? right : left));
  }
  return rows;
}

size_t CountNumbered(const Rows& rows) {
  return std::ranges::count_if(rows, [](const auto& row) { return row.has_value(); });
}

size_t CountCells(std::string_view line) {
  size_t cells = 0;
  for (; !(line = Trim(line, kEmptyCells)).empty(); ++cells)
    line.remove_prefix(std::min(line.find_first_of(",;\t"), line.size()));
  return cells;
}

// The lines before the first that has a number are titles and the header.
std::vector<NumberedLabel> ReadTable(const Lines& lines, const Rows& rows) {
  std::vector<NumberedLabel> numbered;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i] && numbered.empty()) continue;
    if (!rows[i]) {
      throw Failure("expected a class number and a name, as on the other lines, found '" +
                    std::string(lines[i]) + "'");
    }
    if (numbered.empty() && i > 0 && CountCells(lines[i - 1]) > 2) {
      throw Failure("expected two columns, the class number and the name, found '" +
                    std::string(lines[i - 1]) + "'; delete the others");
    }
    numbered.push_back(*rows[i]);
  }
  return numbered;
}

Labels InNumberOrder(std::vector<NumberedLabel> numbered) {
  std::ranges::sort(numbered);
  Labels labels;
  for (const auto& [number, name] : numbered) {
    const size_t expected = labels.size() + (numbered[0].first == 1 ? 1 : 0);
    if (number != expected) {
      throw Failure("expected class number " + std::to_string(expected) + ", found " +
                    std::to_string(number) + " ('" + name + "')");
    }
    labels.push_back(name);
  }
  return labels;
}

Labels ParseLines(std::string_view text) {
  // Python prints a dictionary as "{0: 'tench',\n 1: 'goldfish'}".
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  Lines lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    if (!CleanName(text.substr(0, end)).empty()) lines.push_back(Trim(text.substr(0, end)));
    text = Trim(text.substr(end));
  }
  for (const bool number_first : {true, false}) {
    const Rows rows = SplitNumbers(lines, ",;:\t", number_first);
    if (2 * CountNumbered(rows) > rows.size()) return InNumberOrder(ReadTable(lines, rows));
  }
  // "3 stars" is a name and "3 cat" may not be. Such lines stay whole, which suits both readings
  // unless the numbers are the classes' own in another order.
  const Rows spaced = SplitNumbers(lines, " ", /*number_first=*/true);
  const auto is_class = [&](const auto& row) { return row && row->first <= spaced.size(); };
  if (std::ranges::all_of(spaced, is_class) &&
      !std::ranges::is_sorted(spaced, {}, [](const auto& row) { return row->first; })) {
    throw Failure(
        "the lines start with numbers out of order, which may be class numbers or parts of the "
        "names; write each line as 'NUMBER: NAME'");
  }
  Labels labels;
  for (const std::string_view line : lines) labels.push_back(CleanName(line));
  return labels;
}

std::string JsonName(const nlohmann::json& value) {
  // Keras gives each class as ["n01440764", "tench"].
  const nlohmann::json& name = value.is_array() && !value.empty() ? value.back() : value;
  if (!name.is_string())
    throw Failure(std::string("expected a name, found a JSON ") + name.type_name());
  return name.get<std::string>();
}

Labels ParseJson(const nlohmann::json& json) {
  if (json.contains("id2label")) return ParseJson(json["id2label"]);
  Labels labels;
  if (!json.is_object()) {
    for (const nlohmann::json& value : json) labels.push_back(JsonName(value));
    return labels;
  }
  std::vector<NumberedLabel> numbered;
  for (const auto& [key, value] : json.items()) {
    if (value.is_number_unsigned()) {  // torchvision's class_to_idx.
      numbered.emplace_back(value.get<size_t>(), key);
    } else if (const std::optional<size_t> number = ParseNumber(key)) {
      numbered.emplace_back(*number, JsonName(value));
    } else {
      throw Failure("expected class numbers as keys, found '" + key + "'");
    }
  }
  return InNumberOrder(std::move(numbered));
}

// The JSON writer accepts only UTF-8.
bool IsUtf8Text(std::string_view bytes) {
  try {
    return !nlohmann::json(bytes).dump().empty() && bytes.find('\0') == std::string_view::npos;
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

}  // namespace

Labels ParseLabels(std::string_view bytes) {
  if (!IsUtf8Text(bytes)) throw Failure("expected UTF-8 text; save the file in that encoding");
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  const std::string_view text = Trim(bytes.substr(bytes.starts_with(kByteOrderMark) ? 3 : 0));
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  // "[PAD]" may be a name and "{0: 'cat'}" is Python's, but a bracket before a quote means JSON.
  if (json.is_discarded() && text.find_first_of("[{") == 0 &&
      Trim(text.substr(1)).find_first_of(text[0] == '[' ? "\"'" : "\"") == 0) {
    throw Failure(
        "this is not valid JSON, which has double quotes, no comments and no comma at the end");
  }
  Labels labels = json.is_structured() ? ParseJson(json) : ParseLines(text);
  if (labels.empty()) throw Failure("expected class names, found none");
  return labels;
}

}  // namespace tiercel::cli
