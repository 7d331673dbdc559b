// The messages of the KServe v2 HTTP protocol, with its extension for binary tensors.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tiercel/model.hpp"
#include "tools/serve/response.h"

namespace tiercel::serve::kserve {

// The header that gives the size of the JSON, in a body that goes on with binary tensors.
inline constexpr char kJsonLength[] = "Inference-Header-Content-Length";
inline constexpr char kModelVersion[] = "1";

struct WantedOutput {
  std::string name;
  bool is_binary = false;
};

struct InferRequest {
  std::optional<std::string> id;
  NamedTensors inputs;                // In the order of their names.
  std::vector<WantedOutput> outputs;  // Empty means all.
  bool binary_by_default = false;
};

// `json_length` is that header's value, or empty. Throws a Refusal or an Error.
InferRequest DecodeRequest(std::string_view body, std::string_view json_length);

// `results` are in the order of the request's outputs. Throws a Refusal if over `limit` bytes.
Response EncodeResponse(const std::string& model_name, const InferRequest& request,
                        const NamedTensors& results, size_t limit);

Response DescribeServer();
// Throws an Error if the protocol cannot carry the model's values.
Response DescribeModel(const std::string& name, const Model& model);

}  // namespace tiercel::serve::kserve
