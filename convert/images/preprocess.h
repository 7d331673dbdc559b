#pragma once

#include <string>
#include <vector>

#include "convert/arrays/array.h"
#include "convert/arrays/tensor_info.h"
#include "convert/images/image.h"

namespace tiercel::io {

// The image options of the command line, as typed. Empty or zero means not given.
struct PictureOptions {
  std::string resize;  // "256" for the shorter side, or "HEIGHTxWIDTH".
  std::string crop;    // "224" for a square, or "HEIGHTxWIDTH".
  std::string filter = "bilinear";
  std::string channel_order = "rgb";
  std::string layout;  // "nchw" or "nhwc".
  double range = 0;    // The value of white, before `mean` and `deviation` apply.
  // One value, or one for each channel in the model's order.
  std::vector<double> mean;
  std::vector<double> deviation;

  bool operator==(const PictureOptions&) const = default;
};

// Turns an image into a batch of one for `input`, which decides what the options leave open.
// Throws Misuse for options that do not suit the input, and Failure for an image that does not.
Array Preprocess(Image image, const TensorInfo& input, const PictureOptions& options, Steps& steps);

}  // namespace tiercel::io
