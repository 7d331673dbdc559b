#include "convert/arrays/outputs.h"

#include <span>

#include "convert/arrays/errors.h"
#include "convert/arrays/numpy.h"
#include "convert/model_files.h"
#include "serialization/format/atomic_file.h"

namespace tiercel::io {
namespace {

// Other web pages and JSON files are their owners' work.
// More than any of these files has before the marks that tell its kind.
constexpr size_t kSignatureBytes = 64;
constexpr size_t kPageTemplateBytes = 1 << 20;

bool IsNpyFile(const format::FileBytes& file) {
  return IsNpy(format::ReadStart(file, kSignatureBytes));
}

bool IsNpzFile(const format::FileBytes& file) {
  return IsNpz(format::ReadStart(file, kSignatureBytes)) &&
         IsArchiveOfArrays(file.size(), [&](uint64_t position, std::span<std::byte> target) {
           return file.Read(position, target).ok();
         });
}

bool IsPage(const format::FileBytes& file) {
  const std::string text = format::ReadStart(file, kPageTemplateBytes);
  return text.starts_with("<!doctype html>") && text.find("<title>Tiercel</title>") != text.npos &&
         text.find("<script id=\"report\"") != text.npos;
}

bool IsTrace(const format::FileBytes& file) {
  return format::ReadStart(file, kSignatureBytes)
      .starts_with(R"({"displayTimeUnit":"ns","traceEvents":)");
}

format::FileKind Describe(OutputKind kind) {
  switch (kind) {
    case OutputKind::kNpy:
      return {"a .npy file", IsNpyFile};
    case OutputKind::kNpz:
      return {"an .npz file", IsNpzFile};
    case OutputKind::kPage:
      return {"a page from `tiercel inspect`", IsPage};
    case OutputKind::kTrace:
      return {"a trace from `tiercel bench`", IsTrace};
    case OutputKind::kTier:
      break;
  }
  return format::kTierFile;
}

}  // namespace

void CheckOutput(const std::string& path, OutputKind kind, const std::string& model,
                 const std::vector<std::string>& other_inputs) {
  std::vector<std::string> inputs = ModelFiles(model);
  inputs.insert(inputs.end(), other_inputs.begin(), other_inputs.end());
  const Status status = format::CheckOutputPath(path, Describe(kind), inputs);
  if (status.code() == StatusCode::kInvalidArgument) throw Misuse(status.message());
  if (!status.ok()) throw Failure(status.message());
}

void WriteOutput(const std::string& path, OutputKind kind, std::string_view bytes) {
  const std::span<const std::byte> pieces[] = {std::as_bytes(std::span(bytes))};
  const Status status = format::WriteFileAtomically(path, pieces, Describe(kind));
  if (!status.ok()) throw Failure(status.message());
}

}  // namespace tiercel::io
