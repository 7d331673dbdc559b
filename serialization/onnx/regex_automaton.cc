// Thompson's construction, and then the subset construction.

#include "serialization/onnx/regex_automaton.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

#include "serialization/lowering/failure.h"

namespace tiercel::onnx::regex {
namespace {

using Kind = Pattern::Kind;

constexpr int kEdge = kColumns - 1;
constexpr size_t kMaxStates = 8192;  // Each takes half a kilobyte.
constexpr int64_t kMaxPlaces = 200'000;
constexpr int64_t kMaxWork = 30'000'000;  // About a second.

void RequireRoom(bool fits) {
  if (!fits) lowering::Unsupported("the regular expression needs too large an automaton");
}

// What lies on one side of a position.
enum class Side : uint8_t { kEdgeOfText, kWord, kOther };

Side SideOf(int column) {
  if (column == kEdge) return Side::kEdgeOfText;
  return column == '_' || (column < 0x80 && std::isalnum(column) != 0) ? Side::kWord : Side::kOther;
}

bool Passes(Kind kind, Side before, Side after) {
  const bool boundary = (before == Side::kWord) != (after == Side::kWord);
  return kind == Kind::kChoice || (kind == Kind::kStart && before == Side::kEdgeOfText) ||
         (kind == Kind::kEnd && after == Side::kEdgeOfText) ||
         kind == (boundary ? Kind::kBoundary : Kind::kNoBoundary);
}

// A state of the nondeterministic automaton. Only one of kByte takes text.
struct Place {
  Kind kind;
  std::vector<int> next;
  int low = 0;
  int high = 0;
};

class Places {
 public:
  static constexpr int kMatch = 0;

  const Place& operator[](int place) const { return places_[place]; }

  // The place from which `pattern` leads to `next`.
  int Add(const Pattern& pattern, int next) {
    RequireRoom(++steps_ <= kMaxPlaces);
    std::vector<int> ways;
    switch (pattern.kind) {
      case Kind::kCharacter:
        for (const auto& [first, last] : pattern.characters) AddRange(first, last, next, ways);
        return New({Kind::kChoice, ways});
      case Kind::kByte:
        return Byte(0, UINT8_MAX, next);
      case Kind::kSequence:
        for (size_t i = pattern.parts.size(); i-- > 0;) next = Add(pattern.parts[i], next);
        return next;
      case Kind::kChoice:
        for (const Pattern& part : pattern.parts) ways.push_back(Add(part, next));
        return New({Kind::kChoice, ways});
      case Kind::kRepeat:
        return AddRepeat(pattern, next);
      default:
        return New({pattern.kind, {next}});
    }
  }

 private:
  int New(Place place) {
    places_.push_back(std::move(place));
    return static_cast<int>(places_.size()) - 1;
  }

  // Characters that end alike share their places, which keeps the states few.
  int Byte(int low, int high, int next) {
    RequireRoom(++steps_ <= kMaxPlaces);
    const auto [known, added] = bytes_.try_emplace({low, high, next});
    if (added) known->second = New({Kind::kByte, {next}, low, high});
    return known->second;
  }

  int AddRepeat(const Pattern& repeat, int next) {
    int first = next;
    if (repeat.most == Pattern::kUnbounded) {
      first = New({Kind::kChoice, {next}});
      const int again = Add(repeat.parts[0], first);
      places_[first].next.push_back(again);
    }
    for (int i = repeat.least; i < repeat.most; ++i)
      first = New({Kind::kChoice, {Add(repeat.parts[0], first), next}});
    for (int i = 0; i < repeat.least; ++i) first = Add(repeat.parts[0], first);
    return first;
  }

  // Cuts the range until each of its bytes is a range, whatever the others are.
  void AddRange(int32_t first, int32_t last, int next, std::vector<int>& ways) {
    const auto cut_after = [&](int32_t middle) {
      AddRange(first, middle, next, ways);
      AddRange(middle + 1, last, next, ways);
    };
    for (const int32_t longest : {0x7f, 0x7ff, 0xffff}) {
      if (first <= longest && longest < last) return cut_after(longest);
    }
    for (const int32_t tail : {0x3f, 0xfff, 0x3ffff}) {
      if (last <= 0x7f || (first | tail) == (last | tail)) break;
      if ((first & tail) != 0) return cut_after(first | tail);
      if ((last & tail) != tail) return cut_after((last & ~tail) - 1);
    }
    uint8_t low[4];
    uint8_t high[4];
    utf8proc_encode_char(first, low);
    for (auto i = utf8proc_encode_char(last, high); i-- > 0;) next = Byte(low[i], high[i], next);
    ways.push_back(next);
  }

  std::vector<Place> places_ = {{Kind::kChoice, {}}};
  std::map<std::tuple<int, int, int>, int> bytes_;
  int64_t steps_ = 0;
};

class Subsets {
 public:
  explicit Subsets(const Pattern& pattern) : first_(places_.Add(pattern, Places::kMatch)) {}

  std::vector<uint16_t> Table() {
    std::vector<uint16_t> table;
    for (int column = 0; column < kColumns; ++column)
      table.push_back(2 * Number({SideOf(column), {first_}}));
    for (size_t state = 0; state < states_.size(); ++state) {
      const std::array<uint16_t, kColumns> row = Row(*states_[state]);
      table.insert(table.end(), row.begin(), row.end());
    }
    return table;
  }

 private:
  using State = std::pair<Side, std::set<int>>;  // What came before, and where it may have led.

  int Number(State state) {
    if (state.second.empty()) return 0;
    const auto [known, added] = numbers_.try_emplace(std::move(state), states_.size() + 1);
    if (added) states_.push_back(&known->first);
    RequireRoom(states_.size() <= kMaxStates);
    return known->second;
  }

  // The places that are reached without taking text.
  std::set<int> Closure(const State& state, Side after) {
    std::set<int> reached = state.second;
    for (std::vector pending(reached.begin(), reached.end()); !pending.empty();) {
      const Place& place = places_[pending.back()];
      pending.pop_back();
      RequireRoom((work_ += 1 + std::ssize(place.next) + place.high - place.low) <= kMaxWork);
      if (!Passes(place.kind, state.first, after)) continue;
      for (const int next : place.next) {
        if (reached.insert(next).second) pending.push_back(next);
      }
    }
    return reached;
  }

  std::array<uint16_t, kColumns> Row(const State& state) {
    std::array<uint16_t, kColumns> row = {};
    for (const Side after : {Side::kEdgeOfText, Side::kWord, Side::kOther}) {
      const std::set<int> reached = Closure(state, after);
      std::array<std::set<int>, kColumns> next;
      for (const int number : reached) {
        const Place& place = places_[number];
        for (int byte = place.low; place.kind == Kind::kByte && byte <= place.high; ++byte) {
          if (SideOf(byte) == after) next[byte].insert(place.next[0]);
        }
      }
      const int matches = reached.contains(Places::kMatch) ? 1 : 0;
      for (int column = 0; column < kColumns; ++column) {
        if (SideOf(column) == after)
          row[column] = 2 * Number({after, std::move(next[column])}) + matches;
      }
    }
    return row;
  }

  Places places_;
  int first_;
  std::map<State, int> numbers_;
  std::vector<const State*> states_;
  int64_t work_ = 0;
};

}  // namespace

std::vector<uint16_t> BuildAutomaton(const Pattern& pattern) { return Subsets(pattern).Table(); }

}  // namespace tiercel::onnx::regex
