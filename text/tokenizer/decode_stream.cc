#include "text/tokenizer/decode_stream.h"

#include <algorithm>

#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

using schema::StepKind;

// The reverse of kByteLetters, with -1 for the characters that stand for no byte.
constexpr auto kLetterBytes = [] {
  std::array<int16_t, 324> bytes = {};
  bytes.fill(-1);
  for (int16_t byte = 0; byte < 256; ++byte) bytes[kByteLetters[byte]] = byte;
  return bytes;
}();

// A token that is not all such letters, as an added one may be, stands for itself.
void AppendLettersAsBytes(std::string_view token, TextBuffer& bytes) {
  for (size_t at = 0; at < token.size();) {
    const char32_t c = NextCharacter(token, at);
    if (c >= kLetterBytes.size() || kLetterBytes[c] < 0) return bytes.Append(token);
  }
  for (size_t at = 0; at < token.size();)
    bytes.AppendByte(static_cast<char>(kLetterBytes[NextCharacter(token, at)]));
}

// How many of the first bytes, which are no character, could begin one.
size_t BrokenSize(std::string_view bytes) {
  size_t size = 1;
  for (; size < std::min<size_t>(bytes.size(), 3); ++size) {
    char completed[] = "\x80\x80\x80\x80";
    std::copy_n(bytes.data(), size + 1, completed);
    if (ValidPrefix({completed, 4}) <= size + 1 || (bytes[0] & 0x80) == 0) break;
  }
  return size;
}

// Moves the bytes to `text`, with U+FFFD for each broken character. One that may yet end stays.
void MoveCharacters(TextBuffer& bytes, bool is_end, TextBuffer& text) {
  std::string_view rest = bytes.view();
  while (true) {
    const size_t valid = ValidPrefix(rest);
    text.Append(rest.substr(0, valid));
    rest.remove_prefix(valid);
    if (rest.empty() || (BrokenSize(rest) == rest.size() && !is_end)) break;
    text.Append(kReplacementCharacter);
    rest.remove_prefix(BrokenSize(rest));
  }
  bytes.DropFront(bytes.size() - rest.size());
}

void AppendReplaced(std::string_view text, std::string_view from, std::string_view to,
                    TextBuffer& result) {
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != text.npos;) {
    result.Append(text.substr(0, at));
    result.Append(to);
    text.remove_prefix(at + from.size());
  }
  result.Append(text);
}

// What BERT does to the spaces before punctuation and contractions.
void CleanSpaces(TextBuffer& text, TextBuffer& spare) {
  constexpr std::string_view kRules[][2] = {{" .", "."},     {" ?", "?"},           {" !", "!"},
                                            {" ,", ","},     {" ' ", "'"},          {" n't", "n't"},
                                            {" 'm", "'m"},   {" do not", " don't"}, {" 's", "'s"},
                                            {" 've", "'ve"}, {" 're", "'re"}};
  for (const auto& [from, to] : kRules) {
    if (text.view().find(from) == std::string_view::npos) continue;
    spare.Reset();
    AppendReplaced(text.view(), from, to, spare);
    std::swap(text, spare);
  }
}

bool Joins(StepKind kind) { return kind == StepKind::kFuse || kind == StepKind::kLettersToBytes; }

}  // namespace

DecodeStream::DecodeStream(const Tokenizer& tokenizer, bool keep_special_tokens, bool continues)
    : tokenizer_(tokenizer),
      keep_special_tokens_(keep_special_tokens),
      continues_(continues),
      stages_(tokenizer.allocator()),
      output_(tokenizer.allocator()) {}

Status DecodeStream::Begin() {
  output_.Reset();
  const std::span<const Step> steps = tokenizer_.decoders();
  while (stages_.size() < steps.size()) {
    const size_t index = stages_.size();
    const StepKind kind = steps[index].kind;
    Stage stage(tokenizer_.allocator());
    stage.started = continues_;
    stage.stripped = continues_ ? UINT32_MAX : 0;
    stage.is_joined = index > 0 && (stages_.back().is_joined || Joins(steps[index - 1].kind));
    stage.gathers = stage.is_joined && kind != StepKind::kTrimStart && kind != StepKind::kFuse;
    TIERCEL_TRY(stages_.Append(std::move(stage)));
  }
  return {};
}

Result<std::string_view> DecodeStream::Push(int32_t id) {
  TIERCEL_TRY(Begin());
  const Vocabulary& vocabulary = tokenizer_.vocabulary();
  if (!vocabulary.has(id) || vocabulary.spelling(id).empty() ||
      (vocabulary.is_special(id) && !keep_special_tokens_)) {
    return "";
  }
  limit_ += MaxRewrittenSize(vocabulary.spelling(id).size());
  TIERCEL_TRY(Feed(0, vocabulary.spelling(id)));
  return output_.view();
}

Result<std::string_view> DecodeStream::Finish() {
  TIERCEL_TRY(Begin());
  Status status;
  for (size_t i = 0; i < stages_.size() && status.ok(); ++i) status = Flush(i);
  stages_.clear();
  continues_ = false;
  limit_ = 0;
  if (!status.ok()) return status;
  return output_.view();
}

Status DecodeStream::AppendBytes(const Tokenizer& tokenizer, int32_t id, TextBuffer& bytes) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  if (!vocabulary.has(id)) return {};
  const std::string_view token = vocabulary.spelling(id);
  for (const Step& step : tokenizer.decoders()) {
    if (step.kind == StepKind::kLettersToBytes) {
      AppendLettersAsBytes(token, bytes);
      return bytes.status();
    }
    if (step.kind == StepKind::kByteTokens && ByteOfToken(token) >= 0) {
      bytes.AppendByte(static_cast<char>(ByteOfToken(token)));
      return bytes.status();
    }
  }
  DecodeStream stream(tokenizer, true, true);
  TIERCEL_ASSIGN(const std::string_view given, stream.Push(id));
  bytes.Append(given);
  TIERCEL_ASSIGN(const std::string_view held, stream.Finish());
  bytes.Append(held);
  return bytes.status();
}

Status DecodeStream::Feed(size_t index, std::string_view token) {
  if (index < stages_.size() && !stages_[index].gathers) return Apply(index, token);
  TextBuffer& target = index < stages_.size() ? stages_[index].held : output_;
  target.Append(token);
  return target.status();
}

Status DecodeStream::Pass(size_t index) {
  TIERCEL_TRY(stages_[index].held.status());
  TIERCEL_TRY(stages_[index].made.status());
  return Feed(index + 1, stages_[index].made.view());
}

// A run of byte tokens is text only if all of it is, so it is held until it ends.
Status DecodeStream::FlushBytes(size_t index) {
  Stage& stage = stages_[index];
  TIERCEL_TRY(stage.held.status());
  const std::string_view run = stage.held.view();
  stage.held.Reset();
  if (!run.empty() && IsUtf8(run)) return Feed(index + 1, run);
  for (size_t i = 0; i < run.size(); ++i) TIERCEL_TRY(Feed(index + 1, kReplacementCharacter));
  return {};
}

Status DecodeStream::Apply(size_t index, std::string_view token) {
  const Step& step = tokenizer_.decoders()[index];
  Stage& stage = stages_[index];
  TextBuffer& made = stage.made;
  made.Reset(limit_);
  const bool is_first = !std::exchange(stage.started, true);
  switch (step.kind) {
    case StepKind::kReplace:
      TIERCEL_TRY(Replace(step, token, scratch_, made));
      break;
    case StepKind::kLettersToBytes:
      AppendLettersAsBytes(token, stage.held);
      MoveCharacters(stage.held, false, made);
      break;
    case StepKind::kByteTokens:
      if (const int byte = ByteOfToken(token); byte >= 0) {
        stage.held.AppendByte(static_cast<char>(byte));
        return {};
      }
      TIERCEL_TRY(FlushBytes(index));
      return Feed(index + 1, token);
    case StepKind::kFuse:
      return Feed(index + 1, token);
    case StepKind::kTrimStart:
      if (!stage.is_joined) stage.stripped = 0;
      for (; stage.stripped < step.count && !step.text.empty() && token.starts_with(step.text);
           ++stage.stripped) {
        token.remove_prefix(step.text.size());
      }
      if (!token.empty()) stage.stripped = UINT32_MAX;
      return Feed(index + 1, token);
    case StepKind::kTrimEnd:
      for (uint32_t i = 0; i < step.count && !step.text.empty() && token.ends_with(step.text); ++i)
        token.remove_suffix(step.text.size());
      return Feed(index + 1, token);
    case StepKind::kMetaspace:
      AppendReplaced(token, step.text, is_first && step.flag ? "" : " ", made);
      break;
    case StepKind::kJoinWords:
      if (!is_first && step.flag && token.starts_with(step.text)) {
        token.remove_prefix(step.text.size());
      } else if (!is_first) {
        made.AppendByte(' ');
      }
      made.Append(token);
      break;
    case StepKind::kWordSuffix:
      AppendReplaced(stage.held.view(), step.text, " ", made);
      [[fallthrough]];
    case StepKind::kDropRepeats:
      if (step.kind == StepKind::kDropRepeats && token != stage.held.view()) made.Append(token);
      stage.held.Reset();
      stage.held.Append(token);
      if (made.size() == 0 && made.status().ok()) return stage.held.status();
      break;
    case StepKind::kCleanSpaces:
      made.Append(token);
      CleanSpaces(made, stage.held);
      break;
    default:
      return MalformedTables("decoders");
  }
  return Pass(index);
}

Status DecodeStream::Flush(size_t index) {
  const Step& step = tokenizer_.decoders()[index];
  Stage& stage = stages_[index];
  if (stage.gathers) {
    const TextBuffer whole = std::exchange(stage.held, TextBuffer(tokenizer_.allocator()));
    TIERCEL_TRY(Apply(index, whole.view()));
  }
  stage.made.Reset(limit_);
  if (step.kind == StepKind::kByteTokens) return FlushBytes(index);
  if (step.kind == StepKind::kLettersToBytes) {
    MoveCharacters(stage.held, true, stage.made);
  } else if (step.kind == StepKind::kWordSuffix) {
    AppendReplaced(stage.held.view(), step.text, "", stage.made);
  } else {
    return {};
  }
  return Pass(index);
}

}  // namespace tiercel::text
