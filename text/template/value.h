#pragma once

#include <cstdint>
#include <string_view>

namespace tiercel::text::jinja {

struct Block;
struct Builtin;
struct Loop;
struct Node;
struct Scope;

// Python's types, as far as a template can tell them apart.
enum class Kind : uint8_t {
  kUndefined,  // Its text names what is missing.
  kAbsent,     // An argument that a builtin was not given.
  kNone,
  kBool,
  kInteger,
  kReal,
  kText,
  kList,
  kTuple,
  kRange,
  kMap,        // Its items are keys and values in turn, and `size` counts both.
  kView,       // Of a map's keys, values or items.
  kGenerator,  // It gives its items only once.
  kNamespace,
  kLoop,
  kMacro,
  kFunction,
  kMethod,  // One that was named but not called.
};

// What a template computes with. It borrows from the Context, the template's source or the caller.
// Text is valid UTF-8, and each of its bytes is either guarded (the caller's) or not.
struct Value {
  static Value Of(Kind kind) { return {.kind = kind}; }
  static Value None() { return Of(Kind::kNone); }
  static Value Bool(bool truth) { return {.kind = Kind::kBool, .integer = truth ? 1 : 0}; }
  static Value Integer(int64_t number) { return {.kind = Kind::kInteger, .integer = number}; }
  static Value Real(double number) { return {.kind = Kind::kReal, .real = number}; }
  static Value Text(std::string_view text = "", bool guarded = false) {
    return {.kind = Kind::kText,
            .guarded = guarded,
            .size = static_cast<uint32_t>(text.size()),
            .bytes = text.data()};
  }
  static Value Undefined(std::string_view name) { return Text(name).As(Kind::kUndefined); }

  Value As(Kind other) const {
    Value copy = *this;
    copy.kind = other;
    return copy;
  }

  bool is(Kind other) const { return kind == other; }
  bool is_integer() const { return is(Kind::kBool) || is(Kind::kInteger); }
  bool is_number() const { return is_integer() || is(Kind::kReal); }
  bool is_array() const { return is(Kind::kList) || is(Kind::kTuple) || is(Kind::kRange); }
  // Neither absent nor none.
  bool is_given() const { return !is(Kind::kAbsent) && !is(Kind::kNone); }
  bool truth() const;
  const char* type_name() const;

  double number() const { return is(Kind::kReal) ? real : static_cast<double>(integer); }

  std::string_view text() const { return {bytes, size}; }
  bool IsGuarded(size_t at) const;

  // Of an array, a view or a map.
  Value operator[](size_t index) const {
    if (!is(Kind::kRange)) return items[index];
    return Integer(static_cast<int64_t>(integer + static_cast<uint64_t>(stride) * index));
  }
  // The bytes of text, or the items of a list or a tuple, that lie in [begin, end).
  Value Part(size_t begin, size_t end) const {
    Value part = *this;
    if (is(Kind::kText)) {
      part.bytes += begin;
    } else {
      part.items += begin;
    }
    part.size = static_cast<uint32_t>(end - begin);
    return part;
  }

  Kind kind = Kind::kNone;
  bool guarded = false;  // For all the bytes of text that has no block.
  bool markup = false;   // Text that went through `safe`, and escapes what is added to it.
  uint32_t size = 0;
  union {
    int64_t integer = 0;  // Or where a range starts.
    double real;
    const char* bytes;
    const Value* items;
    Value* remaining;  // Of a generator: a list.
    Scope* scope;      // A namespace, or where a macro was defined.
    Loop* loop;
    const Builtin* function;
  };
  union {
    Block* block = nullptr;  // What holds the bytes or items, if the Context made them.
    int64_t stride;
    const Node* macro;
  };
};

// Room for `capacity` items follows it, or for so many bytes and then a guard for each. A value
// that ends where the used part does can grow in place, since no other value sees past that. So
// text that a loop builds piece by piece takes linear time.
struct alignas(Value) Block {
  size_t capacity;
  size_t used;
};

inline bool Value::IsGuarded(size_t at) const {
  return block != nullptr ? bytes[block->capacity + at] != 0 : guarded;
}

}  // namespace tiercel::text::jinja
