#include "text/sampling/stop_strings.h"

#include <algorithm>

namespace tiercel::text {

Status StopStrings::Add(std::string_view stop) {
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  if (ends_.size() == kMaxCount)
    return Error(kInvalid, "stop: expected at most %zu strings", kMaxCount);
  if (stop.empty() || stop.size() > kMaxBytes)
    return Error(kInvalid, "stop: expected 1 to %zu bytes, found %zu", kMaxBytes, stop.size());
  for (const char byte : stop) TIERCEL_TRY(bytes_.Append(byte));
  return ends_.Append(bytes_.size());
}

StopStrings::Match StopStrings::Find(std::string_view text) const {
  size_t settled = text.size();
  for (size_t start = 0; start < text.size(); ++start) {
    const std::string_view rest(text.data() + start, text.size() - start);
    size_t begin = 0;
    for (const size_t end : ends_) {
      const std::string_view stop(bytes_.data() + begin, end - begin);
      if (rest.starts_with(stop)) return {start, true};
      if (stop.starts_with(rest)) settled = std::min(settled, start);
      begin = end;
    }
  }
  return {settled, false};
}

}  // namespace tiercel::text
