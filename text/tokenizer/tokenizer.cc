#include "text/tokenizer/tokenizer.h"

#include <xxhash.h>

#include <algorithm>

#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

using schema::StepKind;

// A word's symbols are numbered in 32 bits, even after it has grown.
constexpr size_t kMaxTextBytes = 256 << 20;
// After a longer text, the workspace is freed, so that an idle tokenizer stays small.
constexpr size_t kMaxKeptBytes = 256 << 10;
// 512 KiB, which holds the words that make up most of a language's text.
constexpr size_t kCachedWords = 8192;
constexpr size_t kLikelyTokenBytes = 6;

struct CachedWord {
  uint8_t size;
  uint8_t count;
  bool plain;
  char word[29];
  int32_t ids[8];
};

const schema::Tables& TablesIn(const Buffer& bytes) { return *schema::GetTables(bytes.data()); }

Status CheckText(std::string_view text) {
  if (text.size() <= kMaxTextBytes) return RequireUtf8(text);
  return Error(StatusCode::kInvalidArgument, "expected a text of at most %zu bytes, found %zu",
               kMaxTextBytes, text.size());
}

Status TooManyBytes(size_t most) {
  return Error(StatusCode::kInvalidArgument,
               "the text is too long: its tokens depend on more than its first %zu bytes", most);
}

bool MakesWords(const Step& step) {
  return step.kind == StepKind::kSplit || step.kind == StepKind::kChunk;
}

// The rule that `tokenizers` calls longest_first.
void ShareRoom(size_t room, size_t& first, size_t& second) {
  if (first + second <= room) return;
  size_t& shorter = first > second ? second : first;
  size_t& longer = first > second ? first : second;
  shorter = std::min(shorter, room / 2);
  longer = room - shorter;
}

}  // namespace

// What one call of Encode needs.
class Tokenizer::Workspace {
 public:
  explicit Workspace(const Tokenizer& tokenizer)
      : tokenizer_(tokenizer),
        rewriter_(tokenizer.allocator()),
        scratch_(tokenizer.allocator()),
        rewritten_(tokenizer.allocator()),
        ids_(tokenizer.allocator()),
        markers_(tokenizer.allocator()) {}

  Status Encode(std::string_view text, const EncodeOptions& options, Vector<int32_t>& ids,
                Vector<int32_t>* types) {
    while (rewritten_.size() < tokenizer_.pre_tokenizers_.size())
      TIERCEL_TRY(rewritten_.Append(TextBuffer(tokenizer_.allocator())));
    markers_.clear();
    is_marker_ = options.guarded.empty() ? nullptr : options.is_marker;
    if (is_marker_ != nullptr) TIERCEL_TRY(markers_.Resize(tokenizer_.vocabulary_.size()));
    const schema::Tables& tables = TablesIn(tokenizer_.tables_);
    const auto& slots = options.pair ? *tables.pair() : *tables.single();
    size_t room = SIZE_MAX;
    if (options.max_tokens != 0) {
      size_t added = 0;
      for (const schema::Slot* slot : slots) added += options.add_special_tokens && slot->id() >= 0;
      if (added > options.max_tokens) {
        return Error(StatusCode::kInvalidArgument,
                     "max_tokens: expected room for %zu special tokens, found %zu", added,
                     options.max_tokens);
      }
      room = options.max_tokens - added;
    }
    TIERCEL_ASSIGN(const size_t boundary, EncodeEnough(text, options, room));
    std::span<const int32_t> texts[] = {{ids_.data(), boundary},
                                        {ids_.data() + boundary, ids_.size() - boundary}};
    size_t sizes[] = {texts[0].size(), texts[1].size()};
    ShareRoom(room, sizes[0], sizes[1]);
    for (const int i : {0, 1})
      texts[i] = options.truncate_left ? texts[i].last(sizes[i]) : texts[i].first(sizes[i]);
    for (const schema::Slot* slot : slots) {
      const int32_t id = slot->id();
      const std::span<const int32_t> part =
          id < 0 ? texts[-1 - id] : std::span(&id, options.add_special_tokens ? 1 : 0);
      for (const int32_t each : part) {
        TIERCEL_TRY(ids.Append(each));
        if (types != nullptr) TIERCEL_TRY(types->Append(slot->type()));
      }
    }
    return {};
  }

  Owned<Workspace> self;  // While it is idle.

 private:
  enum class Verdict : uint8_t { kUnknown, kText, kMarker };

  // Whether it is special or a marker.
  bool IsControl(int32_t id) {
    const Vocabulary& vocabulary = tokenizer_.vocabulary_;
    if (is_marker_ == nullptr || vocabulary.is_special(id) || !vocabulary.may_control(id))
      return vocabulary.is_special(id);
    if (markers_[id] == Verdict::kUnknown)
      markers_[id] = (*is_marker_)(vocabulary.token(id)) ? Verdict::kMarker : Verdict::kText;
    return markers_[id] == Verdict::kMarker;
  }

  // Fills `ids_` from ever longer starts of the texts, until the rest cannot change what `room`
  // keeps. Gives where the second text's begin.
  Result<size_t> EncodeEnough(std::string_view first, const EncodeOptions& options, size_t room) {
    const std::string_view texts[] = {first, options.pair.value_or("")};
    for (const std::string_view text : texts) TIERCEL_TRY(CheckText(text));
    const bool needs_all =
        room >= kMaxTextBytes || options.truncate_left || ComparesWays(options.guarded);
    size_t bytes = needs_all ? kMaxTextBytes : kLikelyTokenBytes * (room + 1);
    for (;; bytes *= 2) {
      // Reading a little more at once is cheaper than trying again.
      const size_t whole = std::min(2 * bytes, options.max_bytes);
      size_t counts[2] = {};
      bool is_open[2] = {};
      ids_.clear();
      for (const int i : {0, 1}) {
        is_open[i] = texts[i].size() > whole;
        if (is_open[i] && needs_all) return TooManyBytes(whole);
        const std::string_view part =
            is_open[i] ? StartOf(texts[i], std::min(bytes, whole)) : texts[i];
        TIERCEL_TRY(
            EncodeText(part, is_open[i], options.plain_text, i == 0 ? options.guarded : ""));
        counts[i] = ids_.size() - counts[0];
      }
      // If both fill half of an odd room, the longer one gets the last place.
      const bool is_contested = room % 2 == 1 && std::min(counts[0], counts[1]) > room / 2;
      const auto is_enough = [&](int i) {
        return !is_open[i] || (counts[i] > room && (!is_contested || counts[i] > counts[1 - i]));
      };
      if (is_enough(0) && is_enough(1)) return counts[0];
      if (bytes >= options.max_bytes) return TooManyBytes(options.max_bytes);
    }
  }

  // Whether the ids depend on two encodings of the whole text.
  bool ComparesWays(std::string_view guarded) const {
    return !guarded.empty() && tokenizer_.added_.has_normalized_controls();
  }

  Status EncodeText(std::string_view text, bool is_open, bool plain, std::string_view guarded) {
    plain_ = plain || !guarded.empty();
    limit_ = std::min(MaxRewrittenSize(text.size()), 4 * kMaxTextBytes);
    const auto allows = [&](int32_t id, size_t begin, size_t end) {
      if (!IsControl(id)) return true;
      return !plain && (guarded.empty() ||
                        guarded.substr(begin, end - begin).find_first_not_of('\0') == guarded.npos);
    };
    if (!ComparesWays(guarded)) return EncodeRaw(AddedTokens::kRaw, text, is_open, allows, !plain_);
    // Normalized text no longer shows what was guarded. So first take out the control tokens that
    // are allowed, and see whether the rest spells any. If not, take the usual way, unless that
    // makes another control token of an allowed one and its neighbours.
    const size_t first = ids_.size();
    has_refused_ = false;
    TIERCEL_TRY(EncodeRaw(AddedTokens::kRawAndControl, text, false, allows, false));
    if (has_refused_) return {};
    const size_t second = ids_.size();
    TIERCEL_TRY(EncodeRaw(AddedTokens::kRaw, text, false, allows, true));
    const std::span<int32_t> safe(ids_.data() + first, second - first);
    const std::span<int32_t> usual(ids_.data() + second, ids_.size() - second);
    if (!HasControlsOf(safe, usual)) return ids_.Resize(second);
    std::shift_left(ids_.data() + first, ids_.data() + ids_.size(), safe.size());
    return ids_.Resize(first + usual.size());
  }

  // In their order. The unknown token does not count.
  bool HasControlsOf(std::span<const int32_t> ids, std::span<const int32_t> others) {
    const int32_t unknown = TablesIn(tokenizer_.tables_).unknown();
    auto at = ids.begin();
    for (const int32_t id : others) {
      if (id == unknown || !IsControl(id)) continue;
      at = std::find(at, ids.end(), id);
      if (at == ids.end()) return false;
      ++at;
    }
    return true;
  }

  Status EncodeRaw(AddedTokens::Set set, std::string_view text, bool is_open,
                   FunctionRef<bool(int32_t, size_t, size_t)> allows, bool allows_normalized) {
    const auto token = [&](int32_t id) { return ids_.Append(id); };
    const auto allows_later = [&](int32_t id, size_t, size_t) {
      if (!IsControl(id)) return true;
      has_refused_ = true;
      return allows_normalized;
    };
    const auto between = [&](std::string_view raw, bool raw_is_open) -> Status {
      bool is_first = raw.data() == text.data();
      TIERCEL_ASSIGN(const std::string_view normal,
                     rewriter_.Normalize(tokenizer_.normalizers_, raw, is_first, raw_is_open));
      const auto words = [&](std::string_view part, bool part_is_open) {
        const bool is_start = is_first && part.data() == normal.data();
        return part_is_open ? EncodeOpen(0, part, is_start) : EncodeFrom(0, part, is_start);
      };
      return tokenizer_.added_.Partition(AddedTokens::kNormalized, normal, raw_is_open,
                                         {allows_later, words, token});
    };
    return tokenizer_.added_.Partition(set, text, is_open, {allows, between, token});
  }

  // Applies the pre-tokenizers from `index` on, and then the model.
  Status EncodeFrom(size_t index, std::string_view text, bool is_first) {
    const std::span<const Step> steps = tokenizer_.pre_tokenizers_;
    if (text.empty()) return {};
    // A word is cached as it was before its bytes became letters, which saves that step too.
    if (index == steps.size() ||
        (index + 1 == steps.size() && steps[index].kind == StepKind::kBytesToLetters)) {
      return EncodeCached(index, text);
    }
    if (MakesWords(steps[index])) {
      return Split(steps[index], text, rewriter_.scratch(), [&](std::string_view word) {
        return EncodeFrom(index + 1, word, is_first && word.data() == text.data());
      });
    }
    TIERCEL_TRY(Rewrite(index, text, is_first));
    return EncodeFrom(index + 1, text, is_first);
  }

  // The same for an open text. It gives only those tokens that the rest cannot change.
  Status EncodeOpen(size_t index, std::string_view text, bool is_first) {
    const std::span<const Step> steps = tokenizer_.pre_tokenizers_;
    if (text.empty()) return {};
    if (index == steps.size())
      return EncodeFrom(index, tokenizer_.model_.SettledPart(text, plain_), false);
    if (!MakesWords(steps[index])) {
      TIERCEL_TRY(Rewrite(index, text, is_first, true));
      return EncodeOpen(index + 1, text, is_first);
    }
    std::string_view last;
    const auto take = [&](std::string_view word) {
      const std::string_view ended = std::exchange(last, word);
      return EncodeFrom(index + 1, ended, is_first && ended.data() == text.data());
    };
    TIERCEL_TRY(Split(steps[index], text, rewriter_.scratch(), take, true));
    return EncodeOpen(index + 1, last, is_first && last.data() == text.data());
  }

  Status Rewrite(size_t index, std::string_view& text, bool is_first, bool is_open = false) {
    rewritten_[index].Reset(limit_);
    TIERCEL_TRY(rewriter_.Apply(tokenizer_.pre_tokenizers_[index], text, is_first,
                                rewritten_[index], is_open));
    text = rewritten_[index].view();
    return {};
  }

  Status EncodeCached(size_t index, std::string_view word) {
    CachedWord* cached = nullptr;
    if (word.size() <= sizeof(cached->word)) {
      cached = &cache_[XXH3_64bits(word.data(), word.size()) % kCachedWords];
      if (cached->plain == plain_ && std::string_view(cached->word, cached->size) == word) {
        for (int i = 0; i < cached->count; ++i) TIERCEL_TRY(ids_.Append(cached->ids[i]));
        return {};
      }
    }
    std::string_view letters = word;
    if (index < rewritten_.size()) TIERCEL_TRY(Rewrite(index, letters, false));
    const size_t first = ids_.size();
    TIERCEL_TRY(tokenizer_.model_.Encode(letters, plain_, scratch_, ids_));
    const size_t count = ids_.size() - first;
    if (cached == nullptr || count > std::size(cached->ids)) return {};
    *cached = {static_cast<uint8_t>(word.size()), static_cast<uint8_t>(count), plain_};
    std::ranges::copy(word, cached->word);
    std::copy_n(ids_.data() + first, count, cached->ids);
    return {};
  }

  const Tokenizer& tokenizer_;
  Rewriter rewriter_;
  WordModel::Scratch scratch_;
  Vector<TextBuffer> rewritten_;  // By each pre-tokenizer.
  Vector<int32_t> ids_;
  const FunctionRef<bool(std::string_view)>* is_marker_ = nullptr;
  Vector<Verdict> markers_;  // By id, so that `is_marker_` is asked once about each.
  size_t limit_ = 0;
  bool plain_ = false;
  bool has_refused_ = false;
  alignas(kAlignment) CachedWord cache_[kCachedWords] = {};
};

Tokenizer::Tokenizer(Allocator& allocator) : pool_(allocator) {}

Tokenizer::~Tokenizer() {
  for (Workspace* idle : workspaces_) {
    if (idle != nullptr) const Owned<Workspace> freed = std::move(idle->self);
  }
}

Result<Owned<Tokenizer>> Tokenizer::Create(Buffer tables, size_t size, Allocator& allocator) {
  TIERCEL_ASSIGN(Owned<Tokenizer> tokenizer, MakeOwned<Tokenizer>(allocator, allocator));
  tokenizer->tables_ = std::move(tables);
  TIERCEL_TRY(tokenizer->Load(size));
  return tokenizer;
}

Status Tokenizer::Load(size_t size) {
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(tables_.data()), size);
  if (!schema::VerifyTablesBuffer(verifier)) return MalformedTables("tables");
  const schema::Tables& tables = TablesIn(tables_);
  TIERCEL_TRY(vocabulary_.Load(tables, pool_));
  for (const auto* slots : {tables.single(), tables.pair()}) {
    for (const schema::Slot* slot : *slots) {
      if (slot->id() < -2 || slot->id() >= vocabulary_.size()) return MalformedTables("templates");
    }
  }
  TIERCEL_ASSIGN(normalizers_, LoadSteps(*tables.normalizers(), pool_));
  TIERCEL_ASSIGN(pre_tokenizers_, LoadSteps(*tables.pre_tokenizers(), pool_));
  TIERCEL_ASSIGN(decoders_, LoadSteps(*tables.decoders(), pool_));
  TIERCEL_TRY(added_.Load(tables, vocabulary_, normalizers_, pool_));
  return model_.Load(tables, vocabulary_, pool_);
}

Status Tokenizer::Encode(std::string_view text, const EncodeOptions& options, Vector<int32_t>& ids,
                         Vector<int32_t>* types) const {
  Owned<Workspace> workspace;
  for (size_t i = 0; i < std::size(workspaces_) && !workspace; ++i) {
    if (Workspace* idle = workspaces_[i].exchange(nullptr)) workspace = std::move(idle->self);
  }
  if (!workspace) {
    TIERCEL_ASSIGN(workspace, MakeOwned<Workspace>(allocator(), *this));
  }
  Status status = workspace->Encode(text, options, ids, types);
  if (text.size() + options.pair.value_or("").size() > kMaxKeptBytes) return status;
  Workspace* idle = workspace.get();
  idle->self = std::move(workspace);
  for (size_t i = 0; i < std::size(workspaces_) && idle != nullptr; ++i)
    idle = workspaces_[i].exchange(idle);
  if (idle != nullptr) workspace = std::move(idle->self);
  return status;
}

}  // namespace tiercel::text
