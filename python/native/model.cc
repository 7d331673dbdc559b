// Converting, loading and describing models, and calling custom operators.
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <xxhash.h>

#include "python/native/bindings.h"
#include "python/native/gil.h"
#include "tiercel/tiercel_convert.hpp"

namespace tiercel::python {
namespace {

// Returns None, or the message of its failure.
using OperatorFunction = nb::typed<nb::callable, std::optional<nb::str>(OperatorCall)>;

CustomOperator ToOperator(nb::handle name, nb::handle function) {
  return {ToString(name), [shared = Share(function)](const OperatorCall& call) {
            const WithGil gil;
            try {
              const nb::object failure = CallPython(shared.get(), call);
              if (!failure.is_none()) throw Error(TIERCEL_INVALID_ARGUMENT, ToString(failure));
            } catch (nb::python_error& error) {
              // What is no Exception, such as KeyboardInterrupt, stays set for the caller to raise.
              error.restore();
              throw Error(TIERCEL_CANCELLED, "it was interrupted");
            }
          }};
}

void InitOptions(ModelOptions* self, const std::string& device, const std::string& precision,
                 int32_t threads, bool verify_weights, size_t host_memory_limit,
                 size_t device_memory_limit, bool copy_file, bool map_file,
                 const Dict<OperatorFunction>& functions) {
  std::vector<CustomOperator> operators;
  for (const auto [name, function] : functions) operators.push_back(ToOperator(name, function));
  new (self) ModelOptions{.device = device,
                          .precision = precision,
                          .threads = threads,
                          .verify_weights = verify_weights,
                          .host_memory_limit = host_memory_limit,
                          .device_memory_limit = device_memory_limit,
                          .operators = std::move(operators),
                          .copy_file = copy_file,
                          .map_file = map_file};
}

// The .tier file that a source model became. A Model that is loaded from it shares it.
struct Converted {
  std::shared_ptr<tiercel_bytes> bytes;
};

// There is no Converted if the source was a .tier file.
using Loaded = std::pair<Model, std::optional<Converted>>;

Model LoadConverted(const Converted& converted, const ModelOptions& options) {
  return convert_detail::LoadConverted(converted.bytes, options);
}

ConvertOptions ForLoading(const ModelOptions& options, bool is_tier, bool optimize,
                          bool allow_newer_opsets, bool skip_padding) {
  if (is_tier && skip_padding) {
    throw Error(TIERCEL_INVALID_ARGUMENT,
                "the model is converted already: skip_padding needs its source");
  }
  ConvertOptions converting = convert_detail::ForLoading(options, optimize, allow_newer_opsets);
  converting.skip_padding = skip_padding;
  return converting;
}

Loaded LoadFile(const std::string& path, const ModelOptions& options, bool optimize,
                bool allow_newer_opsets, bool skip_padding) {
  const bool is_tier = convert_detail::IsTierFile(path);
  const ConvertOptions converting =
      ForLoading(options, is_tier, optimize, allow_newer_opsets, skip_padding);
  if (is_tier) return {LoadAny(path, options, optimize), std::nullopt};
  const Converted converted = {ConvertToBytes(path, converting)};
  return {LoadConverted(converted, options), converted};
}

Loaded LoadBytes(const nb::bytes& bytes, const ModelOptions& options, bool optimize,
                 bool allow_newer_opsets, bool skip_padding) {
  const std::shared_ptr<const void> data(Share(bytes), bytes.data());
  const size_t size = bytes.size();
  const WithoutGil released;
  const bool is_tier = tiercel_is_tier_data(data.get(), size) != 0;
  const ConvertOptions converting =
      ForLoading(options, is_tier, optimize, allow_newer_opsets, skip_padding);
  if (is_tier) return {LoadAnyMemory(data, size, options, optimize), std::nullopt};
  tiercel_bytes* result = nullptr;
  convert_detail::WithCOptions(converting, [&](const tiercel_convert_options* how) {
    return tiercel_convert_memory(data.get(), size, how, &result);
  });
  const Converted converted = {convert_detail::Own(result)};
  return {LoadConverted(converted, options), converted};
}

nb::bytes Read(const Converted& converted) {
  return nb::bytes(tiercel_bytes_data(converted.bytes.get()),
                   tiercel_bytes_size(converted.bytes.get()));
}

uint64_t ChecksumOfConverted(const Converted& converted) {
  return XXH3_64bits(tiercel_bytes_data(converted.bytes.get()),
                     tiercel_bytes_size(converted.bytes.get()));
}

uint64_t Checksum(const nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu>& bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

void ConvertFile(const std::string& source, const std::string& target, const std::string& precision,
                 bool optimize, bool freeze_defaults,
                 const std::vector<std::string>& custom_operators, bool allow_newer_opsets,
                 bool skip_padding) {
  Convert(source, target,
          {.precision = precision,
           .optimize = optimize,
           .freeze_defaults = freeze_defaults,
           .custom_operators = custom_operators,
           .allow_newer_opsets = allow_newer_opsets,
           .skip_padding = skip_padding});
}

}  // namespace

void BindModel(nb::module_& module) {
  nb::class_<OperatorCall>(module, "OperatorCall")
      .def_prop_ro("input_count", &OperatorCall::input_count)
      .def_prop_ro("output_count", &OperatorCall::output_count)
      .def_prop_ro("attribute_names", &OperatorCall::attribute_names)
      .def("input", &OperatorCall::input, "index"_a)
      .def("attribute", &OperatorCall::attribute, "name"_a)
      .def("make_output", &OperatorCall::MakeOutput, "index"_a, "shape"_a);

  nb::class_<ValueInfo>(module, "ValueInfo")
      .def_ro("name", &ValueInfo::name)
      .def_ro("dtype", &ValueInfo::type)
      .def_ro("has_rank", &ValueInfo::has_rank)
      .def_ro("shape", &ValueInfo::shape)
      .def_ro("dim_names", &ValueInfo::dim_names)
      .def_ro("containers", &ValueInfo::containers)
      .def_ro("key_dtype", &ValueInfo::key_type)
      .def_ro("may_be_left_out", &ValueInfo::may_be_left_out);

  nb::class_<ModelOptions>(module, "ModelOptions")
      .def("__init__", InitOptions, nb::kw_only(), "device"_a, "precision"_a, "threads"_a,
           "verify_weights"_a, "host_memory_limit"_a, "device_memory_limit"_a, "copy_file"_a,
           "map_file"_a, "operators"_a);

  nb::class_<Converted>(module, "Converted")
      .def("read", Read)
      .def("checksum", ChecksumOfConverted, ReleasesGil());
  module.def("checksum", Checksum, "bytes"_a, ReleasesGil());

  nb::class_<Model>(module, "Model")
      .def_static("load_converted", LoadConverted, "converted"_a, "options"_a, ReleasesGil())
      .def_static("load_file", LoadFile, "path"_a, "options"_a, nb::kw_only(), "optimize"_a,
                  "allow_newer_opsets"_a, "skip_padding"_a, ReleasesGil())
      .def_static("load_bytes", LoadBytes, "data"_a, "options"_a, nb::kw_only(), "optimize"_a,
                  "allow_newer_opsets"_a, "skip_padding"_a)
      .def_prop_ro("device", &Model::device)
      .def_prop_ro("precision", &Model::precision)
      .def_prop_ro("inputs", &Model::inputs)
      .def_prop_ro("outputs", &Model::outputs)
      .def_prop_ro("metadata", &Model::metadata)
      .def_prop_ro("host_bytes", &Model::host_bytes)
      .def_prop_ro("device_bytes", &Model::device_bytes)
      .def("create_tensor", &Model::CreateTensor, "dtype"_a, "shape"_a)
      .def("create_pinned_tensor", &Model::CreatePinnedTensor, "dtype"_a, "shape"_a, ReleasesGil());

  module.def("convert", ConvertFile, nb::kw_only(), "source"_a, "target"_a, "precision"_a,
             "optimize"_a, "freeze_defaults"_a, "custom_operators"_a, "allow_newer_opsets"_a,
             "skip_padding"_a, ReleasesGil());
}

}  // namespace tiercel::python
