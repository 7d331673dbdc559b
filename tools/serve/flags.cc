#include "tools/serve/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <memory>
#include <utility>

#include "convert/arrays/files.h"
#include "tiercel/tensor.hpp"
#include "tools/serve/system.h"

namespace tiercel::serve {
namespace {

bool FitsInUrl(const std::string& name) {
  const auto is_word = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_');
  };
  return !name.empty() && is_word(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return is_word(c) || c == '.' || c == '-'; });
}

// A folder's name, such as Qwen2.5-0.5B, has no extension to drop.
std::string DefaultName(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::is_directory(path, unreadable) ? io::FolderName(path)
                                                         : path.stem().string();
}

void AddModel(const std::string& text, std::vector<ModelSource>& models) {
  const size_t equals = text.find('=');
  std::error_code unreadable;
  const ModelSource model =
      equals != std::string::npos && !std::filesystem::exists(text, unreadable)
          ? ModelSource{text.substr(0, equals), text.substr(equals + 1)}
          : ModelSource{DefaultName(text), text};
  const std::string remedy = "; write NAME=" + model.path;
  if (!FitsInUrl(model.name))
    throw CLI::ValidationError("'" + model.name + "' cannot name a model in a URL" + remedy);
  if (std::ranges::count(models, model.name, &ModelSource::name) > 0)
    throw CLI::ValidationError("two models are named '" + model.name + "'" + remedy);
  models.push_back(model);
}

void Check(const Options& options) {
  if (!IsLoopback(options.host) && options.api_key.empty() && !options.no_api_key) {
    throw CLI::ValidationError("other machines can reach --host " + options.host +
                               ": set TIERCEL_API_KEY, or pass --no-api-key to let anyone in");
  }
  if (options.max_body > options.max_buffered)
    throw CLI::ValidationError("--max-body is over --max-buffered; raise that too");
}

// Unlike CLI::Range, it refuses NaN.
CLI::Validator Within(double least, double most, const std::string& expected) {
  return {[=](const std::string& text) {
            char* end = nullptr;
            const double value = std::strtod(text.c_str(), &end);
            const bool fits = !text.empty() && *end == '\0' && value >= least && value <= most;
            return fits ? std::string() : "expected " + expected + ", found " + text;
          },
          ""};
}

}  // namespace

void AddFlags(CLI::App& command, std::function<void(const Options&)> run) {
  const auto options = std::make_shared<Options>();
  Options& o = *options;
  const CLI::Validator count = Within(1, 1 << 20, "a positive integer up to 1048576");
  const CLI::Validator bytes = Within(1, 0x1p60, "a positive number of bytes");
  const CLI::Validator seconds = Within(1e-3, 1e6, "0.001 to 1000000 seconds");
  const auto add = [&](const char* name, auto& value, const char* about) {
    return command.add_option(name, value, about)->take_last()->capture_default_str();
  };

  command
      .add_option("models", "A model's file, or a Hugging Face folder. NAME defaults to its stem")
      ->expected(1, -1)
      ->allow_extra_args()
      ->required()
      ->type_name("[NAME=]FILE");
  add("--host", o.host, "The address to listen on");
  add("--port", o.port, "The port, or 0 for any that is free")
      ->check(Within(0, 65535, "0 to 65535"));
  add("--api-key", o.api_key, "Require 'Authorization: Bearer KEY'")->envname("TIERCEL_API_KEY");
  command.add_flag("--no-api-key", o.no_api_key, "Listen beyond loopback with no key");
  command.add_option("--allow-host", o.allowed_hosts, "With no key, a name that clients may use")
      ->allow_extra_args(false)
      ->type_name("NAME");
  add("--device", o.device, "cpu, cuda[:N] or vulkan[:N]");
  add("--precision", o.precision, "How float32 arithmetic is done. Default: as the file states")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}));
  add("--threads", o.threads, "CPU threads for each run")->check(count);
  add("--replicas", o.replicas,
      "Runs of each model at once. Default: one for each core, or 1 with more --threads or a GPU")
      ->default_str("")
      ->check(count);
  add("--gateways", o.gateways, "Threads that speak HTTP")->check(count);
  add("--max-batch", o.max_batch,
      "Join this many waiting requests along dimension 0, and vouch that rows do not affect each "
      "other. Default: 8, or 32 on a GPU, where the graph proves that")
      ->default_str("")
      ->check(count);
  add("--batch-wait", o.batch_wait, "Seconds to wait for a batch to fill")
      ->check(Within(0, 1e6, "0 to 1000000 seconds"));
  add("--cache-tokens", o.cache_tokens, "Tokens in a language model's KV cache, for all requests")
      ->default_str("")
      ->check(Within(1, 1 << 30, "a positive integer"));
  add("--memory-limit", o.memory_limit, "Bytes for each model and its runs. Default: half of all")
      ->default_str("")
      ->check(bytes);
  add("--max-queue", o.max_queue, "Requests that wait or run, for each model")->check(count);
  add("--max-body", o.max_body, "Bytes in a request's body")->check(bytes);
  add("--max-buffered", o.max_buffered, "Bytes in all large bodies together")->check(bytes);
  add("--max-connections", o.max_connections, "Open connections")->check(count);
  add("--timeout", o.timeout, "Seconds from a request's headers to its answer")->check(seconds);
  add("--client-timeout", o.client_timeout, "Seconds for which a client may stall")->check(seconds);
  command.add_flag("--log-requests", o.log_requests, "Log every request, without its content");

  command.callback([&command, options, run = std::move(run)] {
    for (const std::string& text : command.get_option("models")->results())
      AddModel(text, options->models);
    Check(*options);
    run(*options);
  });
}

Options ParseFlags(std::vector<std::string> arguments) {
  Options parsed;
  CLI::App command;
  AddFlags(command, [&](const Options& options) { parsed = options; });
  std::ranges::reverse(arguments);  // As CLI11 takes them.
  try {
    command.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw Error(TIERCEL_INVALID_ARGUMENT, error.what());
  }
  return parsed;
}

}  // namespace tiercel::serve
