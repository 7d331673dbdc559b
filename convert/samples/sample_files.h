#pragma once

#include <string>
#include <vector>

#include "convert/arrays/tensor_info.h"
#include "convert/images/preprocess.h"
#include "tiercel/tiercel.hpp"

namespace tiercel::io {

// Many inputs for one model, each read only when it is needed.
//
// Each .npz, .npy, PNG or JPEG file is a sample, and folders are searched to any depth. For a model
// with several inputs, the files of one folder that are named like inputs make one sample together.
class SampleFiles {
 public:
  // `paths` name files or folders. Throws a Failure for one that holds no sample.
  SampleFiles(Model model, const std::vector<std::string>& paths, PictureOptions image_options);

  size_t size() const { return samples_.size(); }
  // The files in the folders that are of other kinds, and not hidden.
  const std::vector<std::string>& skipped() const { return skipped_; }

  // The sample's files, for messages.
  std::string Name(size_t index) const;
  // Throws a Failure or a Misuse that names the file.
  NamedTensors Load(size_t index) const;

 private:
  void AddFolder(const std::string& folder);

  Model model_;
  std::vector<TensorInfo> inputs_;
  PictureOptions image_options_;
  std::vector<std::vector<std::string>> samples_;
  std::vector<std::string> skipped_;
  std::vector<std::string> folders_;  // Their real paths, since links may form a circle.
};

}  // namespace tiercel::io
