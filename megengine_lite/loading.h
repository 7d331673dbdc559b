#pragma once

#include <string>

#include "megengine_lite/ciphers.h"
#include "megengine_lite/settings.h"
#include "tiercel/model.hpp"

namespace tiercel::megengine_lite {

Bytes ReadFile(const std::string& path);

// The bytes of a model as the converter takes them, out of its package and its cipher.
class PlainModel {
 public:
  // `file` must outlive this. A package's settings are laid over `settings`.
  PlainModel(ByteSpan file, Settings& settings);

  ByteSpan bytes() const { return bytes_; }
  // The result needs neither this nor the file, and nothing is written to a disk.
  Model Load(const Settings& settings) const;

 private:
  std::string cipher_;
  Bytes own_;
  ByteSpan bytes_;
};

}  // namespace tiercel::megengine_lite
