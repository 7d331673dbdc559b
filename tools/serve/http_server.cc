// Sockets and HTTP/1.1. No thread ever waits for one client, so a stalled one costs only its
// buffer. Asio and Beast are slow to compile, so no other file includes them.
#include "tools/serve/http_server.h"

#include <algorithm>
#include <array>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <deque>
#include <format>
#include <list>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "tools/serve/kserve.h"
#include "tools/serve/log.h"
#include "tools/serve/openai_answers.h"
#include "tools/serve/service.h"
#include "tools/serve/system.h"

namespace tiercel::serve {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<tcp, Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

constexpr size_t kMaxHeaderBytes = size_t{16} << 10;
constexpr size_t kSmallRead = size_t{4} << 10;
constexpr size_t kLargeRead = size_t{64} << 10;
constexpr size_t kSpareFiles = 64;
// Longer than the minute for which load balancers usually keep a connection.
constexpr double kKeepAliveSeconds = 75;
// How long a request waits for a place in a full queue. A small model works off a burst sooner than
// that, and for little more than it would cost to refuse it.
constexpr double kPatienceSeconds = 0.002;

Clock::time_point After(double seconds, Clock::time_point start = Clock::now()) {
  return start +
         std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

// Unlike http::string_body, it takes memory as bytes arrive, and not as the client announces them.
struct GrowingBody {
  using value_type = std::string;

  class reader {  // NOLINT(readability-identifier-naming): Beast's name.
   public:
    reader(auto& /*header*/, std::string& body) : body_(body) {}
    static void init(const boost::optional<uint64_t>& /*length*/, error_code& error) { error = {}; }
    static void finish(error_code& error) { error = {}; }
    size_t put(asio::const_buffer bytes, error_code& error) {
      error = {};
      body_.append(static_cast<const char*>(bytes.data()), bytes.size());
      return bytes.size();
    }

   private:
    std::string& body_;
  };
};

// A stream has no length. It comes in chunks, or else ends with its connection.
std::string HeadOf(const Response& response, bool keep_alive, bool has_length = true) {
  http::fields fields;
  fields.set(http::field::content_type, response.content_type);
  if (has_length) fields.set(http::field::content_length, std::to_string(response.body.size()));
  fields.set(http::field::connection, keep_alive ? "keep-alive" : "close");
  for (const auto& [name, value] : response.headers) fields.set(name, value);
  return beast::buffers_to_string(http::fields::writer(fields, 11, response.status).get());
}

class Connection;

// One thread's share of the connections. Only that thread touches them.
struct Gateway {
  std::list<Connection*> connections;  // The one whose request began first is first.
  using Line = std::list<std::shared_ptr<Connection>>;
  std::map<size_t, Line> lines;  // For each model of tensors, those that wait for a place.
  bool is_stopping = false;
  asio::io_context context{1};
  asio::executor_work_guard<Executor> work{context.get_executor()};

  void Run();
};

// Lives for as long as it is in a line, or an operation on its socket or its job is pending.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, Gateway& gateway, Service& service)
      : gateway_(gateway),
        service_(service),
        options_(service.options()),
        socket_(std::move(socket)),
        timer_(gateway.context),
        place_(gateway.connections.insert(gateway.connections.end(), this)) {
    ++service_.connection_count();
  }

  ~Connection() {
    Close();
    service_.Reserve(reserved_, 0);
  }

  void Start() {
    socket_.set_option(tcp::no_delay(true));
    socket_.non_blocking(true);
    AwaitRequest(options_.client_timeout);
  }

  bool is_working() const {
    return phase_ == Phase::kLine || phase_ == Phase::kWork || phase_ == Phase::kStream;
  }
  bool has_request() const { return is_working() || phase_ == Phase::kWrite; }

  void CloseIfIdle() {
    error_code error;
    if (phase_ == Phase::kIdle && socket_.available(error) == 0) Close();
  }

  void Close() {
    if (!socket_.is_open()) return;
    error_code ignored;
    std::ignore = socket_.close(ignored);
    gateway_.connections.erase(place_);
    --service_.connection_count();
    if (phase_ == Phase::kLine) line().erase(place_in_line_);
    if (phase_ == Phase::kBody || is_working()) EndRequest(kClientClosed);
    phase_ = Phase::kClosed;
  }

 private:
  enum class Phase : uint8_t {
    kIdle,
    kHead,
    kBody,
    kLine,
    kWork,
    kStream,
    kWrite,
    kDrain,
    kClosed
  };

  // Wraps a handler, which is skipped if the connection has since left its present phase.
  template <typename Handler>
  auto InPhase(Handler handler) {
    return [self = shared_from_this(), serial = serial_, handler](auto... results) {
      if (self->serial_ == serial && self->socket_.is_open()) handler(results...);
    };
  }

  void Enter(Phase phase, Clock::time_point deadline) {
    phase_ = phase;
    ++serial_;
    SetDeadline(deadline);
  }

  // Most deadlines are replaced before they pass, so the timer is only ever brought forward.
  void SetDeadline(Clock::time_point deadline) {
    deadline_ = deadline;
    if (is_timing_ && timer_.expiry() <= deadline) return;
    is_timing_ = true;
    timer_.expires_at(deadline);
    timer_.async_wait([weak = weak_from_this()](error_code error) {
      if (const auto self = weak.lock(); self && !error) self->OnTimer();
    });
  }

  Clock::time_point RequestDeadline() const { return After(options_.timeout, start_); }
  // For a body in either direction, which must keep moving and must end.
  Clock::time_point TransferDeadline() const {
    if (phase_ == Phase::kStream) return After(options_.client_timeout);
    return std::min(After(options_.client_timeout), RequestDeadline());
  }

  static Response TimedOut() {
    return ErrorResponse(kGatewayTimeout, "no answer in time (--timeout)");
  }

  void OnTimer() {
    is_timing_ = false;
    if (Clock::now() < deadline_) return SetDeadline(deadline_);
    if (phase_ == Phase::kLine) return LeaveLine();
    if (phase_ == Phase::kStream && body_.empty())
      return EndStream(openai::CompletionWriter::Abort(TimedOut()));
    if (phase_ != Phase::kBody && phase_ != Phase::kWork) return Close();
    socket_.cancel();  // A pending read must not outlast its buffer.
    Respond(deadline_ == RequestDeadline()
                ? TimedOut()
                : ErrorResponse(kRequestTimeout, "the body stopped arriving (--client-timeout)"));
  }

  void AwaitRequest(double seconds) {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(UINT64_MAX);
    route_ = {};
    if (buffer_.capacity() > kMaxHeaderBytes) buffer_.shrink_to_fit();
    Enter(Phase::kIdle, After(seconds));
    if (buffer_.size() > 0) return asio::post(gateway_.context, InPhase([this] { Parse(); }));
    if (gateway_.is_stopping) CloseIfIdle();
    Read();
  }

  void Read() {
    const bool is_large = phase_ == Phase::kDrain || parser_->get().body().size() > kSmallRead;
    socket_.async_read_some(buffer_.prepare(is_large ? kLargeRead : kSmallRead),
                            InPhase([this](error_code error, size_t count) {
                              if (error) return Close();
                              if (phase_ == Phase::kDrain) return Read();
                              buffer_.commit(count);
                              Parse();
                            }));
  }

  void Parse() {
    if (phase_ == Phase::kIdle) {
      start_ = Clock::now();
      gateway_.connections.splice(gateway_.connections.end(), gateway_.connections, place_);
      Enter(Phase::kHead, After(options_.client_timeout, start_));
    }
    while (buffer_.size() > 0 && !parser_->is_done()) {
      error_code error;
      buffer_.consume(parser_->put(buffer_.data(), error));
      // Beast would wait for ever for the end of a chunk's first line.
      if (error == http::error::need_more && buffer_.size() <= kMaxHeaderBytes) break;
      if (error == http::error::need_more || error == http::error::header_limit)
        return Respond(ErrorResponse(kHeadersTooLarge, "expected at most 16 KiB of headers"));
      if (error) return Respond(ErrorResponse(kBadRequest, "malformed HTTP: " + error.message()));
      if (phase_ == Phase::kHead && parser_->is_header_done() && !Admit()) return;
    }
    if (phase_ == Phase::kHead) return Read();

    const size_t size = parser_->get().body().size();
    if (auto refusal = CheckBodySize(size, options_)) return Respond(*std::move(refusal));
    if (!service_.Reserve(reserved_, size)) return Respond(NoRoom());
    if (parser_->is_done()) return Dispatch();
    SetDeadline(TransferDeadline());
    Read();
  }

  static Response NoRoom() {
    return ErrorResponse(kUnavailable, "too many large bodies are in memory (--max-buffered)");
  }

  // Looks at the head. False if the request was answered without its body.
  bool Admit() {
    const auto& request = parser_->get();
    start_ = Clock::now();
    Enter(Phase::kBody, TransferDeadline());
    route_ = FindRoute({request.method_string(), request.target(),
                        [&](const char* name) -> std::string_view { return request[name]; }},
                       options_);
    const bool expects = beast::iequals(request[http::field::expect], "100-continue");
    const uint64_t size = parser_->content_length().value_or(0);
    std::optional<Response> answer = CheckBodySize(size, options_);
    // Reading a small body that is not needed keeps the connection usable.
    if (!route_.takes_job() &&
        (answer || expects || parser_->chunked() || size > Service::kSmallBody))
      answer = service_.Answer(route_);
    if (answer) {
      Respond(*std::move(answer));
      return false;
    }
    if (expects) {
      // Only a client that leaves earlier answers unread has no room for these few bytes.
      constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
      error_code error;
      if (socket_.write_some(asio::buffer(kContinue), error) != kContinue.size()) Close();
    }
    return socket_.is_open();
  }

  void Dispatch() {
    if (!route_.takes_job()) return Respond(service_.Answer(route_));
    if (!route_.model || (line().empty() && !service_.model(route_).is_full())) return Submit();
    Enter(Phase::kLine, After(kPatienceSeconds));
    place_in_line_ = line().insert(line().end(), shared_from_this());
    AdvanceLine();
  }

  Gateway::Line& line() { return gateway_.lines[*route_.model]; }

  void AdvanceLine() {
    while (!line().empty() && !service_.model(route_).is_full()) line().front()->LeaveLine();
  }

  void LeaveLine() {
    const std::shared_ptr<Connection> self = std::move(*place_in_line_);
    line().erase(place_in_line_);
    Submit();
  }

  void Submit() {
    Enter(Phase::kWork, RequestDeadline());
    job_ = std::make_shared<Job>();
    job_->body = std::move(parser_->get().body());
    job_->json_length = parser_->get()[kserve::kJsonLength];
    // The worker hands its reference back, so that only the gateway's thread destroys a connection.
    job_->done = [self = shared_from_this(), serial = serial_,
                  work = asio::make_work_guard(gateway_.context)](Response response) mutable {
      asio::post(work.get_executor(),
                 [self = std::move(self), serial, response = std::move(response)]() mutable {
                   if (self->serial_ == serial && self->is_working())
                     self->OnDone(std::move(response));
                 });
    };
    if (route_.is_openai) {
      // `done` keeps the connection alive for longer.
      job_->send = [weak = weak_from_this(), serial = serial_,
                    executor = gateway_.context.get_executor()](std::string events) {
        asio::post(executor, [weak, serial, events = std::move(events)] {
          if (const auto self = weak.lock(); self && self->serial_ == serial && self->is_working())
            self->Stream(events);
        });
      };
    }
    service_.Submit(route_, job_);
    WatchForHangUp();
  }

  // Also takes in the start of a pipelined request.
  void WatchForHangUp() {
    if (is_watching_ || buffer_.size() > kMaxHeaderBytes) return;
    is_watching_ = true;
    // This outlasts the job, until the client next sends or closes, so no answer has to cancel it.
    socket_.async_wait(Socket::wait_read, [self = shared_from_this()](error_code error) {
      self->is_watching_ = false;
      if (!self->is_working()) return;
      if (!error)
        self->buffer_.commit(self->socket_.read_some(self->buffer_.prepare(kSmallRead), error));
      error&& error != asio::error::would_block ? self->Close() : self->WatchForHangUp();
    });
  }

  // While a stream lasts, --timeout limits only the wait for its next events.
  void Stream(const std::string& events, bool is_last = false) {
    const bool is_chunked = parser_->get().version() >= 11;
    if (phase_ == Phase::kWork) {
      phase_ = Phase::kStream;
      keep_alive_ = is_chunked && parser_->keep_alive() && !gateway_.is_stopping;
      Response head = {kOk, "", "text/event-stream", {{"Cache-Control", "no-cache"}}};
      if (is_chunked) head.headers.emplace_back("Transfer-Encoding", "chunked");
      backlog_ = HeadOf(head, keep_alive_, false);
    }
    backlog_ += is_chunked ? std::format("{:x}\r\n{}\r\n", events.size(), events) : events;
    if (is_chunked && is_last) backlog_ += "0\r\n\r\n";
    if (!service_.Reserve(reserved_, body_.size() + backlog_.size())) return Close();
    if (body_.empty()) WriteBacklog();
  }

  void EndStream(const Response& last) {
    EndRequest(last.status);
    phase_ = Phase::kWrite;
    start_ = Clock::now();
    Stream(last.body, true);
  }

  void WriteBacklog() {
    body_ = std::exchange(backlog_, {});
    unsent_ = {asio::const_buffer(), asio::buffer(body_)};
    SetDeadline(TransferDeadline());
    Write();
  }

  void NoteModel() {
    if (const std::string* name = job_->model) route_.text_model = *name;
  }

  void OnDone(Response response) {
    NoteModel();
    job_.reset();
    if (route_.model) AdvanceLine();
    if (phase_ == Phase::kStream) return EndStream(response);
    Respond(service_.Reserve(reserved_, response.body.size()) ? std::move(response) : NoRoom());
  }

  void EndRequest(int status) {
    if (job_) {
      NoteModel();
      service_.Cancel(route_, std::exchange(job_, {}));
    }
    service_.Record(route_, status, std::chrono::duration<double>(Clock::now() - start_).count());
  }

  void Respond(Response response) {
    EndRequest(response.status);
    if (route_.is_openai && response.status != kOk) response = AsOpenAiError(std::move(response));
    keep_alive_ = parser_->is_done() && parser_->keep_alive() && !gateway_.is_stopping;
    head_ = HeadOf(response, keep_alive_);
    if (parser_->get().method() != http::verb::head) body_ = std::move(response.body);
    std::string().swap(parser_->get().body());
    service_.Reserve(reserved_, std::min(reserved_, body_.size()));
    unsent_ = {asio::buffer(head_), asio::buffer(body_)};
    start_ = Clock::now();
    Enter(Phase::kWrite, TransferDeadline());
    Write();
  }

  void Write() {
    socket_.async_write_some(unsent_, InPhase([this](error_code error, size_t count) {
                               error ? Close() : OnWritten(count);
                             }));
  }

  void OnWritten(size_t count) {
    unsent_[1] += count - std::min(count, unsent_[0].size());
    unsent_[0] += count;
    if (asio::buffer_size(unsent_) > 0) {
      SetDeadline(TransferDeadline());
      return Write();
    }
    std::string().swap(body_);
    if (!backlog_.empty()) return WriteBacklog();
    service_.Reserve(reserved_, 0);
    if (phase_ == Phase::kStream) return SetDeadline(After(options_.timeout));
    if (keep_alive_) return AwaitRequest(kKeepAliveSeconds);
    error_code error;
    if (parser_->is_done() && socket_.available(error) == 0) return Close();
    // Closing with unread bytes would reset the connection, and the client could lose the answer.
    std::ignore = socket_.shutdown(Socket::shutdown_send, error);
    Enter(Phase::kDrain, After(options_.client_timeout));
    Read();
  }

  Gateway& gateway_;
  Service& service_;
  const Options& options_;
  Socket socket_;
  Timer timer_;
  std::list<Connection*>::iterator place_;
  Gateway::Line::iterator place_in_line_;

  Phase phase_ = Phase::kIdle;
  uint64_t serial_ = 0;
  Clock::time_point start_;
  Clock::time_point deadline_;
  bool is_timing_ = false;
  bool is_watching_ = false;
  size_t reserved_ = 0;

  beast::flat_buffer buffer_;
  std::optional<http::request_parser<GrowingBody>> parser_;
  Route route_;
  std::shared_ptr<Job> job_;

  std::string head_;
  std::string body_;
  std::string backlog_;  // Of a stream: what has come since `body_` began to be written.
  std::array<asio::const_buffer, 2> unsent_;
  bool keep_alive_ = false;
};

// A handler that throws, for lack of memory, takes only its own connection with it.
void Gateway::Run() {
  while (!context.stopped()) {
    try {
      context.run();
    } catch (const std::exception& error) {
      Log("error", "connection_failed", {{"cause", error.what()}});
    }
  }
}

class Server {
 public:
  explicit Server(const Options& options)
      : gateways_(options.gateways),
        acceptor_(Listen(options)),
        service_(options),
        signals_(control_, SIGINT, SIGTERM, SIGHUP),
        pause_(gateways_[0].context) {
    const size_t files = std::max(RaiseOpenFileLimit(), 2 * kSpareFiles) - kSpareFiles;
    max_connections_ =
        std::max<size_t>(1, std::min(options.max_connections, files) / gateways_.size());
  }

  void Run() {
    Announce();
    Accept();
    AwaitSignal();
    std::vector<std::jthread> threads;
    try {
      for (Gateway& gateway : gateways_) threads.emplace_back([&gateway] { gateway.Run(); });
      control_.run();
    } catch (...) {
      Stop();
      throw;
    }
  }

 private:
  using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;

  // Comes before loading, so that a port that is taken is reported at once.
  Acceptor Listen(const Options& options) try {
    asio::io_context& context = gateways_[0].context;
    const std::string host = options.host == "localhost" ? "127.0.0.1" : options.host;
    const auto found = asio::ip::basic_resolver<tcp, Executor>(context).resolve(
        host, std::to_string(options.port), tcp::resolver::numeric_service);
    return {context, found.begin()->endpoint()};
  } catch (const boost::system::system_error& error) {
    throw Error(TIERCEL_IO_ERROR, "cannot listen on " + options.host + ":" +
                                      std::to_string(options.port) + ": " + error.code().message());
  }

  void Announce() {
    std::string names;
    for (const ModelSource& model : service_.options().models)
      names += (names.empty() ? "" : ", ") + model.name;
    const char* root = names.empty() ? "/v1" : "/v2";
    for (const auto& model : service_.text().models())
      names += (names.empty() ? "" : ", ") + model->name();
    const tcp::endpoint local = acceptor_.local_endpoint();
    const std::string address = local.address().to_string();
    const std::string url = "http://" + (local.address().is_v6() ? "[" + address + "]" : address) +
                            ":" + std::to_string(local.port()) + root;
    Log("info", "started", {{"url", url}});
    std::printf("serving %s at %s\n", names.c_str(), url.c_str());
    std::fflush(stdout);
  }

  void Accept() {
    Gateway& gateway = gateways_[accepted_++ % gateways_.size()];
    acceptor_.async_accept(gateway.context, [this, &gateway](error_code error, Socket socket) {
      if (!acceptor_.is_open()) return;
      if (error) {
        // Out of descriptors, most likely. Trying again at once would spin.
        pause_.expires_after(std::chrono::milliseconds(50));
        pause_.async_wait([this](error_code /*error*/) { Accept(); });
        return;
      }
      Accept();
      asio::post(gateway.context, [this, &gateway, socket = std::move(socket)]() mutable {
        Adopt(std::move(socket), gateway);
      });
    });
  }

  // At the limit, the client that has been idle or slow for longest makes way. One that is being
  // sent its answer goes last.
  void Adopt(Socket socket, Gateway& gateway) {
    if (gateway.connections.size() >= max_connections_) {
      auto oldest = std::ranges::find(gateway.connections, false, &Connection::has_request);
      if (oldest == gateway.connections.end())
        oldest = std::ranges::find(gateway.connections, false, &Connection::is_working);
      if (oldest == gateway.connections.end()) return;
      (*oldest)->Close();
    }
    std::make_shared<Connection>(std::move(socket), gateway, service_)->Start();
  }

  void AwaitSignal() {
    signals_.async_wait([this](error_code /*error*/, int signal) {
      if (signal != SIGHUP) {
        Log("info", "stopping");
        signals_.clear();  // A second SIGINT or SIGTERM ends the process.
        std::signal(SIGHUP, SIG_IGN);
        tidying_.cancel();
        return Stop();
      }
      service_.Reload();
      // By then the old models have mostly finished their requests, and are gone.
      tidying_.expires_after(std::chrono::seconds(1));
      tidying_.async_wait([](error_code error) {
        if (!error) ReturnFreeMemory();
      });
      AwaitSignal();
    });
  }

  // Starts on the accepting thread, so that each gateway stops after its last new connection.
  void Stop() {
    asio::post(gateways_[0].context, [this] {
      acceptor_.close();
      for (Gateway& gateway : gateways_) {
        asio::post(gateway.context, [&gateway] {
          gateway.is_stopping = true;
          for (Connection* connection : std::list(gateway.connections)) connection->CloseIfIdle();
          gateway.work.reset();
        });
      }
    });
  }

  // Workers post to the gateways, which therefore outlive the service.
  std::deque<Gateway> gateways_;
  Acceptor acceptor_;
  Service service_;
  asio::io_context control_{1};  // Reloads here hold up no connection.
  asio::signal_set signals_;
  Timer tidying_{control_};
  Timer pause_;
  size_t accepted_ = 0;
  size_t max_connections_;
};

}  // namespace

void Serve(const Options& options) {
  std::signal(SIGPIPE, SIG_IGN);  // Whoever reads the log may go away.
  std::signal(SIGHUP, SIG_IGN);   // Until there is a model to reload.
  LimitFreeMemory();
  Server(options).Run();
  Log("info", "stopped");
}

}  // namespace tiercel::serve
