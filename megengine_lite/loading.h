#pragma once

#include <string>

#include "megengine_lite/ciphers.h"
#include "megengine_lite/settings.h"
#include "tiercel/model.hpp"

namespace tiercel::megengine_lite {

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

// As PlainModel. From a path, a model that is neither packed nor encrypted loads as in LoadAny.
Model LoadModel(ByteSpan file, Settings& settings);
Model LoadModel(const std::string& path, Settings& settings);

}  // namespace tiercel::megengine_lite
