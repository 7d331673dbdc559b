#include "tools/cli/io/labels.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "convert/arrays/errors.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {
namespace {

using Names = Labels::Names;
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
    // A class with no name; but on the first line, a number may be the count of the classes.
    if (const std::optional<size_t> alone = ParseNumber(line); alone && (i > 0 || *alone == 0))
      rows[i].emplace(*alone, "");
    const size_t at = number_first ? line.find_first_of(separators) : line.find_last_of(separators);
    if (at == std::string_view::npos) continue;
    const std::string_view left = line.substr(0, at);
    const std::string_view right = line.substr(at + 1);
    if (const std::optional<size_t> number = ParseNumber(number_first ? left : right))
      rows[i].emplace(*number, CleanName(number_first ? right : left));
  }
  return rows;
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

Names InNumberOrder(std::vector<NumberedLabel> numbered) {
  std::ranges::sort(numbered);
  Names labels;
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

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// As in "2:00" and "16:9".
bool HasColonInNumber(std::string_view line) {
  const size_t at = line.find(':');
  return at > 0 && at < line.size() - 1 && IsDigit(line[at - 1]) && IsDigit(line[at + 1]);
}

// What a split that may be wrong has made of the lines.
struct Split {
  explicit Split(const Rows& rows) {
    std::set<std::string_view> stems;
    size_t named = 0;
    for (const auto& row : rows) {
      if (!row) continue;
      numbers.push_back(row->first);
      const std::string_view name = row->second;
      if (name.empty()) continue;
      ++named;
      stems.insert(name.substr(0, name.size() - (name.ends_with('s') ? 1 : 0)));
      has_words |= !std::ranges::all_of(name, IsDigit);
    }
    is_table = 2 * numbers.size() > rows.size() && 2 * named > numbers.size();
    names_differ = 2 * stems.size() > named;
  }

  bool CountsFrom(size_t first) const {
    const std::set<size_t> distinct(numbers.begin(), numbers.end());
    return is_table && distinct.size() == numbers.size() && *distinct.begin() == first &&
           *distinct.rbegin() == first + numbers.size() - 1;
  }
  bool Counts() const { return CountsFrom(0) || CountsFrom(1); }

  std::vector<size_t> numbers;
  bool is_table = false;
  bool has_words = false;
  // They do not in "1 star, 2 stars" or "1,000, 2,000", where the number is a part of the name.
  bool names_differ = false;
};

// Whether the text after a colon starts as minutes do.
bool StartsWithMinutes(std::string_view text) {
  return text.size() >= 2 && text[0] >= '0' && text[0] <= '5' && IsDigit(text[1]) &&
         (text.size() == 2 || !IsDigit(text[2]));
}

// Numbers before a colon that count the lines from 0 are the classes', whatever the names are,
// unless the lines can only be meant as times: "0:00, 1:15" or "0:30, 1:30", but not "0:10, 1:20".
// Hours and ratios often count from 1, so those need words after them.
std::optional<Names> ReadNumberedByColon(const Lines& lines) {
  const Rows rows = SplitNumbers(lines, ":", /*number_first=*/true);
  const Split split(rows);
  bool fit_a_clock = true;
  bool are_padded = false;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!rows[i]) continue;
    const std::string_view rest = lines[i].substr(lines[i].find(':') + 1);
    fit_a_clock &= HasColonInNumber(lines[i]) && StartsWithMinutes(rest);
    are_padded |= rest.starts_with('0');
  }
  const bool are_times = fit_a_clock && (are_padded || !split.names_differ);
  if (split.CountsFrom(0) ? are_times : !split.CountsFrom(1) || fit_a_clock || !split.has_words)
    return std::nullopt;
  return InNumberOrder(ReadTable(lines, rows));
}

std::optional<Names> ReadDelimited(const Lines& lines, std::string_view separators) {
  const Rows rows[] = {SplitNumbers(lines, separators, true),
                       SplitNumbers(lines, separators, false)};
  const Split splits[] = {Split(rows[0]), Split(rows[1])};
  // The names may be numbers too.
  const int chosen = !splits[0].is_table || (!splits[0].Counts() && splits[1].Counts()) ? 1 : 0;
  const Split& split = splits[chosen];
  if (!split.is_table || (!split.has_words && !split.names_differ)) return std::nullopt;
  Names names = InNumberOrder(ReadTable(lines, rows[chosen]));
  if (chosen == 0 && splits[1].Counts() && names != InNumberOrder(ReadTable(lines, rows[1])))
    throw Failure("either column may hold the class numbers; write the names as a JSON list");
  return names;
}

// "3 stars" and "3:15" are names, and "3 cat" may not be. Lines that stay whole suit both readings,
// unless the numbers are the classes' own in another order.
std::optional<Names> ReadLooselyNumbered(const Lines& lines, std::string_view separator) {
  for (const bool number_first : {true, false}) {
    const Rows rows = SplitNumbers(lines, separator, number_first);
    const Split split(rows);
    if (!split.is_table || !split.names_differ) continue;
    if (split.has_words && separator == " " && split.CountsFrom(0))
      return InNumberOrder(ReadTable(lines, rows));
    if (split.Counts() && !std::ranges::is_sorted(split.numbers)) {
      throw Failure(
          "the lines have numbers out of order, which may be class numbers or parts of the names; "
          "write each line as 'NUMBER: NAME'");
    }
  }
  return std::nullopt;
}

// Whole lines in another order than the classes' would name the wrong ones.
void RequireNoInnerNumbers(Lines lines) {
  constexpr int kMaxColumns = 16;
  for (int column = 1; column < kMaxColumns; ++column) {
    for (std::string_view& line : lines) {
      const size_t end = line.find_first_of(",;\t");
      line.remove_prefix(end == std::string_view::npos ? line.size() : end + 1);
    }
    const Split split(SplitNumbers(lines, ",;\t", /*number_first=*/true));
    if (split.Counts() && !std::ranges::is_sorted(split.numbers))
      throw Failure("expected two columns, the class number and the name; delete the others");
  }
}

bool IsHeader(std::string_view line) {
  std::string word;
  for (const unsigned char c : line) {
    if (c != ' ' && c != '_' && c != '#') word += static_cast<char>(std::tolower(c));
  }
  static const std::set<std::string_view> kHeaders = {
      "categories", "category",  "categoryname", "class",       "classes",
      "classlabel", "classname", "classnames",   "displayname", "label",
      "labelname",  "labels",    "name",         "names"};
  return kHeaders.contains(word);
}

// `lines` starts with a name, and includes the blank ones.
Labels ReadNames(const Lines& lines) {
  Names spaced;
  for (const std::string_view line : lines) spaced.push_back(CleanName(line));
  while (spaced.back().empty()) spaced.pop_back();
  const Names whole = spaced;
  const bool has_header = whole.size() > 1 && IsHeader(whole[0]);
  if (has_header) spaced.erase(spaced.begin());
  Labels labels = {{spaced}};
  const size_t blanks = std::erase(labels.readings[0], "");
  if (blanks > 0) labels.readings.push_back(spaced);
  if (has_header) {
    Names unspaced = whole;
    std::erase(unspaced, "");
    // With one blank, the reading before this has that length.
    if (blanks != 1) labels.readings.push_back(std::move(unspaced));
  }
  const auto blank = std::ranges::find(whole, "");
  // Under a header, a pair of quotes leaves no doubt that it is a name.
  if (blanks == 1 && !(has_header && lines[blank - whole.begin()].starts_with('"'))) {
    labels.doubtful_classes = whole.size() - 1;
    labels.doubt = "the blank line after '" + blank[-1] + "' may be a class with no name, and '" +
                   whole[0] + "' a header; delete the one that is no class";
  }
  return labels;
}

// The first has text.
Lines SplitLines(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!lines.empty() || !CleanName(line).empty()) lines.push_back(Trim(line));
    text.remove_prefix(line.size());
    // A file that went through two translations has two returns before each line feed.
    const size_t feed = text.find_first_not_of('\r');
    const bool has_feed = feed != std::string_view::npos && text[feed] == '\n';
    text.remove_prefix(has_feed ? feed + 1 : std::min<size_t>(1, text.size()));
  }
  return lines;
}

Labels ParseLines(std::string_view text) {
  // Python prints a dictionary as "{0: 'tench',\n 1: 'goldfish'}".
  if (const std::string_view all = Trim(text); all.starts_with('{') && all.ends_with('}'))
    text = all.substr(1, all.size() - 2);
  const Lines all_lines = SplitLines(text);
  if (all_lines.empty()) return {{Names()}};
  Lines lines = all_lines;
  std::erase_if(lines, [](std::string_view line) { return CleanName(line).empty(); });
  const bool are_times = 2 * std::ranges::count_if(lines, HasColonInNumber) > std::ssize(lines);
  std::optional<Names> names = ReadNumberedByColon(lines);
  if (!names) names = ReadDelimited(lines, are_times ? ",;\t" : ",;:\t");
  if (!names) names = ReadLooselyNumbered(lines, " ");
  if (!names && are_times) names = ReadLooselyNumbered(lines, ":");
  if (names) return {{*std::move(names)}};
  RequireNoInnerNumbers(lines);
  return ReadNames(all_lines);
}

std::string JsonName(const nlohmann::json& value) {
  // Keras gives each class as ["n01440764", "tench"].
  const nlohmann::json& name = value.is_array() && !value.empty() ? value.back() : value;
  if (!name.is_string())
    throw Failure(std::string("expected a name, found a JSON ") + name.type_name());
  return name.get<std::string>();
}

Names ParseJson(const nlohmann::json& json) {
  if (json.contains("id2label")) return ParseJson(json["id2label"]);
  Names labels;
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

const Labels::Names* Labels::For(size_t classes) const {
  const auto fitting = std::ranges::find(readings, classes, &Names::size);
  if (fitting == readings.end()) return nullptr;
  if (classes == doubtful_classes && !doubt.empty()) throw Failure(doubt);
  return &*fitting;
}

Labels ParseLabels(std::string_view bytes) {
  if (!IsUtf8Text(bytes)) throw Failure("expected UTF-8 text; save the file in that encoding");
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  const std::string_view text = Trim(bytes);
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  // "[PAD]" may be a name and "{0: 'cat'}" is Python's, but a bracket before a quote means JSON.
  if (json.is_discarded() && text.find_first_of("[{") == 0 &&
      Trim(text.substr(1)).find_first_of(text[0] == '[' ? "\"'" : "\"") == 0) {
    throw Failure(
        "this is not valid JSON, which has double quotes, no comments and no comma at the end");
  }
  Labels labels = json.is_structured() ? Labels{{ParseJson(json)}} : ParseLines(bytes);
  if (labels.readings[0].empty()) throw Failure("expected class names, found none");
  return labels;
}

}  // namespace tiercel::cli
