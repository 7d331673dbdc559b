#include "serialization/lowering/foreign_files.h"

namespace tiercel::lowering {
namespace {

using std::string_view_literals::operator""sv;

struct Signature {
  size_t offset;
  std::string_view bytes;
  const char* description;
};

// The shortest come last, since another format's first bytes may be any length or offset.
constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer: fetch the file itself with `git lfs pull`"},
    {4, "ORTM", "an ONNX Runtime .ort file: use the .onnx model that it was made from"},
    {4, "TFL3", "a TensorFlow Lite model: convert it to ONNX first, with `tf2onnx --tflite`"},
    {0, "GGUF", "a GGUF file, which has weights but no graph: export the original model to ONNX"},
    {4, "\0\0\0\0{\""sv,
     "a safetensors file, which has tensors but no graph: give its folder, with config.json, or "
     "export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model: export it to ONNX first"},
    {0, "PK\x03\x04",
     "a ZIP archive: unpack it, or if it is a PyTorch checkpoint or a Keras model, export it to "
     "ONNX"},
    {0, "\x89TIER", "a .tier file, which is already converted"},
    {8, "WEBPVP8", "a WebP image: convert it to PNG or JPEG"},
    {4, "ftypavif", "an AVIF image: convert it to PNG or JPEG"},
    {4, "ftypheic", "a HEIC image: convert it to PNG or JPEG"},
    {0, "GIF8", "a GIF image: convert it to PNG or JPEG"},
    {0, "II*\0"sv, "a TIFF image: convert it to PNG or JPEG"},
    {0, "MM\0*"sv, "a TIFF image: convert it to PNG or JPEG"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint: export it to ONNX first"},
    {0, "\x1f\x8b", "a gzip archive: unpack it first"},
    {0, "<", "a web page or XML"},
};

}  // namespace

const char* IdentifyForeignFile(std::string_view start) {
  if (start.empty()) return "an empty file";
  for (const auto& [offset, bytes, description] : kSignatures) {
    if (start.size() >= offset && start.substr(offset).starts_with(bytes)) return description;
  }
  return nullptr;
}

}  // namespace tiercel::lowering
