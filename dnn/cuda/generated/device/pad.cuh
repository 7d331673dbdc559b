// Needs Index, X, Y, Filler (the constant's type), kWidth and kFill, as PadFill numbers it.

enum { kConstant, kReflect, kEdge, kWrap };

// Where a position reads from; -1 for the constant.
Index Inside(Index position, Index size) {
  if (position >= 0 && position < size) return position;
  if (kFill == kConstant) return -1;
  if (kFill == kEdge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = kFill == kWrap ? size : 2 * (int64_t{size} - 1);
  const int64_t phase = (position % period + period) % period;
  return static_cast<Index>(phase < size ? phase : period - phase);
}

TIERCEL_KERNEL(pad, PadParams) {
  ReleaseLaterKernels();
  const Index position = ThreadNumber<Index>();
  Index rest = position;
  int64_t offset = p.first;
  bool inside = true;
#pragma unroll 1
  for (int i = 0; i < p.rank; ++i) {
    const PadParams::Axis& axis = p.axes[i];
    const Index source = Inside(Split(rest, axis.output) - axis.added, axis.kept);
    inside = inside && source >= 0;
    offset += source * axis.stride;
  }
  AwaitEarlierKernels();
  if (position >= p.count) return;

  Pack<Y, kWidth> results;
  if (inside) {
    const Pack<X, kWidth> found = LoadPack<kWidth>(static_cast<const X*>(at.inputs[0]) + offset);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) results.items[i] = Convert<Y>(found.items[i]);
  } else {
    const Y filler = Convert<Y>(*static_cast<const Filler*>(at.inputs[1]));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) results.items[i] = filler;
  }
  StorePack(static_cast<Y*>(at.outputs[0]) + position * kWidth, results);
}
