#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>
#include <variant>

namespace tiercel::serve {

using LogField = std::pair<const char*, std::variant<std::string_view, int, double>>;

// Writes a line of JSON to standard error, from any thread. No field may hold what a client sent,
// nor the message of an error that a request caused, which may quote it.
void Log(const char* level, const char* event, std::initializer_list<LogField> fields = {});

}  // namespace tiercel::serve
