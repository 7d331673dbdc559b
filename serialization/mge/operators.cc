#include "serialization/mge/operators.h"

#include <xxhash.h>

#include <cinttypes>
#include <string_view>

#include "serialization/mge/source.h"

namespace tiercel::mge {
namespace {

// Format v1 stores only ids, so a refusal can name only the operators listed here.
constexpr const char* kForTraining =
    "AddUpdate ArgsortBackward BatchNormBackward CollectiveComm Convolution3DBackwardFilter "
    "ConvolutionBackwardFilter DropoutBackward GroupLocalBackwardData GroupLocalBackwardFilter "
    "GroupNormBackward LRNBackward LayerNormBackward LocalBackwardData LocalBackwardFilter "
    "LocalShareBackwardData LocalShareBackwardFilter AdaptivePoolingBackward PaddingBackward "
    "PoolingBackward ResizeBackward SoftmaxBackward VirtualGrad WarpPerspectiveBackwardData";
constexpr const char* kPlugIns =
    "AtlasRuntimeOpr CambriconRuntimeOpr ExternCOprRunner MagicMindRuntimeOpr TensorRTRuntimeOpr";
constexpr const char* kOthers =
    "BatchConvBiasForward BatchedMeshIndexing Convolution3DBackwardData Correlation CvtColor "
    "DeformablePSROIPooling Diag Dropout Eye FakeQuant Fill GaussianRNG GeneralNorm Images2Neibs "
    "InstanceNorm LSQ MatrixInverse MeshIndexing MultiHeadAttn RegionRestrictedConvolution "
    "Resize3D SVD SlidingWindowTranspose TQT UniformRNG Where";
constexpr int kHighestVersion = 4;

// Files hash the name with or without its closing NUL, and the former with its version or without.
bool IsIdOf(uint64_t id, const std::string& name, int version) {
  constexpr uint64_t kSeed = 20160701;
  const std::string versioned = name + "V" + std::to_string(version);
  return id == XXH64(name.c_str(), name.size(), kSeed) ||
         id == XXH64(name.c_str(), name.size() + 1, kSeed) ||
         id == XXH64(versioned.c_str(), versioned.size() + 1, kSeed);
}

// Empty if none of the names has that id.
std::string FindName(uint64_t id, std::string_view names) {
  for (size_t begin = 0, end = 0; begin < names.size(); begin = end + 1) {
    end = std::min(names.find(' ', begin), names.size());
    std::string name(names.substr(begin, end - begin));
    for (int version = 1; version <= kHighestVersion; ++version) {
      if (IsIdOf(id, name, version)) return name;
    }
  }
  return "";
}

}  // namespace

const Operator& FindOperator(uint64_t id, const std::string& type_name) {
  for (const Operators family :
       {SourceOperators(), ElementwiseOperators(), ConvMatMulOperators(), ShapeOperators(),
        IndexingOperators(), ReductionOperators(), NormalizationOperators(), ImageOperators(),
        DetectionOperators(), RecurrentOperators()}) {
    for (const Operator& op : family) {
      if (IsIdOf(id, op.name, op.version)) return op;
    }
  }
  if (const std::string name = FindName(id, kForTraining); !name.empty()) RefuseTraining(name);
  if (const std::string name = FindName(id, kPlugIns); !name.empty()) {
    Unsupported(
        "found %s, a plug-in operator that wraps a model compiled for a vendor's own runtime: use "
        "the model from before the vendor's tools converted it",
        name.c_str());
  }
  const std::string name = type_name.empty() ? FindName(id, kOthers) : type_name;
  if (!name.empty()) Unsupported("expected a supported operator, found %s", name.c_str());
  Unsupported("expected a supported operator, found the id %016" PRIx64
              "; a dump in format v2 would give its name",
              id);
}

std::string NameOfRefused(uint64_t id) {
  return FindName(id, kForTraining) + FindName(id, kPlugIns) + FindName(id, kOthers);
}

void RefuseTraining(const std::string& what) {
  Unsupported(
      "expected a graph for inference, found a training graph, with %s: call eval() on the "
      "network, and trace and dump only its forward pass",
      what.c_str());
}

}  // namespace tiercel::mge
