// Every function of the C API that takes a handle or a list, given NULL.

#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

void ExpectRefused(tiercel_error* error, const char* argument) {
  EXPECT_EQ(tiercel_error_code(error), TIERCEL_INVALID_ARGUMENT) << argument;
  EXPECT_THAT(tiercel_error_message(error), testing::HasSubstr(argument));
  tiercel_error_free(error);
}

template <class... Functions>
void ExpectZeroFrom(Functions... functions) {
  int position = 0;
  for (const bool zero : {!functions(nullptr)...}) {
    EXPECT_TRUE(zero) << "function " << position;
    ++position;
  }
}

template <class... Functions>
void ExpectNoItemFrom(Functions... functions) {
  ExpectZeroFrom([=](std::nullptr_t) { return functions(nullptr, 0); }...);
}

TEST(NullHandles, AreFreedAndReadAsNothing) {
  tiercel_error_free(nullptr);
  tiercel_model_free(nullptr);
  tiercel_session_free(nullptr);
  tiercel_tensor_free(nullptr);
  tiercel_session_cancel(nullptr);
  tiercel_session_set_profiling(nullptr, 1);
  EXPECT_STREQ(tiercel_error_message(nullptr), "ok");
  ExpectZeroFrom(tiercel_error_code, tiercel_model_device, tiercel_model_precision,
                 tiercel_model_input_count, tiercel_model_output_count,
                 tiercel_model_metadata_count, tiercel_model_host_bytes, tiercel_model_device_bytes,
                 tiercel_tensor_type, tiercel_tensor_rank, tiercel_tensor_element_count,
                 tiercel_tensor_data, tiercel_tensor_device, tiercel_tensor_kind,
                 tiercel_tensor_item_count, tiercel_call_input_count, tiercel_call_output_count,
                 tiercel_call_cuda_stream, tiercel_session_step_count, tiercel_session_arena_bytes);
  ExpectNoItemFrom(tiercel_model_input, tiercel_model_output, tiercel_model_metadata_key,
                   tiercel_model_metadata_value, tiercel_tensor_item, tiercel_call_input,
                   tiercel_call_attribute_name, tiercel_session_step);
  EXPECT_THAT(Tensor().shape(), testing::IsEmpty());
  EXPECT_THAT(Tensor().strides(), testing::IsEmpty());
  EXPECT_EQ(tiercel_call_attribute(nullptr, "x"), nullptr);
  EXPECT_EQ(tiercel_session_arena_blocks(nullptr, nullptr, 1), 0U);
  EXPECT_FALSE(tiercel_is_tier_data(nullptr, 8));
}

TEST(NullHandles, AreRefusedByName) {
  tiercel_session* session = nullptr;
  tiercel_tensor* tensor = nullptr;
  const tiercel_tensor* made = nullptr;
  float number = 0;
  const auto done = [](void*, tiercel_error*) { ADD_FAILURE(); };
  ExpectRefused(tiercel_session_create(nullptr, nullptr, &session), "model");
  ExpectRefused(tiercel_tensor_create_pinned(nullptr, TIERCEL_FLOAT32, 0, nullptr, &tensor),
                "model");
  ExpectRefused(tiercel_tensor_create_on_device(nullptr, TIERCEL_FLOAT32, 0, nullptr, &tensor),
                "model");
  ExpectRefused(tiercel_tensor_write(nullptr, &number, sizeof(number)), "tensor");
  ExpectRefused(tiercel_tensor_read(nullptr, &number, sizeof(number)), "tensor");
  ExpectRefused(tiercel_call_make_output(nullptr, 0, 0, nullptr, &made), "call");
  for (tiercel_error* error :
       {tiercel_session_run(nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0),
        tiercel_session_enqueue(nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0),
        tiercel_session_run_async(nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0, done, nullptr),
        tiercel_session_tune(nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0, nullptr, nullptr),
        tiercel_session_prepare(nullptr, nullptr, nullptr, nullptr, 0, nullptr),
        tiercel_session_wait(nullptr), tiercel_session_set_timeout(nullptr, 1),
        tiercel_session_release_memory(nullptr)}) {
    ExpectRefused(error, "session");
  }
  EXPECT_TRUE(session == nullptr && tensor == nullptr && made == nullptr);
}

TEST(NullHandles, InListsAndResultsAreRefused) {
  TestGraph g;
  g.Outputs({g.Apply(Opcode::kNeg, {g.Input("x", {1})})});
  const std::string bytes = g.Bytes();
  Session session(LoadBytes(bytes));
  const Tensor x = Counting({1});
  const tiercel_tensor* inputs[] = {x.get(), nullptr};
  const char* no_name = nullptr;
  tiercel_model* model = nullptr;
  tiercel_tensor* y = nullptr;
  ExpectRefused(tiercel_model_load(nullptr, nullptr, &model), "path");
  ExpectRefused(tiercel_model_load("model.tier", nullptr, nullptr), "out");
  ExpectRefused(tiercel_model_load_memory(nullptr, 8, nullptr, nullptr, nullptr, &model), "data");
  ExpectRefused(tiercel_session_create(session.model().get(), nullptr, nullptr), "out");
  ExpectRefused(tiercel_tensor_create(TIERCEL_FLOAT32, 1, nullptr, &y), "shape");
  ExpectRefused(tiercel_tensor_wrap(nullptr, TIERCEL_FLOAT32, 0, nullptr, nullptr, nullptr, &y),
                "data");
  ExpectRefused(tiercel_tensor_create_container(TIERCEL_SEQUENCE, inputs, 2, &y), "item");
  ExpectRefused(tiercel_tensor_read(x.get(), nullptr, sizeof(float)), "target");
  ExpectRefused(tiercel_session_run(session.get(), nullptr, nullptr, 1, nullptr, &y, 1), "inputs");
  ExpectRefused(tiercel_session_run(session.get(), nullptr, inputs, 1, nullptr, nullptr, 1),
                "outputs");
  ExpectRefused(tiercel_session_run(session.get(), nullptr, inputs + 1, 1, nullptr, &y, 1), "'x'");
  ExpectRefused(tiercel_session_run(session.get(), &no_name, inputs, 1, nullptr, &y, 1), "name");
  ExpectRefused(tiercel_session_prepare(session.get(), nullptr, nullptr, nullptr, 1, nullptr),
                "ranks");
  for (const char* const* names : {static_cast<const char**>(nullptr), &no_name}) {
    tiercel_model_options options = {};
    options.struct_size = sizeof(options);
    options.disabled_kernels = names;
    options.disabled_kernel_count = 1;
    ExpectRefused(
        tiercel_model_load_memory(bytes.data(), bytes.size(), nullptr, nullptr, &options, &model),
        "disabled_kernels");
  }
  EXPECT_TRUE(model == nullptr && y == nullptr);
  EXPECT_EQ(Read<float>(session.Run({{"x", Make<float>({1}, {2})}})[0]), Floats({-2}));
}

}  // namespace
}  // namespace tiercel::test
