#include "text/template/context.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <memory>

#include "text/unicode/characters.h"

namespace tiercel::text::jinja {
namespace {

constexpr size_t kLongestQuote = 400;

}  // namespace

int Quoted(std::string_view text) {
  return static_cast<int>(ValidPrefix(text.substr(0, kLongestQuote)));
}

Value Context::Fail(Status failure) {
  if (ok()) status_ = line_ == 0 ? std::move(failure) : std::move(failure).In("line %u", line_);
  return Value::Undefined("");
}

Value Context::Fail(const char* format, ...) {
  if (!ok()) return Value::Undefined("");
  char message[2 * kLongestQuote];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  return Fail(Error(StatusCode::kInvalidArgument, "%s", message));
}

Value Context::Unsupported(const char* what, std::string_view name) {
  if (name.empty()) return Fail(Error(StatusCode::kUnsupported, "%s is not supported", what));
  return Fail(Error(StatusCode::kUnsupported, "%s '%.*s' is not supported", what, Quoted(name),
                    name.data()));
}

Value Context::Expected(const char* what, const Value& found) {
  if (found.is(Kind::kUndefined) && found.size != 0) {
    return Fail("expected %s, but '%.*s' is undefined", what, Quoted(found.text()), found.bytes);
  }
  return Fail("expected %s, found %s", what, found.type_name());
}

bool Context::Require(const Value& value, Kind kind) {
  if (value.is(kind) || (kind == Kind::kInteger && value.is_integer())) return ok();
  Expected(Value::Of(kind).type_name(), value);
  return false;
}

void Context::FailOnSteps() {
  Fail("it takes more than the limit of %llu steps",
       static_cast<unsigned long long>(limits_.steps));
}

void Context::FailOnDepth() { Fail("it nests deeper than the limit of %d", limits_.depth); }

void* Context::Allocate(size_t bytes) {
  if (bytes > limits_.bytes - bytes_) {
    Fail("it needs more than the limit of %zu bytes", limits_.bytes);
  }
  if (!ok()) return nullptr;
  bytes_ += bytes;
  Result<void*> memory = pool_.Allocate(bytes, alignof(Value));
  if (memory.ok()) return *memory;
  Fail(std::move(memory).status());
  return nullptr;
}

Block* Context::NewBlock(size_t capacity, size_t item_bytes) {
  void* memory = Allocate(SaturatedSize(sizeof(Block) + uint64_t{capacity} * item_bytes));
  return memory != nullptr ? new (memory) Block{capacity, 0} : nullptr;
}

void Context::Append(Value& text, const Value& more) {
  if (more.size == 0 || !Scan(more.size)) return;
  const auto copy = [](Block& block, const Value& piece) {
    if (piece.size == 0) return;
    char* end = reinterpret_cast<char*>(&block + 1) + block.used;
    std::memcpy(end, piece.bytes, piece.size);
    if (piece.block != nullptr) {
      std::memcpy(end + block.capacity, piece.bytes + piece.block->capacity, piece.size);
    } else {
      std::memset(end + block.capacity, piece.guarded ? 1 : 0, piece.size);
    }
    block.used += piece.size;
  };
  Block* block = text.block;
  if (block == nullptr || block->capacity - block->used < more.size ||
      text.bytes + text.size != reinterpret_cast<char*>(block + 1) + block->used) {
    const size_t size = size_t{text.size} + more.size;
    block = NewBlock(size + size / 2 + 16, 2);
    if (block == nullptr) return;
    copy(*block, text);
  }
  copy(*block, more);
  text.size += more.size;
  text.block = block;
  text.bytes = reinterpret_cast<char*>(block + 1) + block->used - text.size;
}

void Context::AppendCharacter(Value& text, char32_t character, bool guarded) {
  uint8_t bytes[4];
  const size_t size = utf8proc_encode_char(static_cast<int32_t>(character), bytes);
  Append(text, {reinterpret_cast<const char*>(bytes), size}, guarded);
}

void Context::Push(Value& list, Value item) {
  if (!Step()) return;
  Block* block = list.block;
  if (block == nullptr || block->used == block->capacity ||
      list.items + list.size != reinterpret_cast<Value*>(block + 1) + block->used) {
    block = NewBlock(std::max<size_t>(2 * size_t{list.size}, 2), sizeof(Value));
    if (block == nullptr) return;
    auto* items = reinterpret_cast<Value*>(block + 1);
    if (list.size != 0) std::uninitialized_copy_n(list.items, list.size, items);
    block->used = list.size;
    list.block = block;
    list.items = items;
  }
  new (reinterpret_cast<Value*>(block + 1) + block->used++) Value(item);
  ++list.size;
}

}  // namespace tiercel::text::jinja
