// Never launched. The driver answers questions about occupancy only for a given kernel.
extern "C" __global__ void empty_kernel() {}
