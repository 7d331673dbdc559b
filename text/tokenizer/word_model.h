#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string_view>

#include "dnn/core/vector.h"
#include "text/tokenizer/trie.h"
#include "text/tokenizer/vocabulary.h"

namespace tiercel::text {

// Cuts a word into tokens: BPE, WordPiece, Unigram or WordLevel.
class WordModel {
 public:
  // One thread's.
  class Scratch {
   public:
    explicit Scratch(Allocator& allocator)
        : symbols_(allocator), queue_(allocator), paths_(allocator) {}

   private:
    friend class WordModel;
    struct Symbol {
      int32_t id;  // -1 once it has been merged into the previous one.
      int32_t previous;
      int32_t next;
    };
    // The last token of the best way to an offset.
    struct Path {
      double score;
      int32_t size;  // 0 if there is no way yet.
      int32_t id;
    };

    Vector<Symbol> symbols_;
    Vector<uint64_t> queue_;  // A heap of merges, each a rank and then a position.
    Vector<Path> paths_;
  };

  // Borrows all three.
  Status Load(const schema::Tables& tables, const Vocabulary& vocabulary, BumpAllocator& pool);

  // Appends to `ids`. `word` is valid UTF-8 of under 256 MiB. With `plain`, it is never spelled by
  // what may be a control token, though the unknown token may stand for a part of it.
  Status Encode(std::string_view word, bool plain, Scratch& scratch, Vector<int32_t>& ids) const;
  // Of the start of a word, a part whose tokens are the word's first, whatever follows. Some BPE
  // models take a whole text as one word. For the other kinds it is empty.
  std::string_view SettledPart(std::string_view start, bool plain) const;

 private:
  Status IndexTokens(BumpAllocator& pool);
  Status IndexMerges(BumpAllocator& pool);
  bool Allows(int32_t id, bool plain) const {
    return id >= 0 && !(plain && vocabulary_->may_control(id));
  }
  size_t SlotOf(int32_t left, int32_t right) const;
  bool HasBytes(std::string_view text) const;
  Status AppendBytes(std::string_view text, Vector<int32_t>& ids) const;
  Status AppendUnknown(Vector<int32_t>& ids) const;
  Status AppendCharacters(std::string_view word, bool plain, Vector<int32_t>& ids) const;
  Status EncodeBpe(std::string_view word, bool plain, Scratch& scratch, Vector<int32_t>& ids) const;
  Status EncodeWordPiece(std::string_view word, bool plain, Vector<int32_t>& ids) const;
  Status EncodeUnigram(std::string_view word, bool plain, Scratch& scratch,
                       Vector<int32_t>& ids) const;

  const schema::Tables* tables_ = nullptr;
  const Vocabulary* vocabulary_ = nullptr;
  std::string_view prefix_;
  std::string_view suffix_;
  Trie trie_;
  Trie::Node after_prefix_ = Trie::kRoot;
  int32_t byte_tokens_[256] = {};
  std::span<const schema::Merge> merges_;
  std::span<uint32_t> merge_slots_;  // A hash table of ranks plus one.
  std::bitset<1 << 16> neighbours_;  // Each two bytes that are next to each other in a token.
  std::span<const double> scores_;
  double unknown_score_ = 0;
};

}  // namespace tiercel::text
