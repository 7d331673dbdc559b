#include "convert/images/image.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "convert/arrays/errors.h"
#include "convert/images/decoders.h"

namespace tiercel::io {
namespace {

// Above the 200 megapixels of the largest phone cameras.
constexpr int64_t kMaxPixels = int64_t{1} << 28;
constexpr int kUpright = 1;

bool IsPng(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

int ReadOrientation(const std::string& exif) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(exif.data()), exif.size()),
      exif_data_unref);
  if (!data) return kUpright;
  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return kUpright;
  return exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
}

Image TurnUpright(const Image& stored, int orientation) {
  const bool transposed = orientation >= 5;
  const bool columns_reversed = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool rows_reversed =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [height, width] = stored.size;
  Image upright(transposed ? Size{width, height} : stored.size, stored.channels);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      std::copy_n(
          stored.Pixel(rows_reversed ? height - 1 - y : y, columns_reversed ? width - 1 - x : x),
          stored.channels, transposed ? upright.Pixel(x, y) : upright.Pixel(y, x));
    }
  }
  return upright;
}

}  // namespace

Image::Image(Size size, int channels) : size(size), channels(channels) {
  if (size.height < 1 || size.width < 1 || size.height > kMaxPixels / size.width) {
    throw Failure("expected an image of 1 to " + std::to_string(kMaxPixels) + " pixels, found " +
                  size.Text());
  }
  pixels.resize(size.height * size.width * channels);
}

bool IsImage(std::string_view bytes) { return IsPng(bytes) || bytes.starts_with("\xff\xd8\xff"); }

Image DecodeImage(std::string_view bytes, Steps& steps) {
  StoredImage stored = IsPng(bytes) ? DecodePng(bytes, steps) : DecodeJpeg(bytes, steps);
  const int orientation = ReadOrientation(stored.exif);
  if (orientation <= kUpright || orientation > 8) return std::move(stored.image);
  steps.push_back("turned upright (EXIF orientation " + std::to_string(orientation) + ")");
  return TurnUpright(stored.image, orientation);
}

}  // namespace tiercel::io
