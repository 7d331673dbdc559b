#pragma once

#include <ctime>
#include <string_view>

#include "dnn/core/bump_allocator.h"
#include "text/template/value.h"

namespace tiercel::text::jinja {

struct Limits {
  size_t source_bytes = 1 << 20;
  uint64_t steps = 1 << 25;  // A step is a node of the syntax, an item, or a few bytes of text.
  size_t bytes = 256 << 20;  // All that is allocated: nothing is freed before the end.
  int depth = 256;           // Of expressions, statements, macro calls and values, together.
};

// The memory, the limits and the first failure of one rendering. After a failure every function of
// the engine soon returns some harmless value, so only loops need to check.
class Context {
 public:
  Context(Allocator& allocator, const std::tm& now, const Limits& limits = {})
      : pool_(allocator), now_(now), limits_(limits) {}

  Allocator& allocator() const { return pool_.allocator(); }
  const std::tm& now() const { return now_; }
  const Limits& limits() const { return limits_; }

  bool ok() const { return status_.ok(); }
  Status TakeStatus() { return std::move(status_); }
  // Failures name this line of the template, unless it is 0.
  void set_line(uint32_t line) { line_ = line; }
  // These give an undefined value.
  Value Fail(Status failure);
  [[gnu::format(printf, 2, 3), gnu::cold]] Value Fail(const char* format, ...);
  // `what` is valid Jinja that this engine lacks.
  Value Unsupported(const char* what, std::string_view name = "");
  Value Expected(const char* what, const Value& found);
  // Fails unless the value is of that kind.
  bool Require(const Value& value, Kind kind);

  // These say whether to go on.
  bool Step(uint64_t count = 1) {
    steps_ += count;
    if (steps_ > limits_.steps) FailOnSteps();
    return ok();
  }
  bool Scan(size_t bytes) { return Step(1 + bytes / 16); }

  // One level of recursion, and a step.
  class Nested {
   public:
    explicit Nested(Context& context) : context_(context) {
      if (++context.depth_ > context.limits_.depth) context.FailOnDepth();
      context.Step();
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --context_.depth_; }

   private:
    Context& context_;
  };

  // Null after a failure.
  void* Allocate(size_t bytes);
  template <class T>
  T* New(const T& object) {
    void* memory = Allocate(sizeof(T));
    return memory != nullptr ? new (memory) T(object) : nullptr;
  }

  // Adds to the end of `text`. Other copies of it do not change.
  void Append(Value& text, const Value& more);
  void Append(Value& text, std::string_view more, bool guarded = false) {
    Append(text, Value::Text(more, guarded));
  }
  void AppendCharacter(Value& text, char32_t character, bool guarded);
  // The same for a list, a tuple or a map.
  void Push(Value& list, Value item);

 private:
  void FailOnSteps();
  void FailOnDepth();
  Block* NewBlock(size_t capacity, size_t item_bytes);

  BumpAllocator pool_;
  std::tm now_;
  Limits limits_;
  Status status_;
  uint64_t steps_ = 0;
  size_t bytes_ = 0;
  int depth_ = 0;
  uint32_t line_ = 0;
};

// How much of `text` a message quotes with "%.*s": whole characters, and not too many.
int Quoted(std::string_view text);

}  // namespace tiercel::text::jinja
