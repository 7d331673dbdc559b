#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace tiercel::mge {

class Node;

struct Operator {
  const char* name;
  int version;  // The digit of the "V2" that its registered name ends in, or 0.
  void (*lower)(Node& node);
};

using Operators = std::span<const Operator>;

// One for each file of lowerings/.
Operators ConvMatMulOperators();
Operators DetectionOperators();
Operators ElementwiseOperators();
Operators ImageOperators();
Operators IndexingOperators();
Operators NormalizationOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators ShapeOperators();
Operators SourceOperators();

// Throws, saying why, if it cannot be run. `type_name` is what the file calls it, if anything.
const Operator& FindOperator(uint64_t id, const std::string& type_name);

// Empty if no operator is known by that id.
std::string NameOfRefused(uint64_t id);

// `what` is something that only training needs.
[[noreturn]] void RefuseTraining(const std::string& what);

}  // namespace tiercel::mge
