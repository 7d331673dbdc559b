#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "dnn/core/status.h"

namespace tiercel::mge {

// MegEngine Lite's wrapper around a model and its settings.
struct Package {
  struct Part {
    std::span<const std::byte> bytes;
    std::string cipher;  // Empty if the bytes are plain.
  };

  std::string name;
  Part model;
  Part settings;                      // With no bytes if there are none.
  std::string parser;                 // The name of the function that reads the settings.
  std::unique_ptr<std::byte[]> copy;  // What the parts point into, unless that is the file.
};

bool IsPackage(std::span<const std::byte> file);

// `file` is a package by IsPackage, and must outlive the result. Only std::bad_alloc is thrown.
Result<Package> ReadPackage(std::span<const std::byte> file);

}  // namespace tiercel::mge
