#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace tiercel::serve {

struct ModelSource {
  std::string name;
  std::string path;
};

// The server's flags, which docs/serving.md explains. Times are in seconds, and sizes in bytes.
struct Options {
  std::vector<ModelSource> models;

  std::string host = "127.0.0.1";
  int port = 8000;
  std::string api_key;
  bool no_api_key = false;
  std::vector<std::string> allowed_hosts;

  std::string device = "cpu";
  std::string precision;
  int threads = 1;
  int replicas = 0;  // Zero for as many as suit the machine.
  int gateways = 1;
  int max_batch = 0;  // Zero to join only what is proved to be safe.
  double batch_wait = 0;
  size_t cache_tokens = 0;  // Zero for the Generator's default.

  size_t memory_limit = 0;  // Zero to share half of the machine's memory among the models.
  size_t max_queue = 128;
  size_t max_body = size_t{64} << 20;
  size_t max_buffered = size_t{512} << 20;
  size_t max_connections = 4096;
  double timeout = 60;
  double client_timeout = 10;

  bool log_requests = false;

  // A CPU gains little beyond a few rows, and every request of a batch waits for all of it.
  int batch_limit() const { return max_batch > 0 ? max_batch : device == "cpu" ? 8 : 32; }
};

}  // namespace tiercel::serve
