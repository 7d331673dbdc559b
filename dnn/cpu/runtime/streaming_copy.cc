#include "dnn/cpu/runtime/streaming_copy.h"

#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tiercel::cpu {

void StreamingCopy(std::byte* target, const std::byte* source, size_t bytes) {
  size_t done = 0;
#ifdef __SSE2__  // Arm cores notice such a pattern by themselves.
  for (; bytes - done >= sizeof(__m128i); done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(target + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + done)));
  }
  _mm_sfence();
#endif
  std::memcpy(target + done, source + done, bytes - done);
}

}  // namespace tiercel::cpu
