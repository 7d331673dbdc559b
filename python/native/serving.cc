#include "python/native/serving.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include <future>
#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "python/native/gil.h"
#include "tiercel/tiercel_convert.hpp"
#include "tools/serve/flags.h"
#include "tools/serve/kserve.h"
#include "tools/serve/router.h"
#include "tools/serve/served_model.h"

namespace tiercel::python {
namespace {

using serve::Options;
using serve::Route;
using serve::ServedModel;
using Headers = std::vector<std::pair<std::string, std::string>>;
// A response that Ray can pickle: its status, headers and body.
using Answer = std::tuple<int, Headers, nb::bytes>;

Answer ToAnswer(const serve::Response& response) {
  Headers headers = response.headers;
  headers.emplace_back("Content-Type", response.content_type);
  return {response.status, headers, nb::bytes(response.body.data(), response.body.size())};
}

// Workers never call Python, so a thread of Python's waits for each job.
class PendingJob {
 public:
  PendingJob(ServedModel& model, const nb::bytes& body, std::string json_length) : model_(model) {
    const auto promise = std::make_shared<std::promise<serve::Response>>();
    response_ = promise->get_future();
    job_->body.assign(body.c_str(), body.size());
    job_->json_length = std::move(json_length);
    job_->done = [promise](serve::Response response) { promise->set_value(std::move(response)); };
    model.Submit(job_);
  }

  void Cancel() { model_.Cancel(job_); }

  Answer Wait() const {
    {
      const WithoutGil released;
      response_.wait();
    }
    return ToAnswer(response_.get());
  }

 private:
  ServedModel& model_;
  std::shared_ptr<serve::Job> job_ = std::make_shared<serve::Job>();
  std::shared_future<serve::Response> response_;
};

Route FindRoute(const Options& options, const std::string& method, const std::string& target,
                const Headers& headers) {
  std::map<std::string, std::string> values(headers.begin(), headers.end());
  const auto header = [&](const char* name) -> std::string_view { return values[name]; };
  return serve::FindRoute({method, target, header}, options);
}

void BindOptions(nb::module_& module) {
  nb::class_<Options>(module, "ServeOptions")
      .def_static("parse", serve::ParseFlags, "arguments"_a)
      .def_prop_ro("models",
                   [](const Options& options) {
                     std::vector<std::pair<std::string, std::string>> models;
                     for (const auto& [name, path] : options.models)
                       models.emplace_back(name, path);
                     return models;
                   })
      .def_ro("host", &Options::host)
      .def_ro("port", &Options::port)
      .def_ro("api_key", &Options::api_key)
      .def_ro("no_api_key", &Options::no_api_key)
      .def_ro("device", &Options::device)
      .def_ro("threads", &Options::threads)
      .def_ro("replicas", &Options::replicas)
      .def_ro("gateways", &Options::gateways)
      .def_prop_ro("batch_limit", &Options::batch_limit)
      .def_ro("max_queue", &Options::max_queue)
      .def_ro("timeout", &Options::timeout)
      .def("route", FindRoute, "method"_a, "target"_a, "headers"_a)
      .def(
          "check_body_size",
          [](const Options& options, uint64_t size) {
            const auto refusal = serve::CheckBodySize(size, options);
            return refusal ? std::optional(ToAnswer(*refusal)) : std::nullopt;
          },
          "size"_a);
}

}  // namespace

void BindServing(nb::module_& module) {
  using serve::Endpoint;
  module.attr("JSON_LENGTH") = serve::kserve::kJsonLength;
  module.def(
      "error_answer",
      [](int status, const std::string& cause) {
        return ToAnswer(serve::ErrorResponse(static_cast<serve::HttpStatus>(status), cause));
      },
      "status"_a, "cause"_a);
  module.def(
      "describe_served_model",
      [](const std::string& name, const std::string& path) {
        return ToAnswer(
            serve::kserve::DescribeModel(name, LoadAny(path, {.precision = "fp32", .threads = 1})));
      },
      "name"_a, "path"_a);
  nb::enum_<Endpoint>(module, "Endpoint")
      .value("ANSWERED", Endpoint::kAnswered)
      .value("READY", Endpoint::kReady)
      .value("METRICS", Endpoint::kMetrics)
      .value("METADATA", Endpoint::kMetadata)
      .value("INFER", Endpoint::kInfer);
  nb::class_<Route>(module, "Route")
      .def_ro("endpoint", &Route::endpoint)
      .def_prop_ro("model", [](const Route& route) { return route.model; })
      .def_prop_ro("answer", [](const Route& route) { return ToAnswer(route.answer); });
  BindOptions(module);
  nb::class_<ServedModel>(module, "ServedModel")
      .def(
          "__init__",
          [](ServedModel* self, const std::string& name, const std::string& path, Options options) {
            options.replicas = 1;  // Each is a process of Ray's.
            new (self) ServedModel({name, path}, std::move(options));
          },
          "name"_a, "path"_a, "options"_a, ReleasesGil())
      .def_prop_ro("is_ready", [](const ServedModel& model) { return model.state().is_ready; });
  nb::class_<PendingJob>(module, "Job")
      .def(nb::init<ServedModel&, const nb::bytes&, std::string>(), "model"_a, "body"_a,
           "json_length"_a, nb::keep_alive<1, 2>())
      .def("cancel", &PendingJob::Cancel)
      .def("wait", &PendingJob::Wait);
}

}  // namespace tiercel::python
