// What each end of a TLS connection presents and trusts.
#pragma once

#include <memory>
#include <string>

#include "base/handle.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace kiln {

/// One connection's state. It reads and writes memory, and its owner moves those bytes over a socket.
using TlsSession = Handle<ssl_st*>;

/// TLS 1.2 or later. Thread-safe.
class TlsContext {
 public:
  /// From PEM files, which may be the same one.
  static TlsContext for_server(const std::string& certificate_file, const std::string& key_file);
  /// It trusts the system's authorities, and those in SSL_CERT_FILE.
  static TlsContext for_client();

  [[nodiscard]] TlsSession accept() const;
  /// Its handshake fails unless the server has a trusted certificate for this name or address.
  [[nodiscard]] TlsSession connect(const std::string& host) const;

 private:
  TlsContext();
  [[nodiscard]] TlsSession new_session() const;

  std::shared_ptr<ssl_ctx_st> context_;
};

/// Why the handshake that this thread has just tried failed, with what to do about it. Empty if TLS was not the cause.
std::string why_no_handshake(const TlsSession& session);

}  // namespace kiln
