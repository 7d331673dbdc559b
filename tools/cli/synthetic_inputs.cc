#include "tools/cli/synthetic_inputs.h"

#include <algorithm>
#include <map>
#include <utility>

#include "convert/arrays/errors.h"
#include "convert/quantize/synthetic.h"

namespace tiercel::cli {
namespace {

using Sizes = quantize::NamedSizes;

Sizes ParseDimensions(const std::vector<TensorInfo>& inputs,
                      const std::vector<std::string>& arguments) {
  Sizes sizes;
  for (const std::string& argument : arguments) {
    const Assignment assignment(argument);
    const Shape size = ParseShape(assignment.value);
    const bool exists = std::ranges::any_of(inputs, [&](const TensorInfo& input) {
      return std::ranges::count(input.dimensions, assignment.name, &Dimension::name) > 0;
    });
    if (assignment.name.empty() || !exists || size.size() != 1) {
      std::string message = "--dim: expected DIMENSION=SIZE, found '" + argument + "'";
      for (const TensorInfo& input : inputs) message += "\n" + input.Describe();
      throw Misuse(message);
    }
    sizes[assignment.name] = size[0];
  }
  return sizes;
}

// Notes the sizes that `shape` gives to the input's named dimensions. A shape that contradicts
// the model is left for the library to refuse.
void LearnSizes(const TensorInfo& input, const Shape& shape, const Sizes& typed, Sizes& sizes) {
  for (size_t axis = 0; axis < std::min(shape.size(), input.dimensions.size()); ++axis) {
    const std::string& name = input.dimensions[axis].name;
    if (name.empty()) continue;
    if (typed.contains(name) && typed.at(name) != shape[axis]) {
      throw Misuse("--dim " + name + "=" + std::to_string(typed.at(name)) + " contradicts " +
                   ShapeText(shape) + " for " + input.Describe());
    }
    sizes.emplace(name, shape[axis]);
  }
}

int64_t GuessSize(const TensorInfo& input, size_t axis) {
  Shape usual;
  while (usual.size() < input.dimensions.size()) usual.push_back(input.UsualSize(usual.size()));
  return quantize::GuessSize(usual, axis, input.dimensions[axis].name);
}

// Adds the options that it would take to size the input to `missing`.
Shape ShapeFromSizes(const TensorInfo& input, Sizes& sizes, bool guess, std::string& missing) {
  Shape shape;
  for (size_t axis = 0; axis < input.dimensions.size(); ++axis) {
    const std::string& name = input.dimensions[axis].name;
    shape.push_back(sizes.contains(name) ? sizes.at(name) : input.UsualSize(axis));
    if (shape.back() != Dimension::kFree) continue;
    if (guess) {
      shape.back() = GuessSize(input, axis);
      if (!name.empty()) sizes[name] = shape.back();
      continue;
    }
    const std::string option =
        name.empty() ? " --shape " + input.name + "=SHAPE" : " --dim " + name + "=SIZE";
    if (missing.find(option) == std::string::npos) missing += option;
  }
  return shape;
}

Array MakeUp(const TensorInfo& input, const Shape& shape, const Sizes& sizes) {
  using enum quantize::SyntheticKind;
  const ElementType type = input.type;
  const auto kind = type.kind == ElementType::kBool ? kBool
                    : type.IsFloat()                ? kFloat
                    : type.bytes == 1               ? kByte
                                                    : kInteger;
  return FromDoubles(type, shape,
                     quantize::SyntheticValues(input.name, kind, shape,
                                               ByteSize(type, shape) / type.bytes, sizes));
}

}  // namespace

std::vector<Feed> CompleteInputs(const std::vector<TensorInfo>& inputs, std::vector<Feed> given,
                                 const SizeOptions& options) {
  const Sizes typed = ParseDimensions(inputs, options.dimensions);
  Sizes sizes = typed;
  std::vector<Feed> feeds(inputs.size());
  std::map<size_t, Shape> shapes;
  for (Feed& feed : given) {
    const size_t i = FindInput(inputs, feed.name);
    shapes[i] = feed.array.shape;
    feeds[i] = std::move(feed);
  }
  for (const std::string& argument : options.shapes) {
    const Assignment assignment(argument);
    const size_t i = FindInput(inputs, assignment.name);
    const Shape shape = ParseShape(assignment.value);
    if (shapes.emplace(i, shape).first->second != shape) {
      throw Misuse("--shape " + argument + " contradicts " + ShapeText(shapes[i]) +
                   ", which input '" + inputs[i].name + "' already has");
    }
  }
  for (const auto& [i, shape] : shapes) LearnSizes(inputs[i], shape, typed, sizes);

  std::string missing;
  std::string unsized_inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (shapes.contains(i)) continue;
    shapes[i] = ShapeFromSizes(inputs[i], sizes, options.guess, missing);
    if (std::ranges::count(shapes[i], Dimension::kFree) > 0) {
      unsized_inputs += "\n" + inputs[i].Describe();
    }
  }
  if (!missing.empty()) {
    throw Misuse("the model leaves sizes open; give" + missing + ", or input files" +
                 unsized_inputs);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (feeds[i].file.empty())
      feeds[i] = {inputs[i].name, MakeUp(inputs[i], shapes[i], sizes), "", {}};
  }
  return feeds;
}

}  // namespace tiercel::cli
