#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace tiercel::io {

// A numeric type. The kinds are NumPy's letters, plus one for bfloat16, which it lacks.
struct ElementType {
  enum Kind : char {
    kBool = 'b',
    kSigned = 'i',
    kUnsigned = 'u',
    kFloat = 'f',
    kComplex = 'c',
    kBrainFloat = 'E',
  };
  Kind kind = kFloat;
  int bytes = 4;

  bool operator==(const ElementType&) const = default;
  bool IsFloat() const { return kind == kFloat || kind == kBrainFloat; }
  std::string Name() const;  // As in "float32".
};
inline constexpr ElementType kFloat32{ElementType::kFloat, 4};

using Shape = std::vector<int64_t>;

// As in "1x3x224x224", or "scalar".
std::string ShapeText(const Shape& shape);
// The inverse of ShapeText. Throws Misuse.
Shape ParseShape(const std::string& text);
// Throws a Failure if the size overflows.
size_t ByteSize(ElementType type, const Shape& shape);

// A dense array in host memory: row-major and little-endian.
struct Array {
  ElementType type;
  Shape shape;
  std::string bytes;

  bool operator==(const Array&) const = default;
  size_t size() const { return bytes.size() / type.bytes; }
};

struct NamedArray {
  std::string name;
  Array array;

  bool operator==(const NamedArray&) const = default;
};

// For real types. Integers are rounded, and wrap around if they do not fit.
Array FromDoubles(ElementType type, Shape shape, const std::vector<double>& values);
std::vector<double> ToDoubles(const Array& array);

}  // namespace tiercel::io
