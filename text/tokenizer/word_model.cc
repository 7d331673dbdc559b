#include "text/tokenizer/word_model.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "text/settings/attachments.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

using schema::ModelKind;

// SentencePiece's, below the rarest piece.
constexpr double kUnknownPenalty = 10;

size_t CountCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuation);
}

size_t PairBefore(std::string_view text, size_t at) {
  return static_cast<uint8_t>(text[at - 1]) << 8 | static_cast<uint8_t>(text[at]);
}

}  // namespace

Status WordModel::Load(const schema::Tables& tables, const Vocabulary& vocabulary,
                       BumpAllocator& pool) {
  tables_ = &tables;
  vocabulary_ = &vocabulary;
  prefix_ = TextOf(tables.continuation_prefix());
  suffix_ = TextOf(tables.word_suffix());
  if (tables.model() > ModelKind::MAX)
    return Error(StatusCode::kUnsupported, "the tokenizer needs a newer Tiercel");
  if (tables.unknown() >= vocabulary.size()) return MalformedTables("tokens");
  if (tables.model() == ModelKind::kUnigram) {
    const auto* scores = tables.scores();
    if (scores == nullptr || scores->empty() || scores->size() != tables.model_size() ||
        reinterpret_cast<uintptr_t>(scores->data()) % sizeof(double) != 0) {
      return MalformedTables("scores");
    }
    scores_ = {scores->data(), scores->size()};
    unknown_score_ = std::ranges::min(scores_) - kUnknownPenalty;
  }
  TIERCEL_TRY(IndexTokens(pool));
  return IndexMerges(pool);
}

Status WordModel::IndexTokens(BumpAllocator& pool) {
  // Merging starts from single characters, so it looks up nothing longer.
  const bool merges = tables_->model() == ModelKind::kBpe && !tables_->ignore_merges();
  const size_t longest =
      merges ? CountCharacters(prefix_) + 1 + CountCharacters(suffix_) : SIZE_MAX;
  std::ranges::fill(byte_tokens_, -1);
  Vector<Trie::Entry> entries(pool.allocator());
  for (int32_t id = 0; id < static_cast<int32_t>(tables_->model_size()); ++id) {
    const std::string_view token = vocabulary_->token(id);
    if (CountCharacters(token) <= longest) TIERCEL_TRY(entries.Append({token, id}));
    for (size_t at = 1; merges && at < token.size(); ++at)
      neighbours_[PairBefore(token, at)] = true;
    const int byte = ByteOfToken(token);
    if (byte >= 0 && tables_->byte_fallback()) byte_tokens_[byte] = id;
  }
  TIERCEL_TRY(trie_.Build({entries.data(), entries.size()}, pool));
  after_prefix_ = trie_.Walk(Trie::kRoot, prefix_);
  return {};
}

Status WordModel::IndexMerges(BumpAllocator& pool) {
  if (const auto* merges = tables_->merges())
    merges_ = {reinterpret_cast<const schema::Merge*>(merges->Data()), merges->size()};
  TIERCEL_ASSIGN(merge_slots_, pool.NewArray<uint32_t>(std::bit_ceil(2 * merges_.size() + 1)));
  for (uint32_t rank = 0; rank < merges_.size(); ++rank) {
    const schema::Merge& merge = merges_[rank];
    if (!vocabulary_->has(merge.left()) || !vocabulary_->has(merge.right()) ||
        !vocabulary_->has(merge.result())) {
      return MalformedTables("merges");
    }
    merge_slots_[SlotOf(merge.left(), merge.right())] = rank + 1;
  }
  return {};
}

// The pair's, or else the empty one where it belongs.
size_t WordModel::SlotOf(int32_t left, int32_t right) const {
  const uint64_t key = uint64_t{static_cast<uint32_t>(left)} << 24 ^ static_cast<uint32_t>(right);
  for (size_t slot = key * 0x9e3779b97f4a7c15 >> 36;; ++slot) {
    slot &= merge_slots_.size() - 1;
    const uint32_t entry = merge_slots_[slot];
    if (entry == 0 || (merges_[entry - 1].left() == left && merges_[entry - 1].right() == right))
      return slot;
  }
}

bool WordModel::HasBytes(std::string_view text) const {
  return std::ranges::all_of(text, [&](uint8_t byte) { return byte_tokens_[byte] >= 0; });
}

Status WordModel::AppendBytes(std::string_view text, Vector<int32_t>& ids) const {
  for (const uint8_t byte : text) TIERCEL_TRY(ids.Append(byte_tokens_[byte]));
  return {};
}

Status WordModel::AppendUnknown(Vector<int32_t>& ids) const {
  if (tables_->unknown() >= 0) return ids.Append(tables_->unknown());
  return Error(StatusCode::kInvalidArgument,
               "the tokenizer cannot spell the text, and has no token for what is unknown");
}

Status WordModel::AppendCharacters(std::string_view word, bool plain, Vector<int32_t>& ids) const {
  bool owes_unknown = false;
  for (size_t at = 0; at < word.size();) {
    const size_t begin = at;
    NextCharacter(word, at);
    const std::string_view parts[] = {
        begin == 0 ? "" : prefix_, {&word[begin], at - begin}, at < word.size() ? "" : suffix_};
    const int32_t id =
        trie_.Find(parts[2], trie_.Walk(begin == 0 ? Trie::kRoot : after_prefix_, parts[1]));
    if (Allows(id, plain)) {
      if (std::exchange(owes_unknown, false)) TIERCEL_TRY(AppendUnknown(ids));
      TIERCEL_TRY(ids.Append(id));
    } else if (std::ranges::all_of(parts, [&](std::string_view part) { return HasBytes(part); })) {
      for (const std::string_view part : parts) TIERCEL_TRY(AppendBytes(part, ids));
    } else if (tables_->unknown() != -1) {
      if (owes_unknown && !tables_->fuse_unknown()) TIERCEL_TRY(AppendUnknown(ids));
      owes_unknown = true;
    }
  }
  return owes_unknown ? AppendUnknown(ids) : Status();
}

Status WordModel::EncodeBpe(std::string_view word, bool plain, Scratch& scratch,
                            Vector<int32_t>& ids) const {
  if (tables_->ignore_merges()) {
    if (const int32_t id = trie_.Find(word); Allows(id, plain)) return ids.Append(id);
  }
  size_t end = ids.size();
  TIERCEL_TRY(AppendCharacters(word, plain, ids));
  const auto count = static_cast<int32_t>(ids.size() - end);
  if (count < 2) return {};
  auto& symbols = scratch.symbols_;
  auto& queue = scratch.queue_;
  TIERCEL_TRY(symbols.Resize(count));
  for (int32_t i = 0; i < count; ++i) symbols[i] = {ids[end + i], i - 1, i + 1};
  const auto offer = [&](int32_t left) -> Status {
    if (left < 0 || symbols[left].next == count) return {};
    const uint64_t entry = merge_slots_[SlotOf(symbols[left].id, symbols[symbols[left].next].id)];
    if (entry == 0 || !Allows(merges_[entry - 1].result(), plain)) return {};
    TIERCEL_TRY(queue.Append((entry - 1) << 32 | left));
    std::push_heap(queue.begin(), queue.end(), std::greater());
    return {};
  };
  queue.clear();
  for (int32_t i = 0; i < count; ++i) TIERCEL_TRY(offer(i));
  while (!queue.empty()) {
    std::pop_heap(queue.begin(), queue.end(), std::greater());
    const schema::Merge& merge = merges_[queue.back() >> 32];
    const auto at = static_cast<int32_t>(queue.back());
    queue.pop_back();
    Scratch::Symbol& left = symbols[at];
    if (left.id != merge.left() || left.next == count || symbols[left.next].id != merge.right())
      continue;
    symbols[left.next].id = -1;
    left = {merge.result(), left.previous, symbols[left.next].next};
    if (left.next != count) symbols[left.next].previous = at;
    TIERCEL_TRY(offer(left.previous));
    TIERCEL_TRY(offer(at));
  }
  for (int32_t i = 0; i != count; i = symbols[i].next) ids[end++] = symbols[i].id;
  return ids.Resize(end);
}

// No merge crosses the place between two characters that no token has side by side.
std::string_view WordModel::SettledPart(std::string_view start, bool plain) const {
  if (neighbours_.none() || !prefix_.empty() || !suffix_.empty()) return {};
  bool next_is_token = false;
  for (size_t at = start.size(); at > 0;) {
    const size_t end = at;
    PreviousCharacter(start, at);
    const bool is_token = Allows(trie_.Find(start.substr(at, end - at)), plain);
    if (is_token && next_is_token && !neighbours_[PairBefore(start, end)])
      return start.substr(0, end);
    next_is_token = is_token;
  }
  return {};
}

Status WordModel::EncodeWordPiece(std::string_view word, bool plain, Vector<int32_t>& ids) const {
  if (CountCharacters(word) > tables_->max_word_characters()) return AppendUnknown(ids);
  const size_t first = ids.size();
  for (Trie::Node root = Trie::kRoot; !word.empty(); root = after_prefix_) {
    size_t longest = 0;
    int32_t id = -1;
    trie_.Prefixes(root, word, [&](size_t size, int32_t found) {
      if (!Allows(found, plain)) return;
      longest = size;
      id = found;
    });
    if (id < 0) {
      TIERCEL_TRY(ids.Resize(first));
      return AppendUnknown(ids);
    }
    TIERCEL_TRY(ids.Append(id));
    word.remove_prefix(longest);
  }
  return {};
}

Status WordModel::EncodeUnigram(std::string_view word, bool plain, Scratch& scratch,
                                Vector<int32_t>& ids) const {
  auto& paths = scratch.paths_;
  paths.clear();
  TIERCEL_TRY(paths.Resize(word.size() + 1));
  const int32_t unknown = tables_->unknown();
  for (size_t next = 0; next < word.size();) {
    const size_t at = next;
    NextCharacter(word, next);
    const auto offer = [&](size_t size, int32_t id, double score) {
      score += paths[at].score;
      Scratch::Path& path = paths[at + size];
      if (path.size == 0 || score > path.score) path = {score, static_cast<int32_t>(size), id};
    };
    bool is_known = false;
    trie_.Prefixes(Trie::kRoot, word.substr(at), [&](size_t size, int32_t id) {
      if (!Allows(id, plain)) return;
      offer(size, id, scores_[id]);
      is_known |= size == next - at;
    });
    if (!is_known) offer(next - at, unknown, unknown_score_);
  }
  // Backwards, with each run of unknown characters as one.
  const size_t first = ids.size();
  for (size_t at = word.size(); at > 0;) {
    const size_t end = at;
    while (at > 0 && paths[at].id == unknown) at -= paths[at].size;
    const std::string_view run = word.substr(at, end - at);
    if (run.empty()) {
      TIERCEL_TRY(ids.Append(paths[at].id));
      at -= paths[at].size;
    } else if (const int32_t id = trie_.Find(run); Allows(id, plain)) {
      TIERCEL_TRY(ids.Append(id));
    } else if (HasBytes(run)) {
      TIERCEL_TRY(AppendBytes(run, ids));
      std::reverse(ids.end() - run.size(), ids.end());
    } else {
      TIERCEL_TRY(AppendUnknown(ids));
    }
  }
  std::reverse(ids.begin() + first, ids.end());
  return {};
}

Status WordModel::Encode(std::string_view word, bool plain, Scratch& scratch,
                         Vector<int32_t>& ids) const {
  const ModelKind kind = tables_->model();
  if (kind == ModelKind::kBpe) return EncodeBpe(word, plain, scratch, ids);
  if (kind == ModelKind::kWordPiece) return EncodeWordPiece(word, plain, ids);
  if (kind == ModelKind::kUnigram) return EncodeUnigram(word, plain, scratch, ids);
  const int32_t id = trie_.Find(word);
  return Allows(id, plain) ? ids.Append(id) : AppendUnknown(ids);
}

}  // namespace tiercel::text
