#include "test/fuzz/targets.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <memory>
#include <string>

#include "convert/arrays/errors.h"
#include "convert/arrays/numpy.h"
#include "convert/compile.h"
#include "convert/images/preprocess.h"
#include "lite/c_error.h"
#include "megengine_lite/errors.h"
#include "megengine_lite/loading.h"
#include "serialization/format/header.h"
#include "serialization/huggingface/importer.h"
#include "test/fuzz/running.h"
#include "test/fuzz/templates.h"
#include "test/fuzz/tokenizers.h"
#include "tiercel/tiercel_convert.h"
#include "tools/cli/io/labels.h"
#include "tools/serve/kserve.h"
#include "tools/serve/openai_requests.h"
#include "tools/serve/router.h"

namespace tiercel::fuzz {
namespace {

// Makes the checksums right, so that a change reaches the code behind them.
bool ReadTier(std::string_view given) {
  std::string file(given);
  format::Header header;
  if (file.size() >= sizeof(header)) {
    std::memcpy(&header, file.data(), sizeof(header));
    const std::string_view graph = given.substr(sizeof(header), header.graph_bytes);
    header.graph_checksum = format::Checksum(std::as_bytes(std::span(graph)));
    const std::string_view weights =
        given.substr(std::min<uint64_t>(header.weights_offset, given.size()), header.weights_bytes);
    header.weights_checksum = format::Checksum(std::as_bytes(std::span(weights)));
    header.header_checksum = format::HeaderChecksum(header);
    std::memcpy(file.data(), &header, sizeof(header));
  }
  return LoadAndRun(file);
}

// Half of all files, always the same ones, skip the optimizer.
bool ReadSourceModel(std::string_view file) {
  const uint64_t checksum = format::Checksum(std::as_bytes(std::span(file)));
  const tiercel_convert_options options = {.struct_size = sizeof(options),
                                           .skip_optimization = static_cast<int32_t>(checksum % 2)};
  tiercel_bytes* made = nullptr;
  if (!Succeeded(tiercel_convert_memory(file.data(), file.size(), &options, &made))) return false;
  const std::unique_ptr<tiercel_bytes, decltype(&tiercel_bytes_free)> bytes(made,
                                                                            tiercel_bytes_free);
  return LoadAndRun({static_cast<const char*>(tiercel_bytes_data(made)), tiercel_bytes_size(made)});
}

// What the command line reads: arrays, pictures and labels.
bool ReadInput(std::string_view file) try {
  if (io::IsNpy(file)) {
    io::EncodeNpy(io::ParseNpy(file));
  } else if (io::IsNpz(file)) {
    io::EncodeNpz(io::ParseNpz(file));
  } else if (io::IsImage(file)) {
    const io::TensorInfo input = {"pixels", io::kFloat32, {{1}, {3}, {8}, {8}}};
    io::Steps steps;
    io::Preprocess(io::DecodeImage(file, steps), input, {}, steps);
  } else {
    cli::ParseLabels(file);
  }
  return true;
} catch (const io::Failure&) {
  return false;
}

// A Hugging Face folder: config.json on one line, and then model.safetensors.
bool ReadFolder(std::string_view file) {
  const std::string_view config = TakeLine(file);
  Result<format::FileImage> image = Compile("the folder", nullptr, [&](const auto&) {
    return huggingface::ImportMemory(config, std::as_bytes(std::span(file)));
  });
  if (!image.ok()) return Succeeded(ToCError(std::move(image).status()));
  std::string bytes(image->size(), '\0');
  image->CopyTo(reinterpret_cast<std::byte*>(bytes.data()));
  LoadAndRun(bytes);  // Its made-up offsets are mostly refused.
  return true;
}

// What the server reads. A line each holds the target, Host, Authorization and the JSON's length,
// and the body follows. Its inputs are sent back as outputs.
bool ReadRequest(std::string_view file) {
  const std::string_view target = TakeLine(file);
  const std::string_view host = TakeLine(file);
  const std::string_view authorization = TakeLine(file);
  const auto header = [&](std::string_view name) {
    return name == "host" ? host : name == "authorization" ? authorization : "";
  };
  bool is_routed = true;
  for (const char* key : {"", "key"}) {
    const serve::Route route = FindRoute(serve::RequestHead{"POST", target, header},
                                         {.models = {{"m", "m.tier"}}, .api_key = key});
    is_routed = is_routed && route.endpoint == serve::Endpoint::kInfer;
  }
  try {
    const std::string_view json_length = TakeLine(file);
    serve::kserve::InferRequest request = serve::kserve::DecodeRequest(file, json_length);
    request.outputs.clear();
    serve::kserve::EncodeResponse("m", request, request.inputs, SIZE_MAX);
    return is_routed;
  } catch (const std::exception& error) {
    if (serve::ErrorResponse(error).status != serve::kBadRequest) throw;
    return false;
  }
}

// A body of OpenAI's protocol, as each endpoint reads it.
bool ReadOpenAiRequest(std::string_view body) {
  namespace openai = serve::openai;
  const auto accepts = [&](auto parse) {
    try {
      parse(body);
      return 1;
    } catch (const serve::Refusal&) {
      return 0;
    }
  };
  return accepts(openai::ParseChatRequest) + accepts(openai::ParseCompletionRequest) +
             accepts(openai::ParseEmbeddingRequest) + accepts(openai::ParseRerankRequest) >
         0;
}

// A package as Lite's API opens it: its settings and its ciphers. The model is the mge target's.
bool ReadLitePackage(std::string_view file) {
  namespace lite = megengine_lite;
  try {
    lite::Settings settings;
    const lite::PlainModel model({reinterpret_cast<const uint8_t*>(file.data()), file.size()},
                                 settings);
    return !lite::Bytes(model.bytes().begin(), model.bytes().end()).empty();
  } catch (const lite::Failure& failure) {
    if (failure.code() == TIERCEL_INTERNAL_ERROR) throw;
    return false;
  }
}

constexpr Target kTargets[] = {
    {"tier", Encoding::kFlatBuffer, ReadTier},
    {"onnx", Encoding::kProtobuf, ReadSourceModel},
    {"mge", Encoding::kFlatBuffer, ReadSourceModel},
    {"lite_package", Encoding::kFlatBuffer, ReadLitePackage},
    {"inputs", Encoding::kBytes, ReadInput},
    {"request", Encoding::kBytes, ReadRequest},
    {"openai", Encoding::kBytes, ReadOpenAiRequest},
    {"huggingface", Encoding::kBytes, ReadFolder},
    {"template", Encoding::kBytes, ReadTemplate},
    {"tokenizer", Encoding::kBytes, ReadTokenizer},
    {"tokenizer_tables", Encoding::kFlatBuffer, ReadTokenizerTables},
};

}  // namespace

std::span<const Target> Targets() { return kTargets; }

}  // namespace tiercel::fuzz
