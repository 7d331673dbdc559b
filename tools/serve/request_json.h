// Reads a request's JSON in memory that is a small multiple of its size.
#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tiercel::serve {

// The leaves of an array, which may be nested.
struct Elements {
  enum class Kind : uint8_t { kSigned, kUnsigned, kReal, kBool, kString, kNull };

  std::vector<Kind> kinds;
  std::vector<uint64_t>
      bits;             // Of an int64, a uint64, a double or a bool; or where a string starts.
  std::string strings;  // A zero byte follows each.

  boost::json::value At(size_t index) const;
};

struct RequestJson {
  // Each array at `inputs[i].data` holds only its index in `data`.
  boost::json::value root;
  std::vector<Elements> data;
};

// Takes NaN and Infinity as numbers. Throws a Refusal for what is not JSON, is nested too deeply or
// has too many values outside `data`, and for `data` that is ragged or has objects or zero bytes.
RequestJson ParseRequestJson(std::string_view text);
// The same for a request that has no tensors, in which `data` is a key like any other, and a
// string may have zero bytes.
boost::json::value ParsePlainJson(std::string_view text);

}  // namespace tiercel::serve
