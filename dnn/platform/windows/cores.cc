#include <bit>

#include "dnn/platform/memory.h"
#include "dnn/platform/processor.h"
#include "dnn/platform/windows/win32.h"

namespace tiercel::platform {

int UsableCores() {
  DWORD_PTR process = 0;
  DWORD_PTR system = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
  // A process that spans several groups of 64 cores has no mask.
  return process != 0 ? std::popcount(process)
                      : static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

// A PC's efficient cores are not slow enough to leave out.
int FastCores() { return UsableCores(); }

uint64_t UsableMemory(const char* /*root*/) {
  MEMORYSTATUSEX status = {};
  status.dwLength = sizeof(status);
  return GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : INT64_MAX;
}

}  // namespace tiercel::platform
