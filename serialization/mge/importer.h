#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"
#include "serialization/format/file_bytes.h"

// Reads MegEngine's models into core operators. A graph keeps no pointer into `file`. A failure
// names the operator, but leaves naming the file to the caller. Only std::bad_alloc is thrown.

namespace tiercel::lowering {
class BlockerCollector;
}

namespace tiercel::mge {

// Recognizes looks no further into a file.
inline constexpr size_t kRecognizedBytes = 1 << 16;

// Whether the file is MegEngine's, be it a model or something that Import can only explain. The
// path, which may be empty, counts only for contents that are not ONNX either.
bool Recognizes(std::span<const std::byte> file, std::string_view path);

// An input's dimension is left open if the graph also fits another size of it. A `collector` takes
// the failures of operators, which then do not end the import.
Result<graph::Graph> Import(std::span<const std::byte> file,
                            lowering::BlockerCollector* collector = nullptr);
// Likewise, and lets go of the pages of each weight once it is copied.
Result<graph::Graph> Import(const format::MappedFile& file,
                            lowering::BlockerCollector* collector = nullptr);

// The test cases that follow the model, as a graph whose outputs are constants. See
// tiercel_convert_test_cases for their names.
Result<graph::Graph> ImportTestCases(std::span<const std::byte> file);

}  // namespace tiercel::mge
