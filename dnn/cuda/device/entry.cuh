#pragma once

// TIERCEL_ENTRY(name, threads, A, a, P, p) { ... } defines a kernel that CudaStream::LaunchEntry
// can launch. With TIERCEL_INDIRECT it instead fetches its two arguments from memory, where a graph
// that is launched again can find new ones: see runtime/patched_graph.h.

#ifdef TIERCEL_INDIRECT

namespace tiercel::cuda {

template <class A, class P>
struct Arguments {
  A a;
  P p;
};

// They were written before the graph began, so this may come before the wait. Only the first
// `words` are stored; the rest are zero.
template <class A, class P>
const Arguments<A, P>& FetchArguments(const uint2* stored, int words) {
  constexpr int kWords = sizeof(Arguments<A, P>) / sizeof(uint2);
  __shared__ uint2 fetched[kWords];
  for (int i = threadIdx.x; i < kWords; i += blockDim.x) {
    fetched[i] = i < words ? __ldcg(stored + i) : uint2();
  }
  __syncthreads();
  return *reinterpret_cast<const Arguments<A, P>*>(fetched);
}

}  // namespace tiercel::cuda

#define TIERCEL_ENTRY(name, threads, A, first, P, second)                                      \
  __forceinline__ void name##_body(const A&, const P&);                                        \
  extern "C" __global__ __launch_bounds__(threads) void name(const uint2* stored, int words) { \
    ReleaseLaterKernels();                                                                     \
    const auto& arguments = FetchArguments<A, P>(stored, words);                               \
    name##_body(arguments.a, arguments.p);                                                     \
  }                                                                                            \
  __forceinline__ void name##_body(const A& first, const P& second)

#else

#define TIERCEL_ENTRY(name, threads, A, first, P, second)                                     \
  extern "C" __global__ __launch_bounds__(threads) void name(const __grid_constant__ A first, \
                                                             const __grid_constant__ P second)

#endif
