#include <string>
#include <vector>

#include "lite-c/network_c.h"
#include "megengine_lite/errors.h"
#include "megengine_lite/handles.h"
#include "megengine_lite/network.h"

using namespace tiercel::megengine_lite;  // NOLINT(google-build-using-namespace): C functions.

namespace {

Handles<Network>& Networks() { return Handles<Network>::Get(); }

// Calls body(network) under Guarded.
template <class Body>
int With(const char* function, LiteNetwork handle, const Body& body) {
  return Guarded(function, [&] { body(*Networks().At(handle)); });
}

int Hint(const char* function, LiteNetwork network) {
  return With(function, network, [](Network& /*n*/) {});
}

ByteSpan SpanOf(const void* data, size_t size) {
  return {static_cast<const uint8_t*>(NotNull(data)), size};
}

const char* NameAt(const Ports& ports, size_t index) {
  if (index >= ports.list().size()) {
    Fail("expected an index below " + std::to_string(ports.list().size()) + ", found " +
         std::to_string(index));
  }
  return ports.names()[index].c_str();
}

void ListNames(const Ports& ports, bool configured_first, size_t* count, const char** names) {
  if (count != nullptr) *count = ports.list().size();
  for (size_t i = 0; names != nullptr && i < ports.list().size(); ++i) {
    names[i] = configured_first ? ports.list()[i].settings.name.c_str() : NameAt(ports, i);
  }
}

void DescribeModel(const ModelSource& source, const LiteConfig& config, LiteNetworkIO& io) {
  struct Description {
    LiteIO* Take(const Ports& ports) {
      settings.clear();
      for (const Ports::Port& port : ports.list()) {
        settings.push_back({port.settings.name, true, LITE_IO_VALUE, port.tensor->view.layout()});
      }
      list = ToC(settings);
      return list.data();
    }

    std::vector<IoSettings> settings;
    std::vector<LiteIO> list;
  };
  thread_local Description inputs;
  thread_local Description outputs;

  Network network;
  Settings& settings = network.ChangeSettings();
  settings.Take(config);
  settings.device = LITE_CPU;
  settings.keeps_own_config = true;
  network.Load(source);
  io = {inputs.Take(network.inputs()), outputs.Take(network.outputs()), inputs.list.size(),
        outputs.list.size()};
}

template <class Callback>
IoCallback WithData(Callback callback, void* user_data) {
  return [callback = NotNull(callback), user_data](auto... io) { callback(io..., user_data); };
}

}  // namespace

int LITE_make_default_network(LiteNetwork* network) {
  return LITE_make_network_config(network, Settings().ToC());
}

int LITE_make_network_config(LiteNetwork* network, LiteConfig config) {
  return LITE_make_network(network, config, {});
}

int LITE_make_network(LiteNetwork* network, LiteConfig config, LiteNetworkIO io) {
  return Guarded(__func__, [&] {
    NotNull(network);
    const auto made = std::make_shared<Network>();
    made->ChangeSettings().Take(config);
    made->ChangeSettings().Take(io);
    *network = Networks().Add(made);
  });
}

int LITE_destroy_network(LiteNetwork network) {
  return Guarded(__func__, [&] {
    if (const auto found = Networks().Find(network)) found->Retire();
    Networks().Remove(network);
  });
}

int LITE_set_device_id(LiteNetwork network, int device_id) {
  return With(__func__, network, [&](Network& n) { n.ChangeSettings().device_id = device_id; });
}

int LITE_set_stream_id(LiteNetwork network, int stream_id) {
  return With(__func__, network, [&](Network& n) { n.ChangeSettings().stream_id = stream_id; });
}

int LITE_set_cpu_threads_number(LiteNetwork network, size_t threads) {
  return With(__func__, network, [&](Network& n) { n.ChangeSettings().threads = threads; });
}

int LITE_set_cpu_inplace_mode(LiteNetwork network) {
  return With(__func__, network, [](Network& n) { n.ChangeSettings().is_inplace = true; });
}

int LITE_extra_configure(LiteNetwork network, LiteExtraConfig config) {
  return With(__func__, network, [&](Network& n) {
    n.ChangeSettings().keeps_own_config = config.disable_configure_by_model_info != 0;
  });
}

int LITE_set_memory_allocator(LiteNetwork network, LiteAllocate allocate, LiteFree free) {
  return With(__func__, network, [&](Network& n) {
    NotNull(allocate);
    n.ChangeSettings().free = NotNull(free);
    n.ChangeSettings().allocate = allocate;
  });
}

int LITE_share_runtime_memroy(LiteNetwork network, LiteNetwork source) {
  return With(__func__, network, [&](Network& n) { n.ShareArenaWith(Networks().At(source)); });
}

int LITE_load_model_from_path(LiteNetwork network, const char* path) {
  return With(__func__, network, [&](Network& n) { n.Load(NotNull(path)); });
}

int LITE_load_model_from_mem(LiteNetwork network, void* data, size_t size) {
  return With(__func__, network, [&](Network& n) { n.Load(SpanOf(data, size)); });
}

int LITE_shared_weight_with_network(LiteNetwork network, LiteNetwork source) {
  return With(__func__, network, [&](Network& n) { n.ShareWeightsWith(*Networks().At(source)); });
}

int LITE_get_model_io_info_by_path(const char* path, LiteConfig config, LiteNetworkIO* io) {
  return Guarded(__func__, [&] { DescribeModel(NotNull(path), config, *NotNull(io)); });
}

int LITE_get_model_io_info_by_memory(const void* data, size_t size, LiteConfig config,
                                     LiteNetworkIO* io) {
  return Guarded(__func__, [&] { DescribeModel(SpanOf(data, size), config, *NotNull(io)); });
}

int LITE_get_io_tensor(LiteNetwork network, const char* name, LiteTensorPhase phase,
                       LiteTensor* tensor) {
  return With(__func__, network, [&](Network& n) {
    NotNull(name);
    LiteTensor found = phase != LITE_OUTPUT ? n.inputs().Find(name) : nullptr;
    if (found == nullptr && phase != LITE_INPUT) found = n.outputs().Find(name);
    if (found == nullptr) {
      const char* kind = phase == LITE_INPUT    ? "input "
                         : phase == LITE_OUTPUT ? "output "
                                                : "input or output ";
      Fail(std::string("the model has no ") + kind + Quoted(name));
    }
    *NotNull(tensor) = found;
  });
}

int LITE_get_input_name(LiteNetwork network, size_t index, const char** name) {
  return With(__func__, network, [&](Network& n) { *NotNull(name) = NameAt(n.inputs(), index); });
}

int LITE_get_output_name(LiteNetwork network, size_t index, const char** name) {
  return With(__func__, network, [&](Network& n) { *NotNull(name) = NameAt(n.outputs(), index); });
}

int LITE_get_all_input_name(LiteNetwork network, size_t* count, const char** names) {
  return With(__func__, network, [&](Network& n) { ListNames(n.inputs(), false, count, names); });
}

int LITE_get_all_output_name(LiteNetwork network, size_t* count, const char** names) {
  return With(__func__, network, [&](Network& n) { ListNames(n.outputs(), true, count, names); });
}

int LITE_get_device_type(LiteNetwork network, LiteDeviceType* device) {
  return With(__func__, network, [&](Network& n) { *NotNull(device) = n.settings().device; });
}

int LITE_get_device_id(LiteNetwork network, int* device_id) {
  return With(__func__, network, [&](Network& n) { *NotNull(device_id) = n.settings().device_id; });
}

int LITE_get_stream_id(LiteNetwork network, int* stream_id) {
  return With(__func__, network, [&](Network& n) { *NotNull(stream_id) = n.settings().stream_id; });
}

int LITE_get_cpu_threads_number(LiteNetwork network, size_t* threads) {
  return With(__func__, network, [&](Network& n) { *NotNull(threads) = n.settings().threads; });
}

int LITE_is_cpu_inplace_mode(LiteNetwork network, int* is_inplace) {
  return With(__func__, network,
              [&](Network& n) { *NotNull(is_inplace) = n.settings().is_inplace ? 1 : 0; });
}

int LITE_get_model_extra_info(LiteNetwork network, const char** info, int* size) {
  return With(__func__, network, [&](Network& n) {
    *NotNull(info) = n.settings().extra_info.c_str();
    *NotNull(size) = static_cast<int>(n.settings().extra_info.size());
  });
}

int LITE_forward(LiteNetwork network) {
  return With(__func__, network, [](Network& n) { n.Forward(); });
}

int LITE_wait(LiteNetwork network) {
  return With(__func__, network, [](Network& n) { n.Wait(); });
}

int LITE_set_async_callback(LiteNetwork network, LiteAsyncCallback callback) {
  return With(__func__, network, [&](Network& n) { n.callbacks().async = NotNull(callback); });
}

int LITE_set_async_callback_with_userdata(LiteNetwork network, LiteAsyncCallbackWithData callback,
                                          void* user_data) {
  return With(__func__, network, [&](Network& n) {
    n.callbacks().async = [callback = NotNull(callback), user_data] { callback(user_data); };
  });
}

int LITE_set_start_callback(LiteNetwork network, LiteStartCallback callback) {
  return With(__func__, network, [&](Network& n) { n.callbacks().start = NotNull(callback); });
}

int LITE_set_start_callback_with_userdata(LiteNetwork network, LiteStartCallbackWithData callback,
                                          void* user_data) {
  return With(__func__, network,
              [&](Network& n) { n.callbacks().start = WithData(callback, user_data); });
}

int LITE_set_finish_callback(LiteNetwork network, LiteFinishCallback callback) {
  return With(__func__, network, [&](Network& n) { n.callbacks().finish = NotNull(callback); });
}

int LITE_set_finish_callback_with_userdata(LiteNetwork network, LiteFinishCallbackWithData callback,
                                           void* user_data) {
  return With(__func__, network,
              [&](Network& n) { n.callbacks().finish = WithData(callback, user_data); });
}

int LITE_set_network_algo_policy(LiteNetwork network, LiteAlgoSelectStrategy /*strategy*/) {
  return Hint(__func__, network);
}

int LITE_set_network_algo_fastrun_config(LiteNetwork network, unsigned /*shared_batch_size*/,
                                         int binary_equal_between_batch) {
  if (binary_equal_between_batch == 0) return Hint(__func__, network);
  return Report(__func__, "Tiercel does not promise equal bits for equal samples of a batch");
}

int LITE_set_network_algo_workspace_limit(LiteNetwork network, size_t /*bytes*/) {
  return Hint(__func__, network);
}

int LITE_enable_global_layout_transform(LiteNetwork network) { return Hint(__func__, network); }
