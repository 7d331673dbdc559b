// For `./dev build --models`: prints a line for each step of some .tier files, with its operator's
// name and id, and the kind of the group that starts there or 0.

#include <cstdio>

#include "serialization/format/file_bytes.h"
#include "serialization/format/reader.h"

namespace tiercel::format {
namespace {

Status List(const char* path) {
  Allocator allocator;
  BumpAllocator pool(allocator);
  TIERCEL_ASSIGN(const FileBytes file, FileBytes::Open(path));
  TIERCEL_ASSIGN(const Program program, ReadProgram(file, pool));
  for (const Step& step : program.steps) {
    const int group = step.group_size != 0 ? static_cast<int>(step.group_kind) : 0;
    std::printf("%s %d %d\n", NameOf(step.op), IdOf(step.op), group);
  }
  return {};
}

}  // namespace
}  // namespace tiercel::format

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const tiercel::Status status = tiercel::format::List(argv[i]);
    if (status.ok()) continue;
    std::fprintf(stderr, "%s: %s\n", argv[i], status.message());
    return 1;
  }
}
