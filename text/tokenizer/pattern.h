#pragma once

#include <pcre2.h>

#include <string_view>

#include "dnn/core/function_ref.h"
#include "dnn/core/status.h"
#include "text/tokenizer/tables_generated.h"

namespace tiercel::text {

// One thread's memory for matching, which is taken when first needed.
class MatchScratch {
 public:
  MatchScratch() = default;
  MatchScratch(const MatchScratch&) = delete;
  MatchScratch& operator=(const MatchScratch&) = delete;
  ~MatchScratch() {
    pcre2_match_data_free(data_);
    pcre2_match_context_free(context_);
  }

 private:
  friend class Pattern;

  pcre2_match_data* data_ = nullptr;
  pcre2_match_context* context_ = nullptr;
};

// A text, a regex or a class of characters to look for.
class Pattern {
 public:
  using Visit = FunctionRef<Status(std::string_view part, bool is_match)>;

  Pattern() = default;
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() {
    pcre2_code_free(counted_);
    pcre2_code_free(native_);
  }

  // Borrows `text`.
  Status Compile(schema::PatternKind kind, std::string_view text);

  // Visits all of `text`, which is valid UTF-8, as matches and what lies between them. Only a match
  // may be empty. `visit` may use `scratch` too. A regex is stopped with an error if its work is
  // not within a fixed multiple of the text's size. If `is_open`, the text is only the start of
  // one: then it stops where the rest could matter, and its last part may be only a start too.
  Status Partition(std::string_view text, MatchScratch& scratch, Visit visit,
                   bool is_open = false) const;

 private:
  struct Match {
    size_t begin = std::string_view::npos;
    size_t end = 0;
  };

  Match FindPlain(std::string_view text, size_t from) const;
  // These two give what pcre2_match does. The first moves `from` past where no match begins.
  int MatchInWindows(std::string_view text, size_t& from, uint32_t options,
                     MatchScratch& scratch) const;
  int MatchCounting(std::string_view text, size_t from, uint32_t options, MatchScratch& scratch,
                    int64_t& budget) const;
  // In an open text, a match that the rest could change reaches the end.
  Status FindRegex(std::string_view text, size_t from, bool is_open, MatchScratch& scratch,
                   int64_t& budget, Match& match) const;

  schema::PatternKind kind_ = {};
  std::string_view text_;
  pcre2_code* counted_ = nullptr;  // It calls back before each of its items.
  pcre2_code* native_ = nullptr;   // Null where PCRE2 cannot make machine code.
};

}  // namespace tiercel::text
