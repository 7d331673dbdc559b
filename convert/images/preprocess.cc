#include "convert/images/preprocess.h"

#include <algorithm>
#include <cmath>
#include <format>
#include <utility>

#include "convert/arrays/errors.h"
#include "convert/images/resize.h"

namespace tiercel::io {
namespace {

// Where an input keeps an image's axes. Sizes may be Dimension::kFree.
struct Layout {
  bool channels_first;
  int64_t channels;
  Size size;
};

bool IsChannelCount(int64_t size) { return size == 1 || size == 3; }

Layout FindLayout(const TensorInfo& input, const std::string& requested) {
  const std::vector<Dimension>& dimensions = input.dimensions;
  if (dimensions.size() != 3 && dimensions.size() != 4) {
    throw Misuse("an image needs an input of 3 or 4 dimensions, found " + input.Describe());
  }
  const auto from_end = [&](size_t i) { return dimensions[dimensions.size() - i].size; };
  const Layout first{true, from_end(3), {from_end(2), from_end(1)}};
  const Layout last{false, from_end(1), {from_end(3), from_end(2)}};
  const auto fits = [](const Layout& layout) {
    return IsChannelCount(layout.channels) || layout.channels == Dimension::kFree;
  };
  const bool first_fits = requested != "nhwc" && fits(first);
  const bool last_fits = requested != "nchw" && fits(last);
  if (!first_fits && !last_fits) {
    throw Misuse("an image needs an input of 1 or 3 channels, found " + input.Describe());
  }
  if (first_fits != last_fits) return first_fits ? first : last;
  if (IsChannelCount(first.channels) == IsChannelCount(last.channels)) {
    throw Misuse("cannot tell where the channels are in " + input.Describe() +
                 "; give --layout nchw or --layout nhwc");
  }
  return IsChannelCount(first.channels) ? first : last;
}

Image WithChannels(const Image& source, int channels) {
  Image result(source.size, channels);
  const uint8_t* in = source.pixels.data();
  for (size_t i = 0; i < result.pixels.size(); i += channels, in += source.channels) {
    // The luma weights of ITU-R BT.601.
    const int grey = channels == 1 ? (299 * in[0] + 587 * in[1] + 114 * in[2] + 500) / 1000 : in[0];
    std::fill_n(&result.pixels[i], channels, grey);
  }
  return result;
}

Shape ParseSides(const std::string& option, const std::string& text) {
  constexpr int64_t kLongestSide = 1 << 16;
  const Shape sides = ParseShape(text);
  if (sides.empty() || sides.size() > 2 || std::ranges::min(sides) < 1 ||
      std::ranges::max(sides) > kLongestSide) {
    throw Misuse(std::format("{}: expected SIDE or HEIGHTxWIDTH, from 1 to {}, found '{}'", option,
                             kLongestSide, text));
  }
  return sides;
}

// The smallest size of the same proportions that covers `target`, rounded down as by torchvision.
// A free side of the target sets no bound.
Size Cover(Size size, Size target) {
  if (target.height == Dimension::kFree && target.width == Dimension::kFree) return size;
  if (target.height * size.width >= target.width * size.height) {
    return {target.height, std::max<int64_t>(1, target.height * size.width / size.height)};
  }
  return {std::max<int64_t>(1, target.width * size.height / size.width), target.width};
}

// `wanted`, with its free sides taken from `size`.
Size FillFreeSides(Size wanted, Size size) {
  return {wanted.height == Dimension::kFree ? size.height : wanted.height,
          wanted.width == Dimension::kFree ? size.width : wanted.width};
}

Image ResizeAndCrop(Image image, Size wanted, const PictureOptions& options, Steps& steps) {
  Size resized = options.crop.empty() ? Cover(image.size, wanted) : image.size;
  if (!options.resize.empty()) {
    const Shape sides = ParseSides("--resize", options.resize);
    resized = {sides.front(), sides.back()};
    if (sides.size() == 1) resized = Cover(image.size, resized);
  }
  Size cropped = FillFreeSides(wanted, resized);
  if (!options.crop.empty()) {
    const Shape sides = ParseSides("--crop", options.crop);
    cropped = {sides.front(), sides.back()};
    if (const Size needed = FillFreeSides(wanted, cropped); needed != cropped) {
      throw Misuse("--crop gives " + cropped.Text() + ", but the model takes " + needed.Text());
    }
  }
  if (cropped.height > resized.height || cropped.width > resized.width) {
    throw Failure("cannot crop " + cropped.Text() + " from " + resized.Text() +
                  "; give a --resize that is at least as large");
  }
  if (resized != image.size) {
    const Filter smooth = options.filter == "bicubic" ? Filter::kBicubic : Filter::kBilinear;
    image = Resize(image, resized, options.filter == "nearest" ? Filter::kNearest : smooth);
    steps.push_back("resized to " + resized.Text() + " (" + options.filter + ")");
  }
  if (cropped == image.size) return image;
  steps.push_back("centre cropped to " + cropped.Text());
  return CropCentre(image, cropped);
}

std::vector<double> PerChannel(const std::string& option, const std::vector<double>& given,
                               double otherwise, size_t channels) {
  if (given.size() > 1 && given.size() != channels) {
    throw Misuse(std::format("{}: expected one value or one per channel ({}), found {}", option,
                             channels, given.size()));
  }
  if (given.size() == channels) return given;
  std::vector<double> repeated(channels, given.empty() ? otherwise : given[0]);
  return repeated;
}

std::string ListText(const std::vector<double>& values) {
  const bool all_equal = std::ranges::min(values) == std::ranges::max(values);
  std::string text = std::format("{:g}", values[0]);
  for (size_t i = 1; i < values.size() && !all_equal; ++i) text += std::format(",{:g}", values[i]);
  return text;
}

// value = (pixel / 255 * range - mean) / deviation
struct Normalization {
  double range;
  std::vector<double> mean;
  std::vector<double> deviation;
};

Normalization ChooseNormalization(const TensorInfo& input, const PictureOptions& options,
                                  size_t channels) {
  const double usual_range = input.type.IsFloat() ? 1 : 255;
  Normalization chosen{options.range == 0 ? usual_range : options.range,
                       PerChannel("--mean", options.mean, 0, channels),
                       PerChannel("--std", options.deviation, 1, channels)};
  for (size_t c = 0; c < channels; ++c) {
    if (!(chosen.deviation[c] > 0)) throw Misuse("--std: expected values above 0");
    if (!(std::abs(chosen.mean[c]) <= chosen.range)) {
      throw Misuse(
          std::format("--mean {:g} is outside the pixels' range, 0 to {:g}; for a mean "
                      "in 8-bit levels, add --range 255",
                      chosen.mean[c], chosen.range));
    }
  }
  return chosen;
}

}  // namespace

Array Preprocess(Image image, const TensorInfo& input, const PictureOptions& options,
                 Steps& steps) {
  const Layout layout = FindLayout(input, options.layout);
  if (layout.channels != Dimension::kFree && layout.channels != image.channels) {
    steps.emplace_back(layout.channels == 1 ? "RGB to grey" : "grey to RGB");
    image = WithChannels(image, static_cast<int>(layout.channels));
  }
  const size_t height_axis = input.dimensions.size() - (layout.channels_first ? 2 : 3);
  const Size usual = {input.UsualSize(height_axis), input.UsualSize(height_axis + 1)};
  const bool sized = !options.resize.empty() || !options.crop.empty();
  image = ResizeAndCrop(std::move(image), sized ? layout.size : usual, options, steps);

  const size_t channels = image.channels;
  const auto [range, mean, deviation] = ChooseNormalization(input, options, channels);
  const bool reversed = options.channel_order == "bgr";
  const size_t area = image.pixels.size() / channels;
  std::vector<double> values(image.pixels.size());
  for (size_t i = 0; i < area; ++i) {
    for (size_t c = 0; c < channels; ++c) {
      const double level = image.pixels[i * channels + (reversed ? channels - 1 - c : c)];
      const double value = (level * range / 255 - mean[c]) / deviation[c];
      values[layout.channels_first ? c * area + i : i * channels + c] =
          input.type.IsFloat() ? value : std::round(value);
    }
  }
  Shape shape = {image.size.height, image.size.width};
  shape.insert(layout.channels_first ? shape.begin() : shape.end(), image.channels);
  if (input.dimensions.size() == 4) shape.insert(shape.begin(), 1);
  Array array = FromDoubles(input.type, shape, values);
  if (!input.type.IsFloat() && ToDoubles(array) != values) {
    throw Misuse("the pixels do not fit " + input.Describe() + "; check --range, --mean and --std");
  }

  steps.emplace_back(channels == 1 ? "grey" : reversed ? "BGR" : "RGB");
  steps.push_back(std::format("range 0 to {:g}", range));
  steps.push_back("mean " + ListText(mean));
  steps.push_back("std " + ListText(deviation));
  steps.push_back(std::format("{} {} (channels {})", input.type.Name(), ShapeText(shape),
                              layout.channels_first ? "first" : "last"));
  return array;
}

}  // namespace tiercel::io
