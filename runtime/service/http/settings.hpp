#pragma once

#include <cstdint>
#include <optional>

#include "os/url.hpp"
#include "service/http/tls.hpp"

namespace kiln {

inline constexpr int default_http_port = 8765;

struct HttpSettings {
  Endpoint endpoint{"127.0.0.1", default_http_port};
  std::string token;
  std::optional<TlsContext> tls;
  int64_t body_bytes = 256 << 20;
  int64_t connections = 256;
  int64_t queued_jobs = 1024;
  double read_seconds = 30;  ///< for a request's head, and for an idle connection
};

}  // namespace kiln
