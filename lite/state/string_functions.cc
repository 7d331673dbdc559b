#include "lite/state/string_functions.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "dnn/core/elements.h"
#include "dnn/core/interrupt.h"
#include "dnn/platform/locale.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
constexpr std::string_view kWhiteSpace = " \t\n\v\f\r";
constexpr int64_t kWorkPerString = 16;  // For Interrupted.

// Calls take(part) for each part of `text`, as Python's str.split would make them.
Status Split(std::string_view text, std::string_view delimiter, int64_t cuts,
             FunctionRef<Status(std::string_view)> take) {
  for (;; --cuts) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
      if (text.empty()) return {};
    }
    const size_t end = delimiter.empty() ? text.find_first_of(kWhiteSpace) : text.find(delimiter);
    if (cuts == 0 || end == std::string_view::npos) return take(text);
    TIERCEL_TRY(take({text.data(), end}));
    text.remove_prefix(end + delimiter.size());
  }
}

// A regular expression as a table, which serialization/onnx/regex_automaton.h describes.
struct Automaton {
  static constexpr size_t kEdge = 256;
  static constexpr size_t kColumns = 257;

  // Where the longest match that begins at `start` ends, or npos.
  size_t MatchAt(std::string_view text, size_t start) const {
    // Before the first byte, the position wraps around.
    const auto column = [&](size_t at) {
      return at < text.size() ? static_cast<uint8_t>(text[at]) : kEdge;
    };
    size_t end = std::string_view::npos;
    size_t state = table[column(start - 1)] >> 1;
    for (size_t at = start; state != 0 && state < rows && at <= text.size(); ++at) {
      const uint16_t entry = table[state * kColumns + column(at)];
      if ((entry & 1) != 0) end = at;
      state = entry >> 1;
    }
    return end;
  }

  const uint16_t* table;
  size_t rows;
};

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

// Calls take(part) for each match, or each gap between matches, of at least `least` characters.
Status Search(std::string_view text, const Automaton& automaton, bool gaps, int64_t least,
              FunctionRef<Status(std::string_view)> take) {
  const auto is_long = [&](size_t begin, size_t end) {
    return std::count_if(text.begin() + begin, text.begin() + end, StartsCharacter) >= least;
  };
  size_t gap = 0;
  for (size_t start = 0; start <= text.size();) {
    if (Interrupted(kWorkPerString)) return CheckInterrupt();
    const size_t end = automaton.MatchAt(text, start);
    size_t next = start + 1;
    while (next < text.size() && !StartsCharacter(text[next])) ++next;
    if (end != std::string_view::npos) {
      const size_t from = gaps ? gap : start;
      const size_t to = gaps ? start : end;
      const bool kept = is_long(from, to);
      if (kept) TIERCEL_TRY(take({text.data() + from, to - from}));
      if (end > start && (gaps || kept)) next = end;
      gap = next;
    }
    start = next;
  }
  if (!gaps || gap > text.size() || !is_long(gap, text.size())) return {};
  return take({text.data() + gap, text.size() - gap});
}

class TextRun {
 public:
  TextRun(std::span<const TensorRef> inputs, StringTable& strings, Allocator& host)
      : inputs_(inputs), x_(inputs[0].desc), strings_(strings), draft_(host), results_(host) {}

  Status MapEach(TextFunction function, TextSink sink) {
    TIERCEL_TRY(results_.Resize(x_.elements()));
    for (size_t i = 0; i < results_.size(); ++i) {
      draft_.clear();
      TIERCEL_ASSIGN(results_[i], Element(function, i));
    }
    DType type = DType::kString;
    if (function == TextFunction::kParseReal) type = DType::kFloat64;
    if (function == TextFunction::kParseInteger) type = DType::kInt64;
    return sink({TensorDesc::Dense(type, x_.shape), results_.data()});
  }

  Status SplitEach(TextSink sink) {
    if (x_.shape.full())
      return Error(StatusCode::kUnsupported, "the parts' rank is over the limit");
    // The counts, and after them the parts.
    const size_t count = x_.elements();
    TIERCEL_TRY(results_.Resize(count));
    int64_t most = 0;
    for (size_t i = 0; i < count; ++i) {
      TIERCEL_TRY(SplitElement(i, [&](std::string_view) {
        most = std::max(most, ++results_[i]);
        return Status();
      }));
    }
    TIERCEL_TRY(results_.Resize(SaturatedSize(count * (1 + most))));
    for (size_t i = 0; i < count; ++i) {
      int64_t* next = results_.data() + count + i * most;
      TIERCEL_TRY(SplitElement(i, [&](std::string_view part) -> Status {
        TIERCEL_ASSIGN(*next++, strings_.Intern(part));
        return {};
      }));
    }
    Dims shape = x_.shape;
    shape.push_back(most);
    TIERCEL_TRY(sink({TensorDesc::Dense(DType::kString, shape), results_.data() + count}));
    return sink({TensorDesc::Dense(DType::kInt64, x_.shape), results_.data()});
  }

 private:
  Scalar Load(size_t input, size_t index) const {
    return LoadScalar(inputs_[input].data, inputs_[input].desc.type, static_cast<int64_t>(index));
  }

  std::string_view draft() const { return {draft_.data(), draft_.size()}; }
  Status Append(std::string_view text) {
    TIERCEL_TRY(draft_.Resize(draft_.size() + text.size()));
    std::ranges::copy(text, draft_.end() - text.size());
    return {};
  }
  Status AppendElement(size_t input, size_t index) {
    TIERCEL_ASSIGN(const std::string_view text, strings_.Find(Load(input, index).integer));
    return Append(text);
  }

  // Works on a copy, since interning the parts moves the table's text.
  Status SplitElement(size_t index, FunctionRef<Status(std::string_view)> take) {
    if (Interrupted(kWorkPerString)) return CheckInterrupt();
    draft_.clear();
    TIERCEL_TRY(AppendElement(0, index));
    if (const TensorRef& table = inputs_[1]; table.desc.type == DType::kUint16) {
      const Automaton automaton = {
          reinterpret_cast<const uint16_t*>(table.data),
          static_cast<size_t>(table.desc.elements()) / Automaton::kColumns};
      return Search(draft(), automaton, Load(2, 0).integer != 0, Load(2, 1).integer, take);
    }
    const size_t length = draft_.size();
    TIERCEL_TRY(AppendElement(1, 0));
    return Split({draft_.data(), length}, {draft_.data() + length, draft_.size() - length},
                 std::max<int64_t>(Load(2, 0).integer, -1), take);
  }

  // The bits of one result.
  Result<int64_t> Element(TextFunction function, size_t index) {
    if (Interrupted(kWorkPerString)) return CheckInterrupt();
    if (function == TextFunction::kConcat) {
      TIERCEL_TRY(AppendElement(0, index));
      TIERCEL_TRY(AppendElement(1, index));
    } else if (function == TextFunction::kFormat) {
      TIERCEL_TRY(AppendNumber(Load(0, index)));
    } else {
      TIERCEL_ASSIGN(const std::string_view text, strings_.Find(Load(0, index).integer));
      if (function >= TextFunction::kParseReal)
        return Parse(text, function == TextFunction::kParseInteger);
      TIERCEL_TRY(AppendInCase(text, function == TextFunction::kUpper));
    }
    return strings_.Intern(draft());
  }

  Status AppendInCase(std::string_view text, bool upper) {
    while (!text.empty()) {
      const platform::ChangedLetter letter = platform::ChangeCase(text, upper);
      if (letter.read == 0)
        return Error(kInvalid, "expected UTF-8 text, found the byte 0x%02x", text[0] & 0xff);
      TIERCEL_TRY(Append({letter.bytes, letter.size}));
      text.remove_prefix(letter.read);
    }
    return {};
  }

  Status AppendNumber(Scalar value) {
    char text[32];
    if (!IsFloat(x_.type)) {
      std::snprintf(text, sizeof(text), x_.type == DType::kUint64 ? "%" PRIu64 : "%" PRId64,
                    value.integer);
      return Append(text);
    }
    if (std::isnan(value.real)) return Append("NaN");
    if (std::isinf(value.real)) return Append(value.real < 0 ? "-INF" : "INF");
    // Starting at the digits before the point keeps 100 from becoming 1e+02.
    constexpr int kDigitsOfDouble = 17;
    const int whole_digits = std::snprintf(nullptr, 0, "%.0f", std::trunc(std::abs(value.real)));
    for (int digits = whole_digits < kDigitsOfDouble ? whole_digits : 1; digits <= kDigitsOfDouble;
         ++digits) {
      std::snprintf(text, sizeof(text), "%.*g", digits, value.real);
      if (CastScalar({.real = std::strtod(text, nullptr)}, DType::kFloat64, x_.type).real ==
          value.real)
        break;
    }
    return Append(text);
  }

  static Result<int64_t> Parse(std::string_view text, bool as_integer) {
    const auto is_whole = [&](const char* end) {
      const size_t length = end - text.data();
      return length != 0 && text.find_first_not_of(kWhiteSpace, length) == std::string_view::npos;
    };
    char* end = nullptr;
    if (as_integer) {
      errno = 0;
      // Read as unsigned, a negative number wraps to the same bits.
      const auto integer = static_cast<int64_t>(std::strtoull(text.data(), &end, 10));
      if (errno == 0 && is_whole(end)) return integer;
    }
    const double real = std::strtod(text.data(), &end);
    if (!is_whole(end)) return Error(kInvalid, "expected a number, found '%.80s'", text.data());
    return as_integer ? CastScalar({.real = real}, DType::kFloat64, DType::kInt64).integer
                      : std::bit_cast<int64_t>(real);
  }

  std::span<const TensorRef> inputs_;
  const TensorDesc& x_;
  StringTable& strings_;
  Vector<char> draft_;
  Vector<int64_t> results_;
};

bool Fits(TextFunction function, std::span<const TensorRef> inputs) {
  if (function == TextFunction::kConcat)
    return inputs.size() == 2 && inputs[0].desc.shape == inputs[1].desc.shape;
  if (function != TextFunction::kSplit) return inputs.size() == 1;
  if (inputs.size() != 3) return false;
  const auto cutter = static_cast<size_t>(inputs[1].desc.elements());
  return inputs[1].desc.type == DType::kUint16
             ? cutter >= Automaton::kColumns && inputs[2].desc.elements() == 2
             : cutter == 1 && inputs[2].desc.elements() == 1;
}

}  // namespace

Status RunText(TextFunction function, std::span<const TensorRef> inputs, StringTable& strings,
               Allocator& host, TextSink sink) {
  if (!Fits(function, inputs))
    return Error(StatusCode::kInvalidModel, "its inputs do not fit its function");
  const bool changes_case = function == TextFunction::kLower || function == TextFunction::kUpper;
  const platform::UsingPlainLocale locale(changes_case);
  if (!locale.ok()) return Error(StatusCode::kUnsupported, "the system lacks the locale C.UTF-8");
  TextRun run(inputs, strings, host);
  return function == TextFunction::kSplit ? run.SplitEach(sink) : run.MapEach(function, sink);
}

}  // namespace tiercel::lite
