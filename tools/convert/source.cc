#include "tools/convert/source.h"

#include "serialization/format/mapped_file.h"
#include "serialization/mge/importer.h"

namespace tiercel {

Result<graph::Graph> ImportFile(const char* path, const onnx::ImportOptions& options) {
  TIERCEL_ASSIGN(const format::MappedFile file, format::MappedFile::Open(path));
  if (tiercel_is_tier_data(file.bytes().data(), file.bytes().size()) != 0)
    return Error(StatusCode::kInvalidModel,
                 "expected an ONNX or MegEngine model, found a .tier file");
  if (mge::Recognizes(file.bytes(), path)) return mge::Import(file, options.survey);
  return onnx::ImportFile(path, options);
}

Result<graph::Graph> ImportMemory(std::span<const std::byte> file,
                                  const onnx::ImportOptions& options) {
  if (mge::Recognizes(file, "")) return mge::Import(file, options.survey);
  return onnx::ImportMemory(file, options);
}

}  // namespace tiercel
