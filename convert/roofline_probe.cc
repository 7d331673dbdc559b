#include "convert/roofline_probe.h"

#include <vector>

#include "graph/ir/builder.h"
#include "serialization/format/writer.h"

namespace tiercel::convert {

Result<std::string> EncodeRooflineProbe(RooflineProbe probe, int64_t side) {
  graph::Graph graph;
  graph::Builder builder(graph);
  graph::Value* x =
      graph.AddInput("x", DType::kFloat32, std::vector<graph::DeclaredDim>(2, {side, ""}));
  // Three steps, so that the middle one reads and writes only the precision's own type.
  for (int i = 0; i < 3; ++i) {
    TIERCEL_ASSIGN(x, probe == RooflineProbe::kMatMul ? builder.Add(MatMulOp(), {x, x})
                                                      : builder.Apply(Opcode::kNeg, {x}));
  }
  graph.AddOutput("y", x);
  TIERCEL_ASSIGN(const format::FileImage image, format::FileImage::Encode(graph, Precision::kFp32));
  std::string bytes(image.size(), '\0');
  image.CopyTo(reinterpret_cast<std::byte*>(bytes.data()));
  return bytes;
}

}  // namespace tiercel::convert
