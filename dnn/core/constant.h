#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"

namespace tiercel {

// Scalars, biases and the like, up to this size, are always in memory.
inline constexpr size_t kMaxResidentBytes = 4096;

// A constant's elements while they are still in their file. Each method compares what it gives with
// the file's checksums, and fails, naming the file, if they differ. Thread-safe.
class StoredElements {
 public:
  // Some of the bytes, on this thread alone.
  virtual Status Read(size_t offset, std::span<std::byte> target) const = 0;
  // All of them, on the Model's threads.
  virtual Status ReadAll(void* target) const = 0;
  // Where they lie, if the caller vouched that the file will not change; otherwise null.
  virtual Result<const void*> InPlace() const = 0;

 protected:
  ~StoredElements() = default;
};

// A dense constant, as its file stores it. The stored type may differ from the one that an operand
// describes, so read it through ConvertElements or LoadScalar.
struct Constant {
  explicit operator bool() const { return id() != nullptr; }
  // Tells it from the Model's other constants.
  const void* id() const { return data != nullptr ? data : stored; }
  size_t bytes() const { return elements * SizeOf(type); }

  // On the host. Null if `stored` is set instead: see Problem::Pack and Problem::Elements.
  const void* data = nullptr;
  DType type = DType::kUndefined;
  int64_t elements = 0;
  const StoredElements* stored = nullptr;
};

}  // namespace tiercel
