// A program written against the first release's C++ API. It names all of that API, and is never
// changed. What `main` does not call only has to compile and link.

#include <cstdint>
#include <cstdio>
#include <exception>
#include <future>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tiercel/tiercel_convert.hpp"
#include "tiercel/tiercel_quantize.hpp"

namespace client {

using namespace tiercel;
using Sizes = std::vector<int64_t>;
using Texts = std::vector<std::string>;

// Compiles if each value converts to its type.
template <typename... Types>
void Are(const std::tuple<Types...>&) {}

void UseTensors(void* data, tiercel_tensor* handle) {
  static_assert(ElementType<float>() == TIERCEL_FLOAT32);
  const Tensor::Dims shape = {2};
  const Tensor t = Tensor::Create(TIERCEL_FLOAT32, shape);
  const std::vector<Tensor> tensors = {Tensor(),
                                       Tensor(handle),
                                       Tensor::Borrow(handle),
                                       Tensor::Borrow(handle, std::make_shared<int>()),
                                       Tensor::Wrap(data, TIERCEL_FLOAT16, shape),
                                       Tensor::Wrap(data, TIERCEL_FLOAT16, shape, {1}, "cuda"),
                                       Tensor::Wrap(t.data<const float>(), shape, {1}, "cpu"),
                                       Tensor::FromStrings({"a", "b"}, shape)};
  Are<std::vector<Tensor>>({Tensor::Container(TIERCEL_SEQUENCE, tensors).items()});
  Are<bool, tiercel_tensor*, tiercel_kind>({static_cast<bool>(t), t.get(), t.kind()});
  Are<tiercel_dtype, Sizes, Sizes, std::string>({t.type(), t.shape(), t.strides(), t.device()});
  Are<size_t, size_t, void*>({t.element_count(), t.byte_count(), t.raw_data()});
  t.Write(data, 8);
  t.Read(data, 8);
  ThrowIfError(nullptr);
}

void Operate(const OperatorCall& call) {
  Are<size_t, size_t, void*>({call.input_count(), call.output_count(), call.cuda_stream()});
  Are<Tensor, Tensor, Tensor>({call.input(0), call.attribute("a"), call.MakeOutput(0, {2})});
  Are<Texts>({call.attribute_names()});
  throw Error(TIERCEL_UNSUPPORTED, "no");
}

void Observe(const StepInfo& s, const std::vector<Tensor>&, const std::vector<Tensor>&) {
  Are<Texts, tiercel_dtype, Sizes>({Texts{s.name, s.op, s.kernel, s.device}, s.type, s.shape});
  Are<uint32_t, uint32_t, bool>({s.first_node, s.node_count, s.is_auxiliary});
  Are<double, double, double>({s.milliseconds, s.operations, s.bytes});
}

void UseModels(const std::shared_ptr<const void>& bytes, const tiercel_allocator* allocator,
               const tiercel_thread_pool* pool, tiercel_model* handle) {
  const ModelOptions options = {
      .device = "cuda",
      .precision = "fp16",
      .threads = 2,
      .verify_weights = true,
      .allocator = allocator,
      .host_memory_limit = 1,
      .device_memory_limit = 1,
      .thread_pool = pool,
      .log = [](tiercel_log_level, const char*) {},
      .operators = {CustomOperator{.name = "a.B", .run_cpu = Operate, .run_cuda = Operate}},
      .copy_file = true,
      .disabled_kernels = {"*"},
      .observe = StepObserver(Observe)};
  const std::vector<Model> models = {Model(handle),
                                     Model::Load("m", options),
                                     Model::LoadDescriptor(3, 0, 0, options),
                                     Model::LoadMemory(bytes, 1, options),
                                     LoadAny("m"),
                                     LoadAny("m", options, false),
                                     LoadAnyMemory(bytes, 1, options, false),
                                     LoadTestCases("m")};
  const Model& m = models[0];
  Are<tiercel_model*, std::string, std::string>({m.get(), m.device(), m.precision()});
  Are<size_t, size_t, Tensor>({m.host_bytes(), m.device_bytes(), m.CreateTensor(1, {2})});
  Are<std::map<std::string, std::string>>({m.metadata()});
  const ValueInfo v = m.outputs()[0];
  Are<bool, bool, Sizes, Sizes>({v.has_rank, v.may_be_left_out, v.shape, v.usual_shape});
  Are<std::vector<tiercel_kind>, tiercel_dtype>({v.containers, v.key_type});
}

void UseSessions(Session& other, const NamedTensors& inputs, NamedTensors& outputs) {
  Session s(other.model(), SessionOptions{.plan_cache_size = 1,
                                          .cuda_stream = nullptr,
                                          .share_arena_with = &other,
                                          .state = {{"past", "present"}}});
  s.Run(inputs, outputs);
  s.Enqueue(inputs, outputs);
  s.Wait();
  s.RunAsync(inputs, outputs, Session::Done([](const NamedTensors&, const std::exception_ptr&) {}));
  Are<std::future<NamedTensors>, NamedTensors>(
      {s.RunAsync(inputs), s.RunAsync(inputs, outputs).get()});
  s.Tune(inputs, outputs);
  s.Tune(inputs, outputs, Session::Progress([](size_t, size_t) {}));
  s.Cancel();
  s.SetTimeout(0.5);
  s.SetProfiling(true);
  s.ReleaseMemory();
  Are<tiercel_session*, size_t, size_t>({s.get(), s.Prepare({{"x", {1, 3}}}), s.arena_bytes()});
  Are<std::vector<StepInfo>, std::vector<tiercel_arena_block>>({s.steps(), s.arena_blocks()});
}

void UseConverters(const NamedTensors& sample) {
  const ConvertOptions options = {.precision = "fp16",
                                  .optimize = false,
                                  .freeze_defaults = true,
                                  .custom_operators = {"a.B"},
                                  .fp32_nodes = {"a"},
                                  .disabled_rewrites = {"a"},
                                  .rewrite_limit = 1,
                                  .on_rewrite = [](const char*) {},
                                  .on_blocker = [](const tiercel_blocker&) {}};
  Convert("a", "b");
  Convert("a", "b", options);
  Are<std::shared_ptr<tiercel_bytes>>({ConvertToBytes("a", options)});

  Quantizer q("a", QuantizeOptions{.method = "int4",
                                   .float_nodes = {"a"},
                                   .precision = "fp16",
                                   .freeze_defaults = true,
                                   .block_size = 32,
                                   .threads = 1});
  q.Calibrate(sample);
  q.Finish();
  q.Finish([](size_t, size_t) {});
  q.Compare(sample);
  q.Write("b");
  Are<tiercel_quantizer*, std::vector<tiercel_quantized_step>>({q.get(), q.steps()});
  Are<std::vector<tiercel_quantized_output>>({q.outputs()});
}

}  // namespace client

int main(int argc, char** argv) {
  const tiercel::Model model = tiercel::Model::Load(argv[argc - 1]);
  const tiercel::ValueInfo x = model.inputs()[0];
  std::printf("%s: %s, rank %zu, %s by %d\n", x.name.c_str(), tiercel_dtype_name(x.type),
              x.shape.size(), x.dim_names[0].c_str(), static_cast<int>(x.shape[1]));

  const float values[] = {1, 2, 3};
  tiercel::Session session(model);
  const tiercel::NamedTensor y = session.Run({{"x", tiercel::Tensor::Wrap(values, {1, 3})}})[0];
  std::printf("%s: %g %g\n", y.name.c_str(), y.tensor.data<float>()[0], y.tensor.data<float>()[1]);
  try {
    session.Run({{"x", tiercel::Tensor::Wrap(values, {3, 1})}});
  } catch (const tiercel::Error& error) {
    std::printf("a wrong shape: code %d\n", error.code());
  }
}
