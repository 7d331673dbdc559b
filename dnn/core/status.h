#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

namespace tiercel {

// The values are those of the C API's tiercel_code.
enum class StatusCode : uint8_t {
  kOk = 0,
  kInvalidArgument = 1,  // The caller passed something wrong: an option, an input, a buffer.
  kInvalidModel = 2,     // The file is damaged, foreign or breaks its specification.
  kUnsupported = 3,      // Valid, but this build or device cannot run it.
  kIo = 4,
  kOutOfMemory = 5,
  kDevice = 6,  // A device, its driver or one of its libraries is missing or failed.
  kInternal = 7,
  kCancelled = 8,
  kTimedOut = 9,
};

// Success, or a code with a message. Success costs nothing. If the message cannot be allocated,
// the code survives with a generic message.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Status&& other) noexcept
      : code_(other.code_), message_(std::exchange(other.message_, nullptr)) {}
  Status& operator=(Status&& other) noexcept {
    code_ = other.code_;
    std::swap(message_, other.message_);
    return *this;
  }
  ~Status() {
    if (message_ != nullptr) FreeMessage();
  }

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  const char* message() const;

  // Puts "context: " before the message of a failure. Leaves success alone.
  [[gnu::format(printf, 2, 3)]] Status In(const char* format, ...) &&;
  // Gives a failure another code, where the same fault has a different culprit.
  Status As(StatusCode code) &&;

 private:
  friend Status Error(StatusCode code, const char* format, ...);
  void FreeMessage();

  StatusCode code_ = StatusCode::kOk;
  char* message_ = nullptr;
};

[[gnu::format(printf, 2, 3), gnu::cold]] Status Error(StatusCode code, const char* format, ...);

// A value or the failure that prevented it. Dereference only when ok().
template <class T>
class [[nodiscard]] Result {
 public:
  Result(Status failure) : status_(std::move(failure)) {}
  template <class U = T>
    requires std::is_convertible_v<U&&, T>
  Result(U&& value) : value_(std::forward<U>(value)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const& { return status_; }
  Status status() && { return std::move(status_); }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): the caller has checked ok().
  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T&& operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace tiercel

// Returns the Status of the expression from the enclosing function if it failed.
#define TIERCEL_TRY(...)                                                  \
  do {                                                                    \
    if (::tiercel::Status try_status = (__VA_ARGS__); !try_status.ok()) { \
      return try_status;                                                  \
    }                                                                     \
  } while (false)

// TIERCEL_ASSIGN(auto x, MakeResult()): unwraps a Result or returns its failure.
#define TIERCEL_ASSIGN(target, ...) \
  TIERCEL_ASSIGN_WITH(TIERCEL_JOIN(assign_result_, __COUNTER__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TIERCEL_ASSIGN_WITH(result, target, ...)       \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TIERCEL_JOIN(a, b) TIERCEL_JOIN_EXPANDED(a, b)
#define TIERCEL_JOIN_EXPANDED(a, b) a##b
