// `tiercel chat`
#pragma once

#include <optional>
#include <string>

#include "tiercel/generator.hpp"
#include "tools/cli/commands.h"

namespace tiercel::cli {

struct ChatArguments {
  std::optional<std::string> prompt;
  std::optional<std::string> system;
  bool raw = false;
  GeneratorOptions limits;
  GenerateOptions reply;
};

void Chat(const ModelArguments& model, const ChatArguments& options);

}  // namespace tiercel::cli
