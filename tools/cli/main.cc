#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include "convert/arrays/errors.h"
#include "tiercel/tiercel.h"
#include "tools/cli/chat.h"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/serve/flags.h"
#include "tools/serve/http_server.h"

namespace tiercel::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitMisuse = 2;
constexpr int kExitFinding = 3;

CLI::Validator AtLeast(int least) { return CLI::Range(least, 1 << 30).description(""); }

CLI::Validator AboveZero() { return CLI::Range(1e-6, 1e6).description(""); }

// An option that may be repeated, and that leaves the files after it alone.
template <typename Value>
CLI::Option* AddList(CLI::App& command, const char* name, std::vector<Value>& values,
                     const char* about, const char* form) {
  return command.add_option(name, values, about)->allow_extra_args(false)->type_name(form);
}

CLI::App* AddCommand(CLI::App& app, const char* name, const char* about, CommonOptions& common) {
  CLI::App* command = app.add_subcommand(name, about);
  command->add_option("model", common.model.path, "An .onnx, .mge or .tier file")
      ->required()
      ->type_name("FILE");
  command
      ->add_option("--precision", common.model.precision,
                   "How float32 arithmetic is done. Default: as the file states")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}));
  command->add_flag("--no-optimize", common.model.skip_optimization,
                    "Keep a source model's graph as it is");
  AddList(*command, "--disable-rewrite", common.model.disabled_rewrites,
          "Leave out one of the optimizer's rewrites", "NAME");
  AddList(*command, "--keep-fp32", common.model.fp32_nodes,
          "Compute this source node in fp32 under any precision", "NODE");
  command->add_flag("--allow-newer-opsets", common.model.allow_newer_opsets,
                    "Read an unknown ONNX opset as the newest known, which may give wrong answers");
  command->add_flag("--json", common.json, "Report in JSON");
  return command;
}

void AddImportOptions(CLI::App& command, ModelArguments& model) {
  command.add_flag("--freeze-defaults", model.freeze_defaults,
                   "Turn each input that has a default into that constant");
  AddList(command, "--custom-operator", model.custom_operators,
          "A node type that your program will register, such as com.example.Warp", "NAME");
}

void AddExecutionOptions(CLI::App& command, CommonOptions& common) {
  command
      .add_option("inputs", common.inputs,
                  ".npy, .npz, PNG or JPEG files. An .npz file's arrays go to the inputs of the "
                  "same names")
      ->type_name("[INPUT=]FILE");
  command.add_option("--device", common.model.device, "cpu, cuda[:N] or vulkan[:N]")
      ->capture_default_str();
  command.add_option("--threads", common.model.threads, "CPU threads. Default: one for each core")
      ->check(AtLeast(1));
  AddList(command, "--disable-kernel", common.model.disabled_kernels,
          "Plan without this kernel, or with '*' only the reference ones", "NAME");
  command.add_flag("--map-file", common.model.map_file,
                   "Map a .tier file, which must not change meanwhile");
  command.add_flag("--verify-weights", common.model.verify_weights,
                   "Check every weight on loading, and not only before its first use");
}

void AddImageOptions(CLI::App& command, PictureOptions& image) {
  command.option_defaults()->group("IMAGES");
  command
      .add_option("--resize", image.resize,
                  "Resize the shorter side to SIDE, or both sides. Default: just large enough "
                  "for the model's input")
      ->type_name("SIDE|HxW");
  command.add_option("--filter", image.filter, "How to resize")
      ->check(CLI::IsMember({"bilinear", "bicubic", "nearest"}))
      ->capture_default_str();
  command.add_option("--crop", image.crop, "Then cut out the centre. Default: the model's size")
      ->type_name("SIDE|HxW");
  command.add_option("--channel-order", image.channel_order, "The order that the model takes")
      ->transform(CLI::IsMember({"rgb", "bgr"}, CLI::ignore_case))
      ->capture_default_str();
  command.add_option("--range", image.range, "The value of white. Default: 1, or 255 for integers")
      ->check(AboveZero());
  AddList(command, "--mean", image.mean, "Then subtract this. Default: 0", "ALL|A,B,C")
      ->delimiter(',');
  AddList(command, "--std", image.deviation, "Then divide by this. Default: 1", "ALL|A,B,C")
      ->delimiter(',');
  command.add_option("--layout", image.layout, "Default: as the input's shape shows")
      ->transform(CLI::IsMember({"nchw", "nhwc"}, CLI::ignore_case));
}

void AddRunOptions(CLI::App& command, RunOptions& run) {
  AddList(command, "-o,--output", run.output_files,
          "Save all outputs as .npz, or one as .npy. Several runs are stacked", "[OUTPUT=]FILE");
  command.add_option("--labels", run.label_file, "Class names: one a line, numbered, or JSON")
      ->type_name("FILE");
  command.add_option("--top", run.top, "List this many classes. Default: 5 for images or labels")
      ->check(AtLeast(1));
}

// For a command that synthesizes the inputs that have no file.
CLI::App* AddSyntheticRun(CLI::App& app, const char* name, const char* about,
                          CommonOptions& common) {
  CLI::App& command = *AddCommand(app, name, about, common);
  AddExecutionOptions(command, common);
  AddList(command, "--shape", common.sizes.shapes, "The shape of a synthetic input, as in x=1x128",
          "[INPUT=]SHAPE");
  AddList(command, "--dim", common.sizes.dimensions, "The size of a named dimension, as in batch=8",
          "NAME=SIZE");
  return &command;
}

void AddBenchOptions(CLI::App& command, BenchOptions& bench) {
  command.add_option("--warmup", bench.warm_up_runs, "Untimed runs after the first")
      ->check(AtLeast(0))
      ->capture_default_str();
  CLI::Option* runs = command.add_option("--runs", bench.runs, "Timed runs")->check(AtLeast(1));
  command.add_option("--seconds", bench.seconds, "Or how long to run, at least 5 times")
      ->check(AboveZero())
      ->excludes(runs)
      ->capture_default_str();
  command.add_flag("--tune", bench.tune,
                   "On a GPU, first find the fastest kernels for these shapes, and cache them");
  command.add_flag("--profile", bench.profile, "List each step with its kernel, device and time");
  command.add_option("--trace", bench.trace_file, "Write a trace that Perfetto opens")
      ->type_name("FILE");
}

void AddDiffOptions(CLI::App& command, DiffOptions& diff) {
  command
      .add_option("--against-device", diff.other_device,
                  "Compare with the same graph on this device")
      ->type_name("DEVICE");
  command.add_option("--against-precision", diff.other_precision, "Or in this precision, or both")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}));
  command
      .add_option("--tolerance", diff.tolerance,
                  "The largest relative L2 error. Default: by the precision")
      ->check(CLI::Range(1e-12, 1e6).description(""));
}

CLI::App* AddQuantize(CLI::App& app, CommonOptions& common, QuantizeArguments& quantize) {
  CLI::App& command =
      *AddCommand(app, "quantize", "Write a .tier file with integer weights", common);
  command.get_option("model")->description("An .onnx or .mge file");
  for (const char* name : {"--no-optimize", "--disable-rewrite", "--keep-fp32"})
    command.remove_option(command.get_option(name));
  command
      .add_option("target,-o,--output", quantize.target,
                  "Default: the model's path, ending in .int8.tier or .int4.tier")
      ->type_name("FILE");
  command.add_option("--method", quantize.method, "How to quantize")
      ->check(CLI::IsMember({"static-int8", "dynamic-int8", "int4"}))
      ->capture_default_str();
  command
      .add_option("--samples", quantize.samples,
                  "Typical inputs: .npy, .npz, PNG or JPEG files, or folders of them")
      ->type_name("PATH");
  command
      .add_option("--test-samples", quantize.test_samples,
                  "Others, to measure the error on. Default: a part of the samples")
      ->type_name("PATH");
  command
      .add_option("--max-error", quantize.max_error,
                  "Leave the lossiest steps in float until no output's relative L2 error is over "
                  "this; inf for no limit. Default: 0.1, or 0.3 for int4")
      ->check(CLI::Range(1e-12, HUGE_VAL).description(""));
  AddList(command, "--keep-float", quantize.float_nodes,
          "Leave this source node in float. Takes shell patterns", "NODE");
  command
      .add_option("--block-size", quantize.block_size,
                  "For int4, how many weights share a scale. Default: 32, or 64 in a language "
                  "model's folder")
      ->check(AtLeast(1));
  command.add_option("--threads", common.model.threads, "CPU threads. Default: one for each core")
      ->check(AtLeast(1));
  AddImportOptions(command, common.model);
  command.remove_option(command.get_option("--custom-operator"));
  AddImageOptions(command, common.image);
  return &command;
}

CLI::App* AddChat(CLI::App& app, ModelArguments& model, ChatArguments& chat) {
  CLI::App& command = *app.add_subcommand("chat", "Talk with a language model");
  command.add_option("model", model.path, "A Hugging Face folder, or a .tier file made from one")
      ->required()
      ->type_name("MODEL");
  command.add_option("-p,--prompt", chat.prompt, "Answer this message, and exit");
  CLI::Option* system = command.add_option("--system", chat.system, "A system message");
  command.add_flag("--raw", chat.raw, "Continue the text, with no template")->excludes(system);
  command.add_option("--device", model.device, "cpu, cuda or cuda:N")->capture_default_str();
  command.add_option("--precision", model.precision, "Default: as the file states")
      ->check(CLI::IsMember({"fp32", "tf32", "fp16", "bf16"}));
  command.add_option("--threads", model.threads, "CPU threads. Default: one for each core")
      ->check(AtLeast(1));
  command.add_option("--cache-tokens", chat.limits.cache_tokens, "Tokens that the KV cache holds")
      ->check(AtLeast(1));
  command.option_defaults()->group("SAMPLING (by default, as the model sets it)");
  GenerateOptions& reply = chat.reply;
  command.add_option("--max-tokens", reply.max_tokens, "The limit of each reply")
      ->check(AtLeast(0));
  command.add_option("--temperature", reply.temperature, "0 always takes the likeliest token");
  command.add_option("--top-k", reply.top_k, "Keep so many of the likeliest tokens");
  command.add_option("--top-p", reply.top_p, "Keep the fewest that have this probability");
  command.add_option("--min-p", reply.min_p, "Keep those with this share of the likeliest one's");
  command.add_option("--repetition-penalty", reply.repetition_penalty, "1 is none");
  command.add_option("--seed", reply.seed, "Makes the draws repeatable");
  AddList(command, "--stop", reply.stop, "End a reply before this", "TEXT");
  return &command;
}

int ParseAndRun(int argc, char** argv) {
  CLI::App app("Converts, runs, times, explains and serves neural networks.", "tiercel");
  app.set_version_flag("--version", tiercel_version());
  app.require_subcommand(0, 1);
  app.footer(
      "Exit codes: 0 for success, 1 for a failure, 2 for a wrong command line, 3 for a finding.");
  CommonOptions common;

  ConvertArguments convert_arguments;
  CLI::App* convert = AddCommand(app, "convert", "Optimize a model into a .tier file", common);
  convert->get_option("model")->description("An .onnx or .mge file");
  convert
      ->add_option("target,-o,--output", convert_arguments.target,
                   "Default: the model's path, ending in .tier")
      ->type_name("FILE");
  AddImportOptions(*convert, common.model);
  convert
      ->add_option("--repair", convert_arguments.samples,
                   "Keep in fp32 the steps that overflow fp16 on these inputs")
      ->type_name("[INPUT=]FILE");
  convert->add_flag("--skip-padding", convert_arguments.skip_padding,
                    "Make an encoder compute only the tokens that its mask keeps");
  AddImageOptions(*convert, common.image);
  convert->callback([&] { Convert(common, convert_arguments); });

  QuantizeArguments quantize_arguments;
  AddQuantize(app, common, quantize_arguments)->callback([&] {
    Quantize(common, quantize_arguments);
  });

  RunOptions run_options;
  CLI::App* run = AddCommand(app, "run", "Run a model on arrays or images", common);
  AddExecutionOptions(*run, common);
  AddRunOptions(*run, run_options);
  AddImageOptions(*run, common.image);
  const CLI::Option* test_cases =
      run->add_flag("--test-cases", "Check the test cases inside an .mge file")
          ->excludes("inputs", "--output", "--labels", "--top");
  run->callback([&] { *test_cases ? RunTestCases(common) : Run(common, run_options); });

  BenchOptions bench_options;
  CLI::App* bench =
      AddSyntheticRun(app, "bench", "Time a model on files or synthetic inputs", common);
  AddBenchOptions(*bench, bench_options);
  AddImageOptions(*bench, common.image);
  bench->callback([&] { Bench(common, bench_options); });

  InspectOptions inspect_options;
  CLI::App* inspect =
      AddSyntheticRun(app, "inspect", "Show inputs, outputs, weights and the plan", common);
  inspect
      ->add_option("--html", inspect_options.page_file, "Also time the steps, and write a web page")
      ->type_name("FILE");
  inspect->callback([&] { Inspect(common, inspect_options); });

  CheckOptions check_options;
  CLI::App* check =
      AddSyntheticRun(app, "check", "List all that keeps a model from running well", common);
  check->add_flag("--strict", check_options.strict, "Count a warning as a finding");
  check->callback([&] { Check(common, check_options); });

  DiffOptions diff_options;
  CLI::App* diff = AddSyntheticRun(
      app, "diff", "Find the step, rewrite or kernel behind a wrong result", common);
  AddDiffOptions(*diff, diff_options);
  diff->callback([&] { Diff(common, diff_options); });

  for (CLI::App* command : {inspect, check, diff}) {
    command->preparse_callback([&](size_t) { common.sizes.guess = true; });
    AddImportOptions(*command, common.model);
    AddImageOptions(*command, common.image);
  }

  ChatArguments chat_options;
  AddChat(app, common.model, chat_options)->callback([&] { Chat(common.model, chat_options); });

  serve::AddFlags(*app.add_subcommand("serve", "Serve models over HTTP"), serve::Serve);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitMisuse;
  }
  if (app.get_subcommands().empty()) throw Misuse("expected a command\n\n" + app.help());
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Failure("cannot write to standard output");
  }
  return 0;
}

int Fail(const char* message, int exit_code) {
  Complain(message);
  return exit_code;
}

}  // namespace
}  // namespace tiercel::cli

int main(int argc, char** argv) {
  namespace cli = tiercel::cli;
  try {
    return cli::ParseAndRun(argc, argv);
  } catch (const cli::Misuse& misuse) {
    return cli::Fail(misuse.what(), cli::kExitMisuse);
  } catch (const cli::Finding& finding) {
    return cli::Fail(finding.what(), cli::kExitFinding);
  } catch (const std::bad_alloc&) {
    return cli::Fail("out of memory", cli::kExitFailure);
  } catch (const std::exception& failure) {
    return cli::Fail(failure.what(), cli::kExitFailure);
  }
}
