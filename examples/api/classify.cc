// Names a handwritten digit through the C++ API: classify digits.onnx, or digits.tier
#include <algorithm>
#include <cstdio>

#include "tiercel/tiercel_convert.hpp"

// Dark ink on white.
constexpr float kSeven[8][8] = {
    {1, 1, 0, 0, 0, 0, 0, 1}, {1, 1, 1, 1, 1, 0, 0, 1}, {1, 1, 1, 1, 1, 0, 1, 1},
    {1, 1, 0, 0, 0, 0, 0, 1}, {1, 1, 1, 0, 0, 1, 1, 1}, {1, 1, 1, 0, 1, 1, 1, 1},
    {1, 1, 1, 0, 1, 1, 1, 1}, {1, 1, 0, 0, 1, 1, 1, 1},
};

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s digits.onnx\n", argv[0]);
    return 2;
  }
  tiercel::Session session(tiercel::LoadAny(argv[1]));
  const tiercel::Tensor input = tiercel::Tensor::Wrap(&kSeven[0][0], {1, 1, 8, 8});
  const tiercel::Tensor output = session.Run({{"input", input}})[0].tensor;
  const float* logits = output.data<float>();
  std::printf("%td\n", std::max_element(logits, logits + output.element_count()) - logits);
} catch (const tiercel::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
