#include "convert/samples/sample_files.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <utility>

#include "convert/arrays/errors.h"
#include "convert/samples/input_files.h"
#include "convert/samples/tensors.h"

namespace tiercel::io {
namespace {

namespace fs = std::filesystem;

std::string ExtensionOf(const fs::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

bool NamesArrays(const std::string& path) {
  return ExtensionOf(path) == ".npy" || ExtensionOf(path) == ".npz";
}

bool NamesImage(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

void RequireReadable(const std::string& path, const std::error_code& error) {
  if (error) throw Failure(path + ": cannot open: " + error.message());
}

}  // namespace

SampleFiles::SampleFiles(Model model, const std::vector<std::string>& paths,
                         PictureOptions image_options)
    : model_(std::move(model)),
      inputs_(DescribeInputs(model_, {})),
      image_options_(std::move(image_options)) {
  for (const std::string& path : paths) {
    std::error_code error;
    const bool is_folder = fs::is_directory(path, error);
    RequireReadable(path, error);
    const size_t before = size();
    folders_.clear();
    is_folder ? AddFolder(path) : samples_.push_back({path});
    if (size() == before)
      throw Failure(path + ": expected .npy, .npz, PNG or JPEG files in the folder, found none");
  }
  const auto only_arrays = [](const auto& files) {
    return std::ranges::all_of(files, NamesArrays);
  };
  if (image_options_ != PictureOptions{} && std::ranges::all_of(samples_, only_arrays))
    throw Misuse("image options were given, but no sample is a PNG or JPEG file");
}

void SampleFiles::AddFolder(const std::string& folder) {
  std::error_code error;
  const std::string real = fs::canonical(folder, error);
  RequireReadable(folder, error);
  if (std::ranges::count(folders_, real) != 0) return;
  folders_.push_back(real);
  const fs::directory_iterator listing(folder, error);
  RequireReadable(folder, error);
  std::vector<std::string> parts;
  for (const fs::path& path : std::set<fs::path>(begin(listing), end(listing))) {
    // Archives that were made on a Mac bring a metadata file beside each file.
    if (path.filename().native().starts_with(".") || path.filename() == "__MACOSX") continue;
    if (fs::is_directory(path, error)) {
      AddFolder(path);
    } else if (!NamesArrays(path) && !NamesImage(path)) {
      skipped_.push_back(path);
    } else if (inputs_.size() > 1 &&
               std::ranges::count(inputs_, path.stem().native(), &TensorInfo::name) != 0) {
      parts.push_back(path);
    } else {
      samples_.push_back({path});
    }
  }
  if (!parts.empty()) samples_.push_back(std::move(parts));
}

std::string SampleFiles::Name(size_t index) const {
  std::string name;
  for (const std::string& file : samples_[index]) name += (name.empty() ? "" : ", ") + file;
  return name;
}

NamedTensors SampleFiles::Load(size_t index) const {
  const std::vector<std::string>& files = samples_[index];
  try {
    // A missing file whose path holds an equals sign would pass for an unknown input.
    for (const std::string& file : files) {
      std::error_code error;
      std::ignore = fs::status(file, error);
      RequireReadable(file, error);
    }
    const bool only_arrays = std::ranges::all_of(files, NamesArrays);
    const InputFiles read(DescribeInputs(model_, files), files,
                          only_arrays ? PictureOptions{} : image_options_);
    if (read.run_count() != 1) throw Misuse("expected one file for each input, found more");
    return ToTensors(model_, read.Load(0));
  } catch (const Misuse& misuse) {
    throw Misuse(Name(index) + ": " + misuse.what());
  }
}

}  // namespace tiercel::io
