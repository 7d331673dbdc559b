#pragma once

#include <string>
#include <utility>

#include "dnn/core/status.h"

// Inside an importer a failure is an exception, which lets a lowering read like its formula. None
// leaves the importer.

namespace tiercel::lowering {

struct Failure {
  StatusCode code;
  std::string message;
};

// The model breaks the specification.
[[noreturn, gnu::format(printf, 1, 2)]] void Invalid(const char* format, ...);
// The model may be valid, but Tiercel cannot run it.
[[noreturn, gnu::format(printf, 1, 2)]] void Unsupported(const char* format, ...);
[[noreturn]] void Throw(const Status& failure);

template <class T>
T Unwrap(Result<T> result) {
  if (!result.ok()) Throw(result.status());
  return *std::move(result);
}

// Runs `action`, and puts "context: " before the message of its failure.
template <class Action>
auto Within(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (Failure& failure) {
    failure.message.insert(0, context + ": ");
    throw;
  }
}

}  // namespace tiercel::lowering
