// The bytes that HTTP travels in: a socket, with or without TLS.
#pragma once

#include "os/socket.hpp"
#include "service/http/tls.hpp"

namespace kiln {

/// For one thread at a time. A server's handshake takes place within its first reads or writes.
class Connection {
 public:
  explicit Connection(Socket socket, TlsSession tls = {}) : socket_(std::move(socket)), tls_(std::move(tls)) {}

  /// With TLS for an https URL. It fails before anything is sent unless the server proves to be that host.
  static Connection open(const Url& url, const Deadline& deadline);

  /// These two are as a `Socket`'s.
  [[nodiscard]] bool send(std::string_view bytes, const Deadline& deadline);
  [[nodiscard]] std::string_view receive(std::span<char> buffer, const Deadline& deadline);

  /// Whether there is something to receive by the deadline, or the other end has gone.
  [[nodiscard]] bool has_input(const Deadline& deadline);
  [[nodiscard]] bool has_hung_up() const { return socket_.hangs_up(Deadline(0)); }

  [[nodiscard]] bool has_tls() const { return static_cast<bool>(tls_); }
  /// Whether the client sent HTTP in place of a handshake. There is no TLS from then on, so that it can be told.
  [[nodiscard]] bool has_met_plain_http() const { return has_met_plain_http_; }

  /// Sends no more, and drops what comes until the other end has gone or the deadline passes. To close a socket with
  /// bytes unread would reset it, and a client might never see why it was refused.
  void close(const Deadline& deadline);

 private:
  /// Repeats an OpenSSL call, moving its bytes over the socket, and gives whether it succeeded.
  bool complete(const std::function<int(ssl_st*)>& call, const Deadline& deadline);

  Socket socket_;
  TlsSession tls_;
  bool has_met_plain_http_ = false;
};

}  // namespace kiln
