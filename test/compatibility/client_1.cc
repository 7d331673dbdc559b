// What the first release's docs/c-api.md and docs/quantization.md show.
// Arguments: affine_1.tier, and the digit classifier's ONNX file.

#include <cstdio>
#include <future>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tiercel/tiercel_convert.hpp"
#include "tiercel/tiercel_quantize.hpp"

namespace {

void Print(const char* how, const tiercel::NamedTensors& outputs) {
  const float* y = outputs[0].tensor.data<float>();
  std::printf("%s: %g %g\n", how, y[0], y[1]);
}

void Run(const char* path) {
  tiercel::ModelOptions options;
  options.threads = 2;
  options.copy_file = true;
  options.host_memory_limit = 1 << 30;
  options.operators = {{"com.example.Double", [](const tiercel::OperatorCall& call) {
                          const tiercel::Tensor x = call.input(0),
                                                y = call.MakeOutput(0, x.shape());
                          for (size_t i = 0; i < x.element_count(); ++i)
                            y.data<float>()[i] = 2 * x.data<float>()[i];
                        }}};
  tiercel::Session session(tiercel::Model::Load(path, options));

  float values[] = {1, 2, 3};
  tiercel::NamedTensors inputs = {{"x", tiercel::Tensor::Wrap(values, {1, 3})}};
  tiercel::NamedTensors outputs = session.Run(inputs);
  Print("run", outputs);
  session.Run(inputs, outputs);
  Print("again", outputs);
  std::printf("has steps: %d\n", !session.steps().empty());

  session.SetTimeout(60);
  std::future<tiercel::NamedTensors> result = session.RunAsync(inputs);
  Print("in the background", result.get());
  try {
    session.Run({{"x", tiercel::Tensor::Wrap(values, {3, 1})}});
  } catch (const tiercel::Error& error) {
    std::printf("a wrong shape: code %d\n", error.code());
  }
}

// Pictures of a dark stroke.
std::vector<tiercel::NamedTensors> Strokes(int row_step, int column_step) {
  std::vector<tiercel::NamedTensors> samples;
  for (int place = 0; place < 8; ++place) {
    const tiercel::Tensor picture = tiercel::Tensor::Create(TIERCEL_FLOAT32, {1, 1, 8, 8});
    for (int i = 0; i < 64; ++i)
      picture.data<float>()[i] = (i / 8 * row_step + i % 8 * column_step) % 8 == place ? 0 : 1;
    samples.push_back({{"input", picture}});
  }
  return samples;
}

void Quantize(const char* path) {
  tiercel::Quantizer quantizer(path);
  for (const tiercel::NamedTensors& sample : Strokes(0, 1)) quantizer.Calibrate(sample);
  quantizer.Finish();
  for (const tiercel::NamedTensors& sample : Strokes(1, 1)) quantizer.Compare(sample);
  if (quantizer.outputs()[0].error < 0.05) quantizer.Write("model.tier");
  for (const char* model : {path, "model.tier"})
    std::printf("gives %s\n", tiercel::LoadAny(model).outputs()[0].name.c_str());
}

}  // namespace

int main(int, char** argv) {
  Run(argv[1]);
  Quantize(argv[2]);
}
