#pragma once

#include <vector>

#include "serialization/mge/layout.h"

namespace tiercel::mge {

// One of MegEngine's tensors. It may be held in another form than the file states, which lasts for
// as long as the operators that follow can work on that form:
//  - An image in another layout is held as NCHW. That undoes the blocked layouts.
//  - Sizes, which the file computes in int32 or float32, are held as int64. The graph can follow
//    such arithmetic symbolically.
class Variable {
 public:
  // Of the tensor's own type; int64 stands for int32 sizes.
  Variable(Tensor tensor);
  Variable(Tensor held, const ElementType& type, const Layout& layout = {})
      : held_(held), type_(type), layout_(layout) {}
  // Quantizes or casts.
  static Variable FromReal(Tensor real, const ElementType& type);

  const ElementType& type() const { return type_; }
  const Layout& layout() const { return layout_; }
  bool holds_sizes() const { return held_.type() == DType::kInt64; }

  // Each has the shape that the file states.
  Tensor Elements() const;  // For moving around: of the declared type, or sizes.
  Tensor Stored() const;    // Of the declared type.
  Tensor Real() const;      // That too, or float32 if it is quantized.
  Tensor Integers() const;  // int64.
  Tensor Integer() const;   // Its only element, as an int64 of rank 0.

  // Other elements of the same type.
  Variable With(Tensor elements) const { return {elements, type_}; }
  // The NCHW image that this is in `layout`, and the reverse.
  Variable FromLayout(const Layout& layout) const;
  Variable InLayout(const Layout& layout) const { return {Elements(), type_, layout}; }

 private:
  Tensor held_;
  ElementType type_;
  Layout layout_;
};

using Variables = std::vector<Variable>;

// If some of the operands are held as NCHW and the rest broadcast as such images would, turns all
// into NCHW and gives the layout that they had. Otherwise gives the plain layout.
Layout ShareLayout(Variables& operands);

// If some of the operands hold sizes and the rest are a few whole numbers, makes all hold sizes.
bool ShareSizes(Variables& operands);

// To the nearest whole number, with halves away from zero.
Tensor RoundAway(Tensor x);

}  // namespace tiercel::mge
