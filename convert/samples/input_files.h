#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "convert/arrays/array.h"
#include "convert/arrays/tensor_info.h"
#include "convert/images/preprocess.h"

namespace tiercel::io {

// The value of one input in one run.
struct Feed {
  std::string name;
  Array array;
  std::string file;  // Empty for a made-up value.
  Steps steps;       // Empty unless the file is a picture.
};

// Splits "NAME=VALUE". The name is empty if there is no equals sign.
struct Assignment {
  explicit Assignment(const std::string& text);
  std::string name;
  std::string value;
};

// Throws Misuse, listing the inputs, if none has this name. An empty name means the only input.
size_t FindInput(const std::vector<TensorInfo>& inputs, const std::string& name);

// The inputs that arguments may name: by NAME=, by a lone file's name, or by its arrays' names.
std::set<std::string> NamesIn(const std::vector<std::string>& arguments);

// The files of a command line, matched to a model's inputs.
//
// An argument is NAME=FILE or FILE. A lone FILE feeds the model's only input, or the input named
// like the file; an .npz file's arrays feed the inputs named like them. An input that gets several
// files makes a run of each, and an input that gets one keeps it in every run.
class InputFiles {
 public:
  // Throws Misuse for arguments that do not match the inputs, and Failure for bad files.
  InputFiles(std::vector<TensorInfo> inputs, const std::vector<std::string>& arguments,
             PictureOptions image_options);

  size_t run_count() const { return run_count_; }
  bool has_images() const { return has_images_; }
  const std::vector<std::string>& paths() const { return paths_; }

  // The inputs that have files, in the model's order. Pictures are decoded here, so that only one
  // run's are in memory at a time.
  std::vector<Feed> Load(size_t run) const;

 private:
  struct Source {
    std::string file;
    std::optional<Array> array;
    std::string encoded_image;
  };

  void Add(const std::string& name, const std::string& file);
  void AddArchive(const std::string& name, const std::string& file, std::string_view bytes);

  std::vector<TensorInfo> inputs_;
  PictureOptions image_options_;
  std::vector<std::vector<Source>> sources_;  // By input.
  std::vector<std::string> paths_;
  size_t run_count_ = 1;
  bool has_images_ = false;
};

}  // namespace tiercel::io
