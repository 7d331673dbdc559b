#include "tools/cli/model.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "convert/arrays/files.h"
#include "tools/cli/io/terminal.h"

namespace tiercel::cli {

ConvertOptions ConvertOptionsOf(const ModelArguments& arguments) {
  return {.optimize = !arguments.skip_optimization,
          .freeze_defaults = arguments.freeze_defaults,
          .custom_operators = arguments.custom_operators,
          .fp32_nodes = arguments.fp32_nodes,
          .disabled_rewrites = arguments.disabled_rewrites,
          .allow_newer_opsets = arguments.allow_newer_opsets};
}

ModelOptions ModelOptionsOf(const ModelArguments& arguments) {
  ModelOptions options = {.device = arguments.device,
                          .precision = arguments.precision,
                          .threads = arguments.threads,
                          .verify_weights = arguments.verify_weights,
                          .disabled_kernels = arguments.disabled_kernels,
                          .map_file = arguments.map_file};
  for (const std::string& name : arguments.custom_operators) {
    options.operators.push_back({name, [](const OperatorCall&) {
                                   throw Error(TIERCEL_UNSUPPORTED,
                                               "only your own program can run it");
                                 }});
  }
  return options;
}

bool IsTierFile(const std::string& path, const ConvertOptions& options) {
  if (!convert_detail::IsTierFile(path)) return false;
  if (!options.optimize || options.freeze_defaults || !options.fp32_nodes.empty() ||
      !options.disabled_rewrites.empty()) {
    throw Misuse(path +
                 " is converted already: --no-optimize, --disable-rewrite, --keep-fp32 and "
                 "--freeze-defaults need its source");
  }
  return true;
}

Model LoadModel(const ModelArguments& arguments) {
  const ConvertOptions converting = ConvertOptionsOf(arguments);
  if (IsTierFile(arguments.path, converting))
    return Model::Load(arguments.path, ModelOptionsOf(arguments));
  const auto bytes =
      WhileShowing("Converting", [&] { return ConvertToBytes(arguments.path, converting); });
  return convert_detail::LoadConverted(bytes, ModelOptionsOf(arguments));
}

std::string DefaultTarget(const std::string& model, const char* ending) {
  if (std::error_code absent; std::filesystem::is_directory(model, absent))
    return io::FolderName(model) + ending;
  return std::filesystem::path(model).replace_extension(ending);
}

void CheckOutputPath(const std::string& path, OutputKind kind, const CommonOptions& common) {
  std::vector<std::string> inputs = common.inputs;
  for (const std::string& input : common.inputs) inputs.push_back(Assignment(input).value);
  CheckOutput(path, kind, common.model.path, inputs);
}

void CheckTierTarget(const std::string& path, const CommonOptions& common) {
  CheckOutputPath(path, OutputKind::kTier, common);
  // Whoever gives such a name expects another format.
  for (const char* other : {".onnx", ".mge", ".npy", ".npz"}) {
    if (path.ends_with(other))
      throw Misuse("expected the name of a .tier file to write, found " + path);
  }
}

void RequireEveryInput(const std::vector<TensorInfo>& inputs, const std::vector<Feed>& feeds) {
  std::string missing;
  for (const TensorInfo& input : inputs) {
    if (std::ranges::count(feeds, input.name, &Feed::name) > 0) continue;
    missing += (missing.empty() ? "" : ", ") + input.Describe();
  }
  if (!missing.empty()) throw Misuse("expected a file for every input, found none for " + missing);
}

void RunOnFeeds(Session& session, const std::vector<Feed>& feeds, const NamedTensors& inputs,
                NamedTensors& outputs) {
  try {
    session.Run(inputs, outputs);
  } catch (const Error& error) {
    std::string message = error.what();
    for (const Feed& feed : feeds) {
      message += "\n'" + feed.name + "' is " + feed.array.type.Name() + " " +
                 ShapeText(feed.array.shape) +
                 (feed.file.empty() ? ", synthetic" : ", from " + feed.file);
    }
    throw RunFailure(error.code(), message);
  }
}

}  // namespace tiercel::cli
