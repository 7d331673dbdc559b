TIERCEL_KERNEL(iota, CountParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto position = ThreadNumber<int64_t>();
  if (position < p.count) static_cast<int64_t*>(at.outputs[0])[position] = position;
}
