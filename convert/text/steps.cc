#include "convert/text/steps.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "convert/text/regex.h"
#include "nlohmann/json.hpp"

namespace tiercel::text {
namespace {

using schema::Behavior;
using schema::PatternKind;
using Kind = schema::StepKind;

constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* kWordsAndSymbols = R"(\w+|[^\w\s]+)";

[[noreturn]] void Unknown(const std::string& type) {
  Unsupported("the type '%.80s' is not supported", type.c_str());
}

StepPlan Replacing(std::string from, std::string to) {
  return {.kind = Kind::kReplace, .pattern = std::move(from), .text = std::move(to)};
}

StepPlan Splitting(PatternKind kind, Behavior behavior, std::string pattern = "") {
  if (kind == PatternKind::kRegex) pattern = TranslateRegex(pattern, RegexSyntax::kRust);
  return {Kind::kSplit, kind, std::move(pattern), behavior};
}

std::string ReadRegex(const Object& pattern) {
  if (!pattern.Find("Regex")->is_object())
    return TranslateRegex(pattern.Text("Regex"), RegexSyntax::kOniguruma);
  const Object regex = pattern.Child("Regex");
  const std::string syntax = regex.Text("syntax");
  if (syntax != "oniguruma" && syntax != "fancy_regex")
    Unsupported("the regex syntax '%.80s' is not supported", syntax.c_str());
  return TranslateRegex(regex.Text("pattern"),
                        syntax == "oniguruma" ? RegexSyntax::kOniguruma : RegexSyntax::kRust);
}

StepPlan WithPattern(const Object& part, StepPlan step) {
  const Object pattern = part.Child("pattern");
  const bool is_regex = pattern.Has("Regex");
  step.pattern_kind = is_regex ? PatternKind::kRegex : PatternKind::kLiteral;
  step.pattern = is_regex ? ReadRegex(pattern) : pattern.Text("String");
  return step;
}

Behavior ReadBehavior(const Object& part) {
  const std::string name = part.Text("behavior", "Isolated");
  for (const Behavior behavior : schema::EnumValuesBehavior()) {
    if ("k" + name == schema::EnumNameBehavior(behavior)) return behavior;
  }
  Unsupported("the behavior '%.80s' is not supported", name.c_str());
}

uint32_t ReadCount(const Object& part, const char* key, int64_t least) {
  return static_cast<uint32_t>(part.Size(key, least));
}

std::string ReadCharacter(const Object& part, const char* key) {
  std::string text = part.Text(key);
  if (std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }) != 1)
    Invalid("expected one character as '%s', found '%.80s'", key, text.c_str());
  return text;
}

// Older files have only the flag.
std::string ReadPrependScheme(const Object& part) {
  if (!part.Flag("add_prefix_space", true)) return "never";
  std::string scheme = part.Text(part.Has("prepend") ? "prepend" : "prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    Unsupported("the prepend_scheme '%.80s' is not supported", scheme.c_str());
  return scheme;
}

void AddBertNormalizer(const Object& part, StepPlans& steps) {
  const bool lowercase = part.Flag("lowercase", true);
  if (part.Flag("clean_text", true)) steps.push_back({Kind::kCleanBert});
  if (part.Flag("handle_chinese_chars", true)) steps.push_back({Kind::kPadIdeographs});
  if (part.Flag("strip_accents", lowercase))
    steps.insert(steps.end(), {{Kind::kNfd}, {Kind::kDropNonspacingMarks}});
  if (lowercase) steps.push_back({Kind::kLowercase});
}

void AddNormalizer(const std::string& type, const Object& part, StepPlans& steps) {
  constexpr std::pair<std::string_view, Kind> kPlain[] = {{"NFC", Kind::kNfc},
                                                          {"NFD", Kind::kNfd},
                                                          {"NFKC", Kind::kNfkc},
                                                          {"NFKD", Kind::kNfkd},
                                                          {"Nmt", Kind::kCleanNmt},
                                                          {"StripAccents", Kind::kDropMarks},
                                                          {"Lowercase", Kind::kLowercase},
                                                          {"ByteLevel", Kind::kBytesToLetters}};
  for (const auto& [name, kind] : kPlain) {
    if (type == name) return steps.push_back({kind});
  }
  if (type == "BertNormalizer") {
    AddBertNormalizer(part, steps);
  } else if (type == "Strip") {
    if (part.Flag("strip_left")) steps.push_back({Kind::kStripLeft});
    if (part.Flag("strip_right")) steps.push_back({Kind::kStripRight});
  } else if (type == "Replace") {
    steps.push_back(WithPattern(part, Replacing("", part.Text("content"))));
  } else if (type == "Prepend") {
    steps.push_back({.kind = Kind::kPrepend, .text = part.Text("prepend")});
  } else if (type == "Precompiled") {
    StepPlan step = {Kind::kCharacterMap};
    if (!absl::Base64Unescape(part.Text("precompiled_charsmap", ""), &step.data))
      Invalid("expected Base64 as 'precompiled_charsmap', found other text");
    if (!step.data.empty()) steps.push_back(std::move(step));
  } else {
    Unknown(type);
  }
}

// Returns the character that stands for a space.
std::string AddMetaspace(const Object& part, StepPlans& steps) {
  std::string mark = ReadCharacter(part, "replacement");
  const std::string spaces = part.Text("whitespace_match", "only_space");
  if (spaces == "any_unicode") {
    const std::string run = R"(\p{White_Space}+(?:\Q)" + mark + R"(\E)?)";
    steps.insert(steps.end(), {{Kind::kStripLeft}, {Kind::kStripRight}, Replacing(run, mark)});
    steps.back().pattern_kind = PatternKind::kRegex;
  } else if (spaces == "only_space") {
    steps.push_back(Replacing(" ", mark));
  } else {
    Unsupported("the whitespace_match '%.80s' is not supported", spaces.c_str());
  }
  if (const std::string scheme = ReadPrependScheme(part); scheme != "never")
    steps.push_back({.kind = Kind::kEnsurePrefix, .text = mark, .flag = scheme == "first"});
  return mark;
}

void AddPieceNormalizer(const std::string& type, const Object& part, StepPlans& steps) {
  if (type == "Metaspace") {
    AddMetaspace(part, steps);
  } else if (type == "PrefixSpace") {
    steps.push_back({.kind = Kind::kEnsurePrefix, .text = " "});
  } else {
    Unknown(type);
  }
}

void AddPreTokenizer(const std::string& type, const Object& part, StepPlans& steps) {
  if (type == "ByteLevel") {
    if (part.Flag("add_prefix_space", true))
      steps.push_back({.kind = Kind::kEnsurePrefix, .text = " "});
    if (part.Flag("use_regex", true))
      steps.push_back(Splitting(PatternKind::kRegex, Behavior::kIsolated, kGpt2Words));
    steps.push_back({Kind::kBytesToLetters});
  } else if (type == "Metaspace") {
    const std::string mark = AddMetaspace(part, steps);
    if (part.Flag("split", true))
      steps.push_back(Splitting(PatternKind::kLiteral, Behavior::kMergedWithNext, mark));
  } else if (type == "BertPreTokenizer") {
    steps.push_back(Splitting(PatternKind::kSpace, Behavior::kRemoved));
    steps.push_back(Splitting(PatternKind::kPunctuation, Behavior::kIsolated));
  } else if (type == "Whitespace") {
    steps.push_back(Splitting(PatternKind::kRegex, Behavior::kRemoved, kWordsAndSymbols));
    steps.back().flag = true;
  } else if (type == "WhitespaceSplit") {
    steps.push_back(Splitting(PatternKind::kSpace, Behavior::kRemoved));
  } else if (type == "Punctuation") {
    steps.push_back(Splitting(PatternKind::kPunctuation, ReadBehavior(part)));
  } else if (type == "Digits") {
    steps.push_back(Splitting(PatternKind::kNumber, part.Flag("individual_digits")
                                                        ? Behavior::kIsolated
                                                        : Behavior::kContiguous));
  } else if (type == "CharDelimiterSplit") {
    steps.push_back(
        Splitting(PatternKind::kLiteral, Behavior::kRemoved, ReadCharacter(part, "delimiter")));
  } else if (type == "Split") {
    steps.push_back(WithPattern(
        part, {.kind = Kind::kSplit, .behavior = ReadBehavior(part), .flag = part.Flag("invert")}));
  } else if (type == "FixedLength") {
    steps.push_back({.kind = Kind::kChunk, .count = ReadCount(part, "length", 1)});
  } else {
    Unknown(type);
  }
}

void AddDecoder(const std::string& type, const Object& part, StepPlans& steps) {
  if (type == "ByteLevel") {
    steps.push_back({Kind::kLettersToBytes});
  } else if (type == "ByteFallback") {
    steps.push_back({Kind::kByteTokens});
  } else if (type == "Fuse") {
    steps.push_back({Kind::kFuse});
  } else if (type == "Replace") {
    steps.push_back(WithPattern(part, Replacing("", part.Text("content"))));
  } else if (type == "Strip") {
    for (const auto& [key, kind] :
         {std::pair("start", Kind::kTrimStart), {"stop", Kind::kTrimEnd}}) {
      if (const uint32_t count = ReadCount(part, key, 0))
        steps.push_back({.kind = kind, .text = ReadCharacter(part, "content"), .count = count});
    }
  } else if (type == "Metaspace") {
    steps.push_back({.kind = Kind::kMetaspace,
                     .text = ReadCharacter(part, "replacement"),
                     .flag = ReadPrependScheme(part) != "never"});
  } else if (type == "WordPiece") {
    steps.push_back({.kind = Kind::kJoinWords, .text = part.Text("prefix"), .flag = true});
    if (part.Flag("cleanup")) steps.push_back({Kind::kCleanSpaces});
  } else if (type == "BPEDecoder") {
    steps.push_back({.kind = Kind::kWordSuffix, .text = part.Text("suffix")});
  } else if (type == "CTC") {
    steps.insert(steps.end(), {{Kind::kDropRepeats}, Replacing(part.Text("pad_token"), "")});
    if (!part.Flag("cleanup")) return;
    steps.insert(steps.end(),
                 {{Kind::kCleanSpaces}, Replacing(part.Text("word_delimiter_token"), " ")});
  } else {
    Unknown(type);
  }
}

StepPlans ReadSteps(const Object& tokenizer, const char* key, const char* list,
                    void (*add)(const std::string& type, const Object& part, StepPlans& steps)) {
  return Within(key, [&] {
    StepPlans steps;
    for (const Object& part : Flatten(tokenizer, key, list)) add(part.Text("type"), part, steps);
    return steps;
  });
}

}  // namespace

std::vector<Object> Flatten(const Object& tokenizer, const char* key, const char* list) {
  std::vector<Object> parts;
  std::vector<Object> pending;  // The last comes first.
  if (tokenizer.Has(key)) pending.push_back(tokenizer.Child(key));
  while (!pending.empty()) {
    Object part = std::move(pending.back());
    pending.pop_back();
    if (part.Text("type") != "Sequence") {
      parts.push_back(std::move(part));
      continue;
    }
    const std::vector<Object> inner = part.Children(list);
    pending.insert(pending.end(), inner.rbegin(), inner.rend());
  }
  return parts;
}

StepPlans ReadNormalizers(const Object& tokenizer) {
  return ReadSteps(tokenizer, "normalizer", "normalizers", AddNormalizer);
}

StepPlans ReadPreTokenizers(const Object& tokenizer) {
  // Version 2 of the file has the first and the last of these apart.
  StepPlans steps = ReadSteps(tokenizer, "piece_normalizer", "normalizers", AddPieceNormalizer);
  for (StepPlan& step : ReadSteps(tokenizer, "pre_tokenizer", "pretokenizers", AddPreTokenizer))
    steps.push_back(std::move(step));
  if (tokenizer.Child("model").Flag("byte_level")) steps.push_back({Kind::kBytesToLetters});
  return steps;
}

StepPlans ReadDecoders(const Object& tokenizer) {
  const auto has = [](const StepPlans& steps, Kind kind) {
    return std::ranges::count(steps, kind, &StepPlan::kind) != 0;
  };
  StepPlans steps = ReadSteps(tokenizer, "decoder", "decoders", AddDecoder);
  // A byte-level model needs no decoder to give its bytes back.
  if (has(ReadPreTokenizers(tokenizer), Kind::kBytesToLetters) &&
      !has(steps, Kind::kLettersToBytes))
    return {{Kind::kLettersToBytes}};
  if (!tokenizer.Has("decoder")) steps.push_back({Kind::kJoinWords});
  return steps;
}

}  // namespace tiercel::text
