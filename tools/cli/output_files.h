#pragma once

#include <string>
#include <vector>

#include "convert/arrays/array.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {

// The files that `run --output` saves. Only the command line chooses their paths.
class OutputFiles {
 public:
  // Each argument is FILE.npz, or [OUTPUT=]FILE.npy. Throws Misuse for one that does not suit the
  // model, or that CheckOutput refuses.
  OutputFiles(const std::vector<std::string>& arguments,
              const std::vector<std::string>& output_names, const std::string& model,
              const std::vector<std::string>& files_read);

  // Keeps the outputs of one run. Those of several are stacked along a new first axis.
  void Add(const std::vector<NamedArray>& outputs);

  // Returns the paths written.
  std::vector<std::string> Write();

 private:
  struct Target {
    std::string path;
    std::string output;  // Empty for all.
    std::vector<NamedArray> arrays;
  };

  std::vector<Target> targets_;
  int64_t runs_ = 0;
};

}  // namespace tiercel::cli
