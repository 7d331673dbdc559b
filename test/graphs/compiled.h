#pragma once

#include <exception>
#include <memory>
#include <string>

#include "graph/testing/interpreter.h"

namespace tiercel {
inline namespace v1 {
class Session;
}
}  // namespace tiercel

namespace tiercel::graph {

// A scheduled graph, written as a .tier file and loaded by the runtime.
class Compiled {
 public:
  static Result<Compiled> Load(const Graph& graph, const std::string& device);
  Result<Tensors> Run(const Tensors& inputs) const;

 private:
  // Here, because the C++ API has an Error of its own.
  static Status Failure(const std::exception& error) {
    return Error(StatusCode::kInternal, "%s", error.what());
  }

  std::shared_ptr<Session> session_;
};

}  // namespace tiercel::graph
