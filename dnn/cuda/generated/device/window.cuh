#pragma once

struct Tap {
  int64_t pixel;  // Of the input, counted over the whole batch.
  bool inside;
  bool within_padding;
};

// What tap number `tap` of the output's pixel number `pixel` reads.
inline Tap FindTap(const WindowParams& p, int64_t pixel, int64_t tap) {
  Tap found = {0, true, true};
  int64_t pitch = 1;
#pragma unroll 1
  for (int i = 0; i < p.rank; ++i) {
    const WindowParams::Axis& axis = p.axes[i];
    const int64_t position = Split(pixel, axis.output) * axis.stride +
                             Split(tap, axis.kernel) * axis.dilation - axis.pad_begin;
    found.inside = found.inside && position >= 0 && position < axis.input;
    found.within_padding = found.within_padding && position < axis.input + axis.pad_end;
    found.pixel += position * pitch;
    pitch *= axis.input;
  }
  found.pixel += pixel * pitch;
  return found;
}
