#pragma once

#include "convert/arrays/array.h"
#include "convert/arrays/errors.h"

// The command line speaks in the terms of the converter's readers: arrays, images and their errors.

namespace tiercel::cli {
using namespace io;     // NOLINT(google-build-using-namespace)
using io::ElementType;  // rather than the template of tiercel.hpp
}  // namespace tiercel::cli
