#include "service/http/server.hpp"

#include "os/process.hpp"
#include "service/http/guard.hpp"

namespace kiln {
namespace {

constexpr double linger_seconds = 1;
constexpr int64_t most_lingering = 64;
constexpr size_t shortest_token = 16;

}  // namespace

Socket listen_for_http(const HttpSettings& settings) {
  if (settings.token.empty() && !is_loopback(settings.endpoint.host)) {
    reject({}, "other machines could reach {}, so it needs a token: set KILN_TOKEN or give --token-file",
           settings.endpoint.host);
  }
  if (!settings.token.empty() && settings.token.size() < shortest_token) {
    reject({}, "the token must have at least {} characters", shortest_token);
  }
  return Socket::listen(settings.endpoint);
}

HttpServer::HttpServer(HttpSettings settings, SharedExecutor& executor, const Catalog& catalog)
    : settings_(std::move(settings)),
      jobs_(executor, settings_.queued_jobs, metrics_),
      routes_(executor, catalog, jobs_, metrics_, !settings_.token.empty()) {}

void HttpServer::serve(const Socket& listener, const std::function<bool()>& should_stop) {
  while (!jobs_.is_closed() || !jobs_.is_idle()) {
    if (should_stop()) jobs_.close();
    if (!wait_readable({listener.fd()}, Deadline(poll_seconds))) continue;
    std::optional<Socket> socket = listener.accept();
    if (!socket) {
      // Out of descriptors, most likely, and then the listener stays readable.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      continue;
    }
    const auto stream = std::make_shared<HttpStream>(
        Connection(std::move(*socket), settings_.tls ? settings_.tls->accept() : TlsSession()));
    if (connections_.size() >= settings_.connections) {
      refuse(stream, kiln::format("{} connections are open (the service's --max-connections)", settings_.connections));
    } else if (const auto failure = attempt(
                   [&] { connections_.start([this, stream] { attempt([&] { serve_connection(*stream); }); }); })) {
      refuse(stream, failure->what());
    }
  }
  is_over_ = true;
}

void HttpServer::refuse(const std::shared_ptr<HttpStream>& stream, const std::string& reason) {
  metrics_.count_response(503);
  const auto answer = [stream, response = response_to({503, reason})](double seconds) {
    attempt([&] {
      if (stream->write(response, {}, seconds)) stream->connection().close(Deadline(seconds));
    });
  };
  // A handshake and a clean close both wait for the client, which this thread must not do.
  if (refusals_.size() >= most_lingering || attempt([&] { refusals_.start([answer] { answer(linger_seconds); }); }))
    answer(0);
}

void HttpServer::serve_connection(HttpStream& stream) {
  do {
    for (const Deadline idle(settings_.read_seconds); !stream.has_input(Deadline(poll_seconds));) {
      if (is_over_ || idle.passed()) return;
    }
  } while (answer_one(stream));
}

bool HttpServer::answer_one(HttpStream& stream) {
  HttpRequest request;
  HttpResponse response;
  bool is_read = false;
  try {
    std::optional<HttpRequest> head = stream.read_head(settings_.body_bytes, settings_.read_seconds);
    if (!head) return false;
    request = std::move(*head);
    guard_request(request, settings_.token);
    request.body = stream.read_body(settings_.read_seconds);
    is_read = true;
    const auto is_abandoned = [&] { return stream.connection().has_hung_up(); };
    if (const auto failure = attempt([&] { response = routes_.answer(request, is_abandoned); }))
      throw HttpError{500, failure->what()};
  } catch (const HttpError& refusal) {
    response = response_to(refusal);
  }
  metrics_.count_response(response.code);
  request.keeps_alive = request.keeps_alive && is_read && !is_over_;
  const bool is_sent = stream.write(response, request, settings_.read_seconds);
  if (is_sent && !request.keeps_alive) stream.connection().close(Deadline(is_read ? 0 : linger_seconds));
  return is_sent && request.keeps_alive;
}

}  // namespace kiln
