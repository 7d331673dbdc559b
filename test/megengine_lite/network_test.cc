#include <atomic>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <numeric>
#include <thread>

#include "test/megengine_lite/helpers.h"
#include "tiercel/tiercel_convert.hpp"

// The files come from test/mge/oracle/lite_packages.py, and MegEngine reads them too. Each holds
// y = 2 x + 1 and twice = concat(x, x), traced with an x of [2, 3].

namespace tiercel::megengine_lite {
namespace {

std::string PathOf(const std::string& name) { return "test/fuzz/corpus/lite_package/seed_" + name; }

std::string Contents(const std::string& name) {
  std::ifstream stream(PathOf(name), std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

class Net {
 public:
  explicit Net(const LiteConfig& config = *default_config()) {
    EXPECT_LITE(LITE_make_network(&handle_, config, *default_network_io()));
  }
  explicit Net(const std::string& name) : Net() {
    EXPECT_LITE(LITE_load_model_from_path(handle_, PathOf(name).c_str()));
  }
  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;
  ~Net() { EXPECT_LITE(LITE_destroy_network(handle_)); }

  LiteNetwork operator*() const { return handle_; }
  int Load(std::string file) { return LITE_load_model_from_mem(handle_, file.data(), file.size()); }

  LiteTensor operator[](const char* name) const {
    LiteTensor tensor = nullptr;
    EXPECT_LITE(LITE_get_io_tensor(handle_, name, LITE_IO, &tensor));
    return tensor;
  }

  void ExpectToRun(float first = 0) const {
    Write((*this)["x"], {1, 3}, {first, 1, 2});
    EXPECT_LITE(LITE_forward(handle_));
    EXPECT_LITE(LITE_wait(handle_));
    EXPECT_EQ(Read((*this)["y"]), (Floats{2 * first + 1, 3, 5}));
    EXPECT_EQ(Shape((*this)["twice"]), (Sizes{2, 3}));
  }

 private:
  LiteNetwork handle_ = nullptr;
};

TEST(Network, HasTheTracedLayoutsBeforeItRuns) {
  const Net net("bare");
  EXPECT_EQ(Shape(net["x"]), (Sizes{2, 3}));
  EXPECT_EQ(Shape(net["twice"]), (Sizes{4, 3}));
  net.ExpectToRun();
  LiteNetworkIO io;
  EXPECT_LITE(LITE_get_model_io_info_by_path(PathOf("plain").c_str(), *default_config(), &io));
  ASSERT_EQ(io.output_size, 2);
  EXPECT_STREQ(io.outputs[1].name, "twice");
  EXPECT_EQ(io.outputs[1].config_layout.shapes[0], 4);
}

TEST(Network, NeedsNoBytesAfterLoadingATierFile) {
  Net net;
  const auto bytes = ConvertToBytes(PathOf("bare"));
  std::string file(static_cast<const char*>(tiercel_bytes_data(bytes.get())),
                   tiercel_bytes_size(bytes.get()));
  EXPECT_LITE(LITE_load_model_from_mem(*net, file.data(), file.size()));
  std::ranges::fill(file, 0);
  net.ExpectToRun();
}

TEST(Network, AFailedRunLeavesNothingStale) {
  const Net net("bare");
  net.ExpectToRun();
  EXPECT_LITE(LITE_set_tensor_layout(net["x"], Layout({6}, LITE_INT)));
  EXPECT_LITE_FAILS(LITE_forward(*net), "'x'");
  void* data = nullptr;
  EXPECT_LITE_FAILS(LITE_get_tensor_memory(net["y"], &data), "its run failed");
  EXPECT_LITE(LITE_set_tensor_layout(net["x"], default_layout));
  net.ExpectToRun(4);
}

TEST(Network, ItsTensorsLiveExactlyAsLongAsItDoes) {
  LiteTensor x = nullptr;
  {
    const Net net("bare");
    x = net["x"];
    EXPECT_LITE(LITE_destroy_tensor(x));
    net.ExpectToRun();
  }
  EXPECT_LITE_FAILS(LITE_tensor_fill_zero(x), "destroyed");
  EXPECT_LITE(LITE_destroy_tensor(x));
}

TEST(Network, WhatCannotBeHonouredFails) {
  Net net;
  EXPECT_LITE_FAILS(LITE_forward(*net), "after the model is loaded");
  EXPECT_LITE_FAILS(LITE_load_model_from_path(*net, "absent\xff.mge"), "absent\\xff.mge");
  EXPECT_LITE_FAILS(LITE_use_tensorrt(*net), "TensorRT");
  EXPECT_LITE_FAILS(LITE_set_network_algo_fastrun_config(*net, 0, 1), "equal bits");
  EXPECT_LITE(net.Load(Contents("bare")));
  EXPECT_LITE_FAILS(LITE_set_cpu_threads_number(*net, 2), "before the model is loaded");
  LiteConfig config = *default_config();
  config.device_type = LITE_ATLAS;
  EXPECT_LITE_FAILS(Net(config).Load(Contents("bare")), "LITE_CPU or LITE_CUDA");
}

TEST(Package, ItsSettingsApplyUnderEachCipher) {
  for (const char* name : {"plain", "AES_default", "RC4_default", "SIMPLE_FAST_RC4_default"}) {
    SCOPED_TRACE(name);
    const Net net(name);
    size_t threads = 0;
    const char* text = nullptr;
    int size = 0;
    EXPECT_LITE(LITE_get_cpu_threads_number(*net, &threads));
    EXPECT_EQ(threads, 2);
    EXPECT_LITE(LITE_get_model_extra_info(*net, &text, &size));
    EXPECT_EQ(std::string(text, size), R"({"labels":["a","b"]})");
    EXPECT_LITE(LITE_get_output_name(*net, 0, &text));
    EXPECT_STREQ(text, "y");
    const char* names[2] = {};
    EXPECT_LITE(LITE_get_all_output_name(*net, nullptr, names));
    EXPECT_STREQ(names[0], "twice");
    EXPECT_EQ(Shape(net["x"]), (Sizes{4, 3}));
    net.ExpectToRun();
  }
}

TEST(Package, TheCallerMayKeepItsOwnDevice) {
  const std::string file = Replaced(Contents("plain"), "\"CPU\"", "\"NPU\"");
  Net net;
  EXPECT_LITE_FAILS(net.Load(file), "LITE_CPU or LITE_CUDA");
  EXPECT_LITE(LITE_extra_configure(*net, {1}));
  EXPECT_LITE(net.Load(file));
  EXPECT_EQ(Shape(net["x"]), (Sizes{2, 3}));
}

TEST(Package, MayLieAtAnyAddress) {
  std::string file = " " + Contents("plain");
  const Net net;
  EXPECT_LITE(LITE_load_model_from_mem(*net, &file[1], file.size() - 1));
  net.ExpectToRun();
}

TEST(Package, DamageIsNamedAndLeavesTheNetworkUsable) {
  const std::string file = Contents("plain");
  Net net;
  EXPECT_LITE_FAILS(net.Load(file.substr(0, file.size() / 2)), "cut short");
  EXPECT_LITE_FAILS(net.Load(Replaced(file, "\"model\"", "\"other\"")), "found 'other'");
  EXPECT_LITE_FAILS(net.Load(Replaced(file, "\"dim0\": 4", "\"dim0\":-4")), "'dim0', found -4");
  EXPECT_LITE_FAILS(net.Load(Replaced(file, "\"CPU\"", "\"TPU\"")), "found 'TPU'");
  EXPECT_LITE_FAILS(net.Load(Replaced(file, "true", "tru!")), "the package's settings");
  EXPECT_LITE(net.Load(Contents("bare")));
  EXPECT_EQ(Shape(net["x"]), (Sizes{2, 3}));
}

TEST(Package, TheCallersParserReadsItsSettings) {
  const std::string file = Replaced(Contents("plain"), "LITE_default", "TEST_default");
  Net net;
  EXPECT_LITE_FAILS(net.Load(file), "no parser is named 'TEST_default'");
  EXPECT_LITE(LITE_register_parse_info_func(
      "TEST_default", [](const void*, size_t, const char* model, LiteConfig*, LiteNetworkIO* io,
                         int*, size_t*, int*, int*) {
        static LiteIO input = {"x", 1, LITE_IO_VALUE, Layout({7, 3})};
        EXPECT_STREQ(model, "model");
        *io = {&input, nullptr, 1, 0};
        return 0;
      }));
  EXPECT_LITE(net.Load(file));
  EXPECT_EQ(Shape(net["x"]), (Sizes{7, 3}));
}

TEST(Cipher, AWrongKeyIsAClearError) {
  std::string aes(32, 0);
  std::iota(aes.begin(), aes.end(), 0);
  const std::string rc4 = "liejgfkh|\x7f~yx}{z";
  for (const auto& [name, right] : {std::pair("AES_default", aes), std::pair("RC4_default", rc4),
                                    std::pair("SIMPLE_FAST_RC4_default", rc4)}) {
    const auto set_key = [&](const std::string& key) {
      EXPECT_LITE(LITE_update_decryption_or_key(
          name, nullptr, reinterpret_cast<const uint8_t*>(key.data()), key.size()));
    };
    Net net;
    for (const size_t changed : {size_t{0}, right.size() - 1}) {
      std::string wrong = right;
      ++wrong[changed];
      set_key(wrong);
      EXPECT_LITE_FAILS(net.Load(Contents(name)), "is wrong");
      EXPECT_THAT(LITE_get_last_error(), testing::HasSubstr(name));
    }
    set_key("short");
    EXPECT_LITE_FAILS(net.Load(Contents(name)), "bytes, found 5");
    set_key(right);
    EXPECT_LITE(net.Load(Contents(name)));
    net.ExpectToRun();
  }
}

TEST(Cipher, NoiseInPlaceOfTheModelBlamesTheKey) {
  LiteConfig config = *default_config();
  config.bare_model_cryption_name = "AES_default";
  const std::string iv_and_block(32, 'x');
  EXPECT_LITE_FAILS(Net(config).Load(iv_and_block + std::string(7, 0) + '\x10'),
                    "the key of 'AES_default' is wrong");
  EXPECT_LITE_FAILS(Net(config).Load(iv_and_block + std::string(7, 0) + '\x11'), "cut short");
}

size_t Xor(const void* input, size_t size, const uint8_t* key, size_t /*key_size*/,
           const void* output) {
  auto* bytes = static_cast<uint8_t*>(const_cast<void*>(output));
  for (size_t i = 0; bytes != nullptr && i < size; ++i) {
    bytes[i] = static_cast<const uint8_t*>(input)[i] ^ *key;
  }
  return size;
}

TEST(Cipher, TheCallersOwnOpensABareModel) {
  const uint8_t key = 77;
  std::string file = Contents("bare");
  Xor(file.data(), file.size(), &key, 1, file.data());
  LiteConfig config = *default_config();
  config.bare_model_cryption_name = "xor";
  Net net(config);
  EXPECT_LITE_FAILS(net.Load(file), "no cipher is named 'xor'");
  EXPECT_LITE(LITE_register_decryption_and_key("xor", Xor, &key, 1));
  EXPECT_LITE_FAILS(LITE_register_decryption_and_key("xor", Xor, &key, 1), "exists");
  EXPECT_LITE(net.Load(file));
  net.ExpectToRun();
}

TEST(Sharing, WeightsServeSeveralThreadsAndOutliveTheFirstNetwork) {
  const Net nets[3] = {Net(), Net(), Net()};
  {
    const Net first("plain");
    for (const Net& net : nets) EXPECT_LITE(LITE_shared_weight_with_network(*net, *first));
  }
  std::vector<std::jthread> threads;
  for (const Net& net : nets) {
    threads.emplace_back([&net, base = 100 * static_cast<int>(threads.size())] {
      for (int i = 0; i < 50; ++i) net.ExpectToRun(static_cast<float>(base + i));
    });
  }
}

TEST(Sharing, TheAllocatorOfASharedArenaGetsEverythingBack) {
  static std::atomic<int> blocks = 0;
  {
    Net second;
    {
      Net first;
      EXPECT_LITE(LITE_set_memory_allocator(
          *first,
          [](LiteDeviceType, int, size_t bytes, size_t alignment) {
            ++blocks;
            return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
          },
          [](LiteDeviceType, int, void* block) {
            --blocks;
            std::free(block);
          }));
      EXPECT_LITE(first.Load(Contents("bare")));
      first.ExpectToRun();
      EXPECT_GT(blocks, 0);
      EXPECT_LITE(LITE_share_runtime_memroy(*second, *first));
    }
    EXPECT_LITE(second.Load(Contents("bare")));
    second.ExpectToRun();
  }
  EXPECT_EQ(blocks, 0);
}

TEST(CallersMemory, IsReadAndWrittenEvenWhereAnOutputIsAnInput) {
  const Net net("bare");
  Floats values = {0, 1, 2};
  EXPECT_LITE(LITE_reset_tensor(net["x"], Layout({1, 3}), values.data()));
  EXPECT_LITE(LITE_tensor_share_memory_with(net["y"], net["x"]));
  for (int i = 0; i < 2; ++i) EXPECT_LITE(LITE_forward(*net));
  EXPECT_EQ(values, (Floats{3, 7, 11}));
  EXPECT_EQ(Read(net["twice"]), (Floats{1, 3, 5, 1, 3, 5}));
}

TEST(CallersMemory, IsNeverOverrun) {
  for (const int is_forced : {0, 1}) {
    LiteConfig config = *default_config();
    config.options.force_output_use_user_specified_memory = is_forced;
    Net net(config);
    EXPECT_LITE(net.Load(Contents("bare")));
    Floats values(6, -1);
    EXPECT_LITE(LITE_reset_tensor(net["y"], Layout({1, 3}), values.data()));
    if (is_forced != 0) {
      EXPECT_LITE_FAILS(LITE_forward(*net), "does not fit");
    } else {
      EXPECT_LITE(LITE_forward(*net));
      EXPECT_EQ(Read(net["y"]), Floats(6, 1));
    }
    EXPECT_EQ(values, Floats(6, -1));
  }
}

TEST(Async, TheCallbackSeesTheResultsAndMayStartTheNextRun) {
  struct Chain {
    Net net{std::string("bare")};
    std::thread::id caller = std::this_thread::get_id();
    Floats seen;
  } chain;
  const auto callback = [](void* data) {
    auto& [net, caller, seen] = *static_cast<Chain*>(data);
    EXPECT_NE(std::this_thread::get_id(), caller);
    EXPECT_LITE(LITE_wait(*net));
    EXPECT_LITE_FAILS(LITE_destroy_network(*net), "its own network");
    seen.push_back(Read(net["y"])[0]);
    EXPECT_LITE(LITE_tensor_copy(net["x"], net["y"]));
    if (seen.size() < 4) {
      EXPECT_LITE(LITE_forward(*net));
    }
    return 0;
  };
  EXPECT_LITE(LITE_set_async_callback_with_userdata(*chain.net, callback, &chain));
  EXPECT_LITE(LITE_forward(*chain.net));
  EXPECT_LITE(LITE_wait(*chain.net));
  EXPECT_EQ(chain.seen, (Floats{1, 3, 7, 15}));
}

TEST(Async, FailuresReachForwardOrWaitAndDestroyingWaits) {
  static std::atomic<int> calls = 0;
  {
    const Net net("bare");
    EXPECT_LITE(LITE_set_async_callback(*net, [] { return ++calls; }));
    EXPECT_LITE(LITE_set_tensor_layout(net["x"], Layout({6})));
    EXPECT_LITE_FAILS(LITE_forward(*net), "'x'");
    EXPECT_LITE(LITE_set_tensor_layout(net["x"], Layout({2, 3}, LITE_INT)));
    EXPECT_LITE(LITE_forward(*net));
    EXPECT_LITE_FAILS(LITE_wait(*net), "int32");
    EXPECT_EQ(Shape(net["y"]), Sizes());
    EXPECT_LITE(LITE_set_tensor_layout(net["x"], default_layout));
    net.ExpectToRun();
    EXPECT_LITE(LITE_forward(*net));
  }
  EXPECT_EQ(calls, 3);
}

TEST(Callbacks, AreShownTheInputsAndThenTheOutputs) {
  const Net net("bare");
  const auto note = [](const LiteIO* io, const LiteTensor* tensors, size_t count, void* text) {
    for (size_t i = 0; i < count; ++i) {
      *static_cast<std::string*>(text) +=
          io[i].name + std::to_string(static_cast<int>(Read(tensors[i])[0]));
    }
    return 0;
  };
  std::string text;
  EXPECT_LITE(LITE_set_start_callback_with_userdata(*net, note, &text));
  EXPECT_LITE(LITE_set_finish_callback_with_userdata(*net, note, &text));
  net.ExpectToRun(3);
  EXPECT_EQ(text, "x3twice3y7");
}

}  // namespace
}  // namespace tiercel::megengine_lite
