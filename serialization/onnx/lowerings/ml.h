#pragma once

#include <string>
#include <string_view>

#include "serialization/onnx/node.h"

// What the operators of ai.onnx.ml share.

namespace tiercel::onnx {

// The list of whichever attribute is given: `prefix` and then ints, int64s, floats, strings or
// tensor.
Tensor ReadList(Node& node, const std::string& prefix);

// Where each element of `x` last is in a list, or the list's length. NaN finds NaN.
Tensor FindKeys(Tensor x, Tensor keys);

// Input 0 as float rows, [N, F]. It stays float64 if it is so.
Tensor ReadFeatures(Node& node);

// The node's post_transform, if it is a string.
std::string_view ReadTransform(Node& node);
// Of scores [N, K].
Tensor Transformed(Tensor scores, std::string_view transform);

// A classifier's outputs: the label of each row's best class, and its transformed scores.
void OutputClasses(Node& node, Tensor scores);
void OutputClasses(Node& node, Tensor ranking, Tensor scores);

}  // namespace tiercel::onnx
