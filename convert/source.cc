#include "convert/source.h"

#include <algorithm>
#include <filesystem>

#include "convert/paging/paging.h"
#include "convert/scratch_file.h"
#include "convert/text/attachments.h"
#include "convert/text/chooser.h"
#include "serialization/huggingface/importer.h"
#include "serialization/lowering/watched_files.h"
#include "serialization/mge/importer.h"
#include "serialization/onnx/decoder_step.h"

namespace tiercel {
namespace {

Result<graph::Bytes> ReadWhole(const lowering::InputFile& file,
                               const lowering::WatchedFiles& files) {
  Result<graph::Bytes> bytes = file.Read(0, file.size());
  TIERCEL_TRY(files.RequireUnchanged());
  return bytes;
}

// Its importer needs the whole file while it copies the weights. From a mapping it drops the pages
// as it goes, and nobody else can change a scratch file.
Result<graph::Graph> ImportMegEngine(graph::Bytes bytes, size_t size,
                                     lowering::BlockerCollector* collector) {
  const std::span<const std::byte> whole[] = {{bytes.get(), size}};
  const auto copy = size >= ScratchFile::kLeastBytes ? ScratchFile::Write(whole) : nullptr;
  if (copy == nullptr) return mge::Import(whole[0], collector);
  bytes.reset();
  return mge::Import(copy->mapped(), collector);
}

// A decoder gets a paged cache if it can, and otherwise says why not in its metadata.
Result<graph::Graph> ImportExport(const std::string& path, int64_t context_length,
                                  const onnx::ImportOptions& options) {
  if (context_length == 0) return onnx::ImportFile(path, options);
  Result<graph::Graph> step = onnx::ImportDecoderStep(path, options);
  const bool is_imported = step.ok();
  Result<graph::Graph> paged =
      is_imported ? PageDecoder(*std::move(step), context_length) : std::move(step);
  if (paged.ok()) return paged;
  TIERCEL_ASSIGN(graph::Graph plain, onnx::ImportFile(path, options));
  plain.metadata.emplace_back("why_not_paged", paged.status().message());
  return plain;
}

// Of a Hugging Face folder. Its ONNX export serves where its own weights cannot.
Result<graph::Graph> ImportNetwork(const char* path, const onnx::ImportOptions& options,
                                   lowering::WatchedFiles& files) {
  Result<graph::Graph> graph = huggingface::ImportFolder(path, files);
  if (graph.status().code() != StatusCode::kUnsupported) return graph;
  const std::string exported = huggingface::FindOnnxExport(path);
  if (exported.empty()) return graph;
  TIERCEL_ASSIGN(const int64_t context_length, huggingface::ReadDecoderContextLength(path, files));
  graph = ImportExport(exported, context_length, options);
  if (!graph.ok()) return std::move(graph).status().In("%s", exported.c_str());
  return graph;
}

Result<graph::Graph> ImportFolder(const char* path, const onnx::ImportOptions& options,
                                  lowering::WatchedFiles& files) {
  TIERCEL_ASSIGN(graph::Graph graph, ImportNetwork(path, options, files));
  TIERCEL_TRY(text::AttachChooser(graph));
  TIERCEL_TRY(text::AttachFolder(path, files, graph));
  return graph;
}

}  // namespace

Result<graph::Graph> ImportFile(const char* path, const onnx::ImportOptions& options) {
  lowering::WatchedFiles own;
  lowering::WatchedFiles& files = options.files != nullptr ? *options.files : own;
  if (std::error_code absent; std::filesystem::is_directory(path, absent))
    return ImportFolder(path, options, files);
  TIERCEL_ASSIGN(const lowering::InputFile file, files.Open(path));
  const size_t shown = std::min(file.size(), mge::kRecognizedBytes);
  TIERCEL_ASSIGN(const graph::Bytes start, file.Read(0, shown));
  if (tiercel_is_tier_data(start.get(), shown) != 0)
    return Error(StatusCode::kInvalidModel,
                 "expected an ONNX or MegEngine model, found a .tier file");
  if (!mge::Recognizes({start.get(), shown}, path)) return onnx::ImportFile(path, options);
  TIERCEL_ASSIGN(graph::Bytes bytes, ReadWhole(file, files));
  return ImportMegEngine(std::move(bytes), file.size(), options.collector);
}

Result<graph::Graph> ImportTestCases(const char* path) {
  lowering::WatchedFiles files;
  TIERCEL_ASSIGN(const lowering::InputFile file, files.Open(path));
  TIERCEL_ASSIGN(const graph::Bytes bytes, ReadWhole(file, files));
  return mge::ImportTestCases({bytes.get(), file.size()});
}

Result<graph::Graph> ImportMemory(std::span<const std::byte> file,
                                  const onnx::ImportOptions& options) {
  if (mge::Recognizes(file, "")) return mge::Import(file, options.collector);
  return onnx::ImportMemory(file, options);
}

}  // namespace tiercel
