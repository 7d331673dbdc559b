#include "tools/cli/chat.h"

#include <csignal>
#include <cstdio>
#include <iostream>
#include <iterator>
#include <optional>
#include <vector>

#include "dnn/platform/process.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"

namespace tiercel::cli {
namespace {

constexpr double kPollSeconds = 0.05;

volatile std::sig_atomic_t is_interrupted = 0;

// While it lives, Ctrl-C ends the reply and not the program.
class CatchingCtrlC {
 public:
  CatchingCtrlC() : previous_(std::signal(SIGINT, [](int) { is_interrupted = 1; })) {}
  CatchingCtrlC(const CatchingCtrlC&) = delete;
  CatchingCtrlC& operator=(const CatchingCtrlC&) = delete;
  ~CatchingCtrlC() {
    std::signal(SIGINT, previous_);
    is_interrupted = 0;
  }

 private:
  void (*previous_)(int);
};

// A model can be led to write anything, so only its line feeds and tabs act on the terminal.
void Show(std::string_view text) {
  for (size_t end = 0; (end = text.find_first_of("\n\t")) != text.npos;) {
    Print("{}", text.substr(0, end));
    std::putchar(text[end]);
    text.remove_prefix(end + 1);
  }
  Print("{}", text);
  if (std::fflush(stdout) != 0) throw Failure("cannot write to standard output");
}

std::string ShowReply(Generation generation, size_t context_length) {
  std::optional<Progress> reading(std::in_place, "Reading");
  std::string text;
  size_t tokens = 0;
  Reply piece;
  while (piece.finish_reason == TIERCEL_UNFINISHED && is_interrupted == 0) {
    piece = generation.Next(kPollSeconds);
    tokens += piece.tokens.size();
    tokens > 0 ? reading.reset() : (*reading)(0, 0);
    Show(piece.text);
    text += piece.text;
  }
  reading.reset();
  Show("\n");
  if (piece.finish_reason == TIERCEL_FINISH_LENGTH &&
      piece.prompt_tokens + tokens == context_length)
    Complain("the reply was cut where the context ends");
  return text;
}

class Conversation {
 public:
  Conversation(Generator generator, const ChatArguments& options)
      : generator_(std::move(generator)), options_(options) {
    Clear();
  }

  void Clear() {
    messages_.clear();
    if (options_.system) messages_.push_back({"system", *options_.system});
  }

  // If it throws, the conversation is as it was.
  void Answer(const std::string& text) {
    std::vector<ChatMessage> messages = messages_;
    messages.push_back({"user", text});
    messages.push_back(
        {"assistant", ShowReply(options_.raw ? generator_.Start(text, options_.reply)
                                             : generator_.Start(messages, options_.reply),
                                generator_.context_length())});
    messages_ = std::move(messages);
  }

 private:
  Generator generator_;
  const ChatArguments& options_;
  std::vector<ChatMessage> messages_;
};

void Interact(Conversation& conversation) {
  std::fputs("Ctrl-C stops a reply, /clear forgets the conversation, and Ctrl-D leaves.\n", stderr);
  for (std::string line; std::fputs("\n> ", stderr) >= 0 && std::getline(std::cin, line);) {
    if (line == "/clear") conversation.Clear();
    if (line == "/clear" || line.empty()) continue;
    try {
      const CatchingCtrlC catching;
      conversation.Answer(line);
    } catch (const Error& error) {
      if (error.code() != TIERCEL_INVALID_ARGUMENT) throw;
      Complain(error.what());
    }
  }
  std::fputs("\n", stderr);
}

}  // namespace

void Chat(const ModelArguments& model, const ChatArguments& options) {
  const Model loaded = LoadModel(model);
  Conversation conversation(
      WhileShowing("Loading", [&] { return Generator(loaded, options.limits); }), options);
  if (options.prompt) return conversation.Answer(*options.prompt);
  if (platform::StandardInputIsTerminal()) return Interact(conversation);
  std::string text(std::istreambuf_iterator<char>(std::cin), {});
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);  // A byte order mark.
  text.erase(text.find_last_not_of("\r\n") + 1);
  if (text.empty()) throw Misuse("expected a message in --prompt or on standard input");
  conversation.Answer(text);
}

}  // namespace tiercel::cli
