// Prints docs/operators.md from the importer's tables. Given a file, it fails unless that is the
// page.

#include <cstdio>
#include <fstream>
#include <map>
#include <string>

#include "serialization/onnx/operators.h"
#include "serialization/onnx/opsets.h"

namespace {

constexpr const char* kIntroduction = R"(# ONNX operators

Tiercel imports these operators in every version from opset 7 to the one that each heading gives. A
node is refused, by name, if it has an attribute or an input that its operator does not know. Of the
opsets before 7 it reads the usual forms, such as `broadcast` and `axis` on arithmetic.

Like ONNX Runtime, it takes a file that breaks the specification where the meaning is plain: nodes in
any order, a domain that is used but not imported (as its newest opset), and operators that ONNX has
withdrawn. A part of a Concat may have another shape if the model shows it to be empty along the axis.

A newer opset is refused, because it can change what an operator computes. `--allow-newer-opsets`, or
`allow_newer_opsets` in C, C++ and Python, accepts that risk and reads it as the newest known.

- Tensors have at most 10 dimensions. Complex types and 6-bit floats are not supported.
- A rank may be known only in the run, as after a Squeeze with no axes. An operator that depends on it
  is converted once for each rank, and fuses with no other. Scan alone needs its inputs' ranks.
- Where a limit below says "fixed", the value must follow from the model alone.
- Gradient and ImageDecoder are refused. `test/onnx/exceptions.toml` lists the cases
  of ONNX's conformance suite that do not pass.
- A float that is out of an integer type's range, which ONNX leaves undefined, has no result to rely
  on. On the CPU it usually wraps: 300 to int8 gives 44. For the types of 2 and 4 bits it gives 0, as
  ONNX's reference does, where ONNX Runtime wraps; 24 cases of the conformance suite rest on that.
- Random operators use a generator of Tiercel's own. A `seed` fixes the series of results that a
  session gives. The series goes on across shapes.

To write this page again:
`./dev bazel run //serialization/onnx:operator_page > docs/operators.md`
)";

struct Section {
  std::string names;
  std::string limits;
  size_t line_start = 0;
};

std::string Page() {
  constexpr size_t kWidth = 100;
  std::map<std::string, Section> sections;
  for (const tiercel::onnx::Operator& op : tiercel::onnx::AllOperators()) {
    const std::string full = op.name;
    const size_t dot = full.rfind('.');
    const std::string name = full.substr(dot + 1);
    Section& section = sections[dot == std::string::npos ? "ai.onnx" : full.substr(0, dot)];
    if (section.names.size() - section.line_start + name.size() + 3 > kWidth) {
      section.line_start = (section.names += ",\n").size();
    } else if (!section.names.empty()) {
      section.names += ", ";
    }
    section.names += name;
    if (*op.limits != '\0') section.limits += "| " + name + " | " + op.limits + " |\n";
  }
  std::map<std::string_view, int64_t> newest_opsets;
  for (const auto& [name, newest] : tiercel::onnx::kKnownDomains) newest_opsets[name] = newest;
  std::string page = kIntroduction;
  for (const auto& [domain, section] : sections) {
    const int64_t newest = newest_opsets.at(domain);
    page += "\n## `" + domain + "`, to opset " + std::to_string(newest) + "\n\n" + section.names +
            ".\n";
    if (!section.limits.empty()) page += "\n| Operator | Limits |\n|---|---|\n" + section.limits;
  }
  return page;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return std::fputs(Page().c_str(), stdout) < 0;
  std::string kept;
  std::getline(std::ifstream(argv[1]), kept, '\0');
  if (kept == Page()) return 0;
  std::fprintf(stderr, "%s is out of date; its beginning says how to write it again\n", argv[1]);
  return 1;
}
