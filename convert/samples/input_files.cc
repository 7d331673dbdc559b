#include "convert/samples/input_files.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <utility>

#include "convert/arrays/errors.h"
#include "convert/arrays/files.h"
#include "convert/arrays/numpy.h"
#include "serialization/lowering/foreign_files.h"

namespace tiercel::io {
namespace {

template <typename Named, typename NameOf = std::string TensorInfo::*>
std::string ListNames(const std::vector<Named>& items, NameOf name_of = &TensorInfo::name) {
  std::string text;
  for (const Named& item : items)
    text += (text.empty() ? "'" : ", '") + std::invoke(name_of, item) + "'";
  return text.empty() ? "none" : text;
}

bool HasInput(const std::vector<TensorInfo>& inputs, const std::string& name) {
  return std::ranges::count(inputs, name, &TensorInfo::name) > 0;
}

}  // namespace

Assignment::Assignment(const std::string& text) : value(text) {
  if (const size_t equals = text.find('='); equals != std::string::npos) {
    name = text.substr(0, equals);
    value = text.substr(equals + 1);
  }
}

size_t FindInput(const std::vector<TensorInfo>& inputs, const std::string& name) {
  if (name.empty() && inputs.size() == 1) return 0;
  const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
  if (found != inputs.end()) return found - inputs.begin();
  throw Misuse("expected NAME= with one of the model's inputs (" + ListNames(inputs) + "), found " +
               (name.empty() ? "no name" : "'" + name + "'"));
}

std::set<std::string> NamesIn(const std::vector<std::string>& arguments) {
  std::set<std::string> names;
  for (const std::string& argument : arguments) {
    names.insert(Assignment(argument).name);
    // A pipe can be read only once.
    if (std::error_code absent; !std::filesystem::is_regular_file(argument, absent)) continue;
    const std::string bytes = ReadFile(argument);
    if (!IsNpz(bytes)) {
      names.insert(std::filesystem::path(argument).stem());
      continue;
    }
    for (const std::string& entry : WithContext(argument, [&] { return ListNpz(bytes); }))
      names.insert(entry);
  }
  return names;
}

InputFiles::InputFiles(std::vector<TensorInfo> inputs, const std::vector<std::string>& arguments,
                       PictureOptions image_options)
    : inputs_(std::move(inputs)),
      image_options_(std::move(image_options)),
      sources_(inputs_.size()) {
  for (const std::string& argument : arguments) {
    const Assignment assignment(argument);
    // A path may hold an equals sign too, as in "split=test/1.png".
    if (std::error_code absent;
        !HasInput(inputs_, assignment.name) && std::filesystem::exists(argument, absent)) {
      Add("", argument);
    } else {
      Add(assignment.name, assignment.value);
    }
  }
  for (const std::vector<Source>& sources : sources_) {
    run_count_ = std::max(run_count_, sources.size());
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (sources_[i].size() > 1 && sources_[i].size() != run_count_) {
      throw Misuse("expected 1 or " + std::to_string(run_count_) + " files for input '" +
                   inputs_[i].name + "', found " + std::to_string(sources_[i].size()));
    }
  }
  if (!has_images_ && image_options_ != PictureOptions{}) {
    throw Misuse("image options were given, but no input is a PNG or JPEG file");
  }
}

void InputFiles::Add(const std::string& name, const std::string& file) {
  if (!name.empty()) FindInput(inputs_, name);
  std::string bytes = ReadFile(file);
  paths_.push_back(file);
  if (IsNpz(bytes)) {
    AddArchive(name, file, bytes);
    return;
  }
  Source source{file, std::nullopt, ""};
  if (IsNpy(bytes)) {
    source.array = WithContext(file, [&] { return ParseNpy(bytes); });
  } else if (IsImage(bytes)) {
    source.encoded_image = std::move(bytes);
    has_images_ = true;
  } else {
    const char* known = lowering::IdentifyForeignFile(bytes);
    throw Failure(file + ": expected a .npy, .npz, PNG or JPEG file, found " +
                  (known != nullptr ? known : "another format"));
  }
  const std::string stem = std::filesystem::path(file).stem();
  const bool named_by_file = name.empty() && HasInput(inputs_, stem);
  if (name.empty() && !named_by_file && inputs_.size() != 1) {
    throw Misuse("cannot tell which input " + file + " is for; give NAME=" + file +
                 " with one of " + ListNames(inputs_));
  }
  sources_[FindInput(inputs_, named_by_file ? stem : name)].push_back(std::move(source));
}

void InputFiles::AddArchive(const std::string& name, const std::string& file,
                            std::string_view bytes) {
  const std::vector<std::string> entries = WithContext(file, [&] { return ListNpz(bytes); });
  const bool is_only = entries.size() == 1 && (!name.empty() || inputs_.size() == 1);
  // Saved batches often hold more than the inputs, such as their labels.
  const auto is_wanted = [&](const std::string& entry) {
    return is_only || (name.empty() ? HasInput(inputs_, entry) : entry == name);
  };
  if (std::ranges::none_of(entries, is_wanted)) {
    throw Failure(file + ": expected arrays named like the model's inputs (" +
                  (name.empty() ? ListNames(inputs_) : "'" + name + "'") + "), found " +
                  ListNames(entries, std::identity()));
  }
  for (NamedArray& entry : WithContext(file, [&] { return ParseNpz(bytes, is_wanted); })) {
    sources_[FindInput(inputs_, is_only ? name : entry.name)].push_back(
        {file, std::move(entry.array), ""});
  }
}

std::vector<Feed> InputFiles::Load(size_t run) const {
  std::vector<Feed> feeds;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (sources_[i].empty()) continue;
    const Source& source = sources_[i][run % sources_[i].size()];
    Steps steps;
    Array array = source.array ? *source.array : WithContext(source.file, [&] {
      return Preprocess(DecodeImage(source.encoded_image, steps), inputs_[i], image_options_,
                        steps);
    });
    feeds.push_back({inputs_[i].name, std::move(array), source.file, std::move(steps)});
  }
  return feeds;
}

}  // namespace tiercel::io
