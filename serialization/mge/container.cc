#include "serialization/mge/container.h"

#include <string_view>

#include "dnn/platform/file_system.h"
#include "serialization/mge/bytes.h"
#include "serialization/mge/importer.h"

namespace tiercel::mge {
namespace {

constexpr std::string_view kTestsSignature = "mgbtest0";

std::string_view TextOf(FileBytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool IsV2(std::string_view file) { return file.size() > 8 && file.substr(8).starts_with("mgv2"); }
bool IsClosed(std::string_view file) { return file.starts_with("mgb000"); }
// Protocols 2 to 5. Only these two bytes and the text are ever looked at.
bool IsPickle(std::string_view file) {
  return file.size() > 1 && file[0] == '\x80' && file[1] >= 2 && file[1] <= 5;
}

const char* Explain(std::string_view file) {
  if (file.empty()) return "an empty file";
  if (IsClosed(file)) {
    return "Megvii's closed in-house format, which open MegEngine cannot read either: ask its "
           "author to dump it with dump_format=\"FBS_V2\"";
  }
  if (IsPickle(file)) {
    return "a Python pickle, such as a checkpoint or traced module from megengine.save: load it "
           "in MegEngine, trace it with jit.trace(capture_as_const=True), and call dump";
  }
  if (file.starts_with('{')) {
    return "JSON, such as the weights of MegEngine's JavaScript port, which hold no graph: dump "
           "the network from Python with jit.trace(capture_as_const=True)";
  }
  if (file.starts_with("version https://git-lfs"))
    return "a Git LFS pointer: fetch the file itself";
  return "no known signature: the file is damaged or of another kind, or it is encrypted and has "
         "to be decrypted first";
}

SourceGraph ReadGraph(FileBytes& bytes) {
  const std::string_view text = TextOf(bytes);
  if (text.starts_with("MGBC")) return ReadV1(bytes, 16);
  if (text.starts_with("MGBS")) return ReadV1(bytes, 8);
  if (IsV2(text)) return ReadV2(bytes);
  Invalid("expected a MegEngine graph, found %s", Explain(text));
}

// The settings are for Lite's API, and are left alone.
Package Unpack(FileBytes file) {
  Result<Package> package = ReadPackage(file);
  if (!package.ok()) Invalid("%s", std::move(package).status().message());
  if (!package->model.cipher.empty()) {
    Unsupported(
        "expected a plain model, found a package encrypted with '%s': use the model that it was "
        "packed from, or load it through MegEngine Lite's API, which decrypts it",
        package->model.cipher.c_str());
  }
  return std::move(*package);
}

void CopyTensors(SourceGraph& graph, FileBytes mapping) {
  constexpr size_t kBytesBetweenDrops = 256 << 10;
  size_t copied = 0;
  platform::DropPages(mapping);
  for (SourceOperator& op : graph.operators) {
    for (SourceTensor& tensor : op.tensors) {
      if (!tensor.bytes) continue;
      const size_t size = ElementCount(tensor.shape) * SizeOf(tensor.type.storage);
      tensor.bytes = CopyOf({tensor.bytes.get(), size});
      copied += size;
      if (copied < kBytesBetweenDrops) continue;
      platform::DropPages(mapping);
      copied = 0;
    }
  }
}

}  // namespace

bool Recognizes(FileBytes file, std::string_view path) {
  const std::string_view text = TextOf(file);
  if (IsPackage(file) || text.starts_with(kTestsSignature) || text.starts_with("MGBC") ||
      text.starts_with("MGBS") || IsV2(text) || IsClosed(text)) {
    return true;
  }
  // An ONNX model starts with its version, field 1.
  if (path.ends_with(".mge") && !text.starts_with('\x08') && !text.starts_with("\x89TIER")) {
    return true;
  }
  return IsPickle(text) &&
         text.substr(0, kRecognizedBytes).find("megengine") != std::string_view::npos;
}

SourceFile ReadFile(FileBytes file, bool is_mapped) {
  const FileBytes mapping = is_mapped ? file : FileBytes();
  SourceFile source;
  if (IsPackage(file)) {
    source.package = Unpack(file);
    file = source.package.model.bytes;
  }
  uint32_t cases = 0;
  if (TextOf(file).starts_with(kTestsSignature)) {
    file = file.subspan(kTestsSignature.size());
    cases = TakeNumber<uint32_t>(file, "header");
  }
  source.model = ReadGraph(file);
  for (uint32_t i = 0; i < cases; ++i) {
    if (file.empty()) Invalid("the file is cut short: expected %u test cases, found %u", cases, i);
    source.test_cases.push_back(
        Within("test case " + std::to_string(i), [&] { return ReadGraph(file); }));
  }
  CopyTensors(source.model, mapping);
  for (SourceGraph& test : source.test_cases) CopyTensors(test, mapping);
  return source;
}

}  // namespace tiercel::mge
