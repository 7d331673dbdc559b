#pragma once

#include <stdexcept>
#include <string>

namespace tiercel::io {

// The command was sound, but a file, the model or the device let it down.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command did its work, and what it was asked to look for is there. It has been reported.
class Finding : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line has to change.
class Misuse : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Returns `action()`, putting `context` in front of the message of any Failure.
template <typename Action>
auto WithContext(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (const Failure& failure) {
    throw Failure(context + ": " + failure.what());
  }
}

}  // namespace tiercel::io
