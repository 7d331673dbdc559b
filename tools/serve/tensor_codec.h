// A tensor's elements, as KServe v2 carries them in JSON and in binary.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tiercel/tensor.hpp"
#include "tools/serve/request_json.h"

namespace tiercel::serve {

// Such as "FP32". Null for a type that the protocol lacks.
const char* DatatypeOf(tiercel_dtype type);

// These throw a Refusal. They allocate no tensor before the data is known to fill it.
tiercel_dtype ParseDatatype(std::string_view datatype);
Tensor FromJson(Elements elements, tiercel_dtype type, const Tensor::Dims& shape);
Tensor FromBinary(std::string_view data, tiercel_dtype type, const Tensor::Dims& shape);

// These take a dense tensor, and throw a Refusal rather than let `body` grow beyond `limit`.
void AppendJson(const Tensor& tensor, size_t limit, std::string& body);
void AppendBinary(const Tensor& tensor, size_t limit, std::string& body);

// The start of a value's JSON, for a message.
std::string Excerpt(const boost::json::value& value);

}  // namespace tiercel::serve
