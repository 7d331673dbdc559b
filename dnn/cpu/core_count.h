#pragma once

namespace tiercel::cpu {

// The cores' worth of time, rounded up, that this process's cgroup and its ancestors allow, under
// version 1 or 2; 0 if none sets a quota. `root` is put before /proc and /sys.
int CgroupCores(const char* root = "");

// The cores in the calling thread's affinity mask, or CgroupCores if that is fewer. At least 1.
int UsableCores();

}  // namespace tiercel::cpu
