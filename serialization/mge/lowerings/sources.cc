// Operators that compute nothing.

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

// The special storage formats of the "WithFormat" kinds are for memory: files hold dense values.
void Constants(Node& node) {
  for (const SourceTensor& tensor : node.source().tensors) {
    if (!tensor.bytes) Invalid("expected a stored value, found none");
    node.Output(
        {node.emit().Constant(tensor.type.storage, tensor.shape, tensor.bytes), tensor.type});
  }
}

void Identity(Node& node) { node.Output(node.Input(0)); }

constexpr Operator kSourceOperators[] = {
    {"AssertEqual", 0, Identity},  // RemoveAssertions has left it only the computed value.
    {"Copy", 0, Identity},
    {"Host2DeviceCopy", 0, nullptr},  // Lower makes it an input.
    {"Identity", 0, Identity},
    {"ImmutableTensor", 0, Constants},
    {"MarkNoBroadcastElemwise", 0, Identity},
    {"MultipleDeviceTensorHolder", 0, Constants},
    {"MultipleDeviceTensorWithFormatHolder", 0, Constants},
    {"SharedDeviceTensor", 0, Constants},
    {"SharedDeviceTensorWithFormat", 0, Constants},
    {"VolatileSharedDeviceTensor", 0, Constants},
};

}  // namespace

Operators SourceOperators() { return kSourceOperators; }

}  // namespace tiercel::mge
