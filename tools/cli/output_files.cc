#include "tools/cli/output_files.h"

#include <algorithm>
#include <filesystem>

#include "convert/arrays/errors.h"
#include "convert/arrays/files.h"
#include "convert/arrays/numpy.h"
#include "convert/arrays/outputs.h"
#include "convert/samples/input_files.h"

namespace tiercel::cli {
namespace {

OutputKind KindOf(const std::string& path) {
  return path.ends_with(".npz") ? OutputKind::kNpz : OutputKind::kNpy;
}

}  // namespace

OutputFiles::OutputFiles(const std::vector<std::string>& arguments,
                         const std::vector<std::string>& output_names, const std::string& model,
                         const std::vector<std::string>& files_read) {
  std::string names;
  for (const std::string& name : output_names) names += (names.empty() ? "'" : ", '") + name + "'";
  for (const std::string& argument : arguments) {
    const auto refuse = [&](const std::string& reason) {
      throw Misuse("--output " + argument + ": " + reason);
    };
    const Assignment assignment(argument);
    Target target{assignment.value, assignment.name, {}};
    if (!target.output.empty() && std::ranges::count(output_names, target.output) == 0) {
      // A folder's name may hold an equals sign too.
      if (argument.find('/') == std::string::npos || !HasFolder(argument)) {
        refuse("expected one of the model's outputs (" + names + "), found '" + target.output +
               "'");
      }
      target = {argument, "", {}};
    }
    if (!target.path.ends_with(".npz") && !target.path.ends_with(".npy")) {
      refuse("expected a name that ends in .npy or .npz");
    }
    if (target.path.ends_with(".npy") && target.output.empty() && output_names.size() != 1) {
      refuse("a .npy file holds one output; give an .npz file, or OUTPUT=FILE with one of " +
             names);
    }
    CheckOutput(target.path, KindOf(target.path), model, files_read);
    const auto is_it = [&](const Target& other) {
      return std::filesystem::weakly_canonical(std::filesystem::absolute(other.path)) ==
             std::filesystem::weakly_canonical(std::filesystem::absolute(target.path));
    };
    if (std::ranges::any_of(targets_, is_it)) refuse("named twice");
    targets_.push_back(target);
  }
}

void OutputFiles::Add(const std::vector<NamedArray>& outputs) {
  for (Target& target : targets_) {
    size_t next = 0;
    for (const NamedArray& output : outputs) {
      if (!target.output.empty() && target.output != output.name) continue;
      if (runs_ == 0) {
        target.arrays.push_back(output);
        continue;
      }
      Array& stack = target.arrays[next++].array;
      if (stack.shape != output.array.shape) {
        throw Failure(target.path + ": cannot stack output '" + output.name + "': expected " +
                      ShapeText(stack.shape) + " as in the first run, found " +
                      ShapeText(output.array.shape));
      }
      stack.bytes += output.array.bytes;
    }
  }
  ++runs_;
}

std::vector<std::string> OutputFiles::Write() {
  std::vector<std::string> paths;
  for (Target& target : targets_) {
    for (auto& [name, array] : target.arrays) {
      if (runs_ > 1) array.shape.insert(array.shape.begin(), runs_);
    }
    const OutputKind kind = KindOf(target.path);
    WriteOutput(
        target.path, kind,
        kind == OutputKind::kNpz ? EncodeNpz(target.arrays) : EncodeNpy(target.arrays[0].array));
    paths.push_back(target.path);
  }
  return paths;
}

}  // namespace tiercel::cli
