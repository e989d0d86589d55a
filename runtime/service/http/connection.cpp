#include "service/http/connection.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>

#include "base/error.hpp"
#include "os/process.hpp"

namespace kiln {
namespace {

/// What is encrypted or received at a time, so that a large body is not held twice.
constexpr size_t piece_bytes = 64 << 10;

bool send_pending(BIO* pending, const Socket& socket, const Deadline& deadline) {
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(pending, &bytes));
  const bool is_sent = socket.send({bytes, size}, deadline);
  std::ignore = BIO_reset(pending);
  return is_sent;
}

}  // namespace

Connection Connection::open(const Url& url, const Deadline& deadline) {
  TlsSession tls = url.scheme == "https" ? TlsContext::for_client().connect(url.endpoint.host) : TlsSession();
  Connection connection(Socket::connect(url.endpoint, deadline), std::move(tls));
  if (!connection.tls_ || connection.complete(SSL_do_handshake, deadline)) return connection;
  std::string reason = why_no_handshake(connection.tls_);
  if (reason.empty()) reason = deadline.passed() ? "it did not answer in time" : "it hung up";
  fail(Status::environment_error, {}, "cannot start TLS with {}: {}", to_string(url.endpoint), reason);
}

bool Connection::complete(const std::function<int(SSL*)>& call, const Deadline& deadline) {
  SSL* ssl = tls_.get();
  for (bool is_late = false;; is_late = deadline.passed()) {
    ERR_clear_error();
    const int outcome = SSL_get_error(ssl, call(ssl));
    if (!send_pending(SSL_get_wbio(ssl), socket_, deadline)) return false;
    if (outcome != SSL_ERROR_WANT_READ || is_late) return outcome == SSL_ERROR_NONE;
    std::array<char, piece_bytes> buffer{};
    const std::string_view got = socket_.receive(buffer, deadline);
    if (got.empty() || BIO_write(SSL_get_rbio(ssl), got.data(), static_cast<int>(got.size())) <= 0) return false;
  }
}

bool Connection::send(std::string_view bytes, const Deadline& deadline) {
  if (!tls_) return socket_.send(bytes, deadline);
  for (size_t sent = 0; !bytes.empty(); bytes.remove_prefix(sent)) {
    const std::string_view piece = bytes.substr(0, piece_bytes);
    if (!complete([&](SSL* ssl) { return SSL_write_ex(ssl, piece.data(), piece.size(), &sent); }, deadline))
      return false;
  }
  return true;
}

std::string_view Connection::receive(std::span<char> buffer, const Deadline& deadline) {
  if (!tls_) return socket_.receive(buffer, deadline);
  size_t got = 0;
  complete([&](SSL* ssl) { return SSL_read_ex(ssl, buffer.data(), buffer.size(), &got); }, deadline);
  return {buffer.data(), got};
}

bool Connection::has_input(const Deadline& deadline) {
  if (!tls_) return wait_readable({socket_.fd()}, deadline);
  char first = 0;
  if (complete([&](SSL* ssl) { return SSL_peek(ssl, &first, 1); }, deadline)) return true;
  has_met_plain_http_ = ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST;
  if (has_met_plain_http_) tls_ = {};
  return has_met_plain_http_ || !deadline.passed();
}

void Connection::close(const Deadline& deadline) {
  if (tls_ && SSL_shutdown(tls_.get()) >= 0) send_pending(SSL_get_wbio(tls_.get()), socket_, deadline);
  socket_.stop_sending();
  std::array<char, piece_bytes> ignored{};
  while (!deadline.passed() && !socket_.receive(ignored, deadline).empty()) {
  }
}

}  // namespace kiln
