// HTTP/1.1 messages on a connection. Beast reads and writes them; stream.cpp is the only file that sees it.
#pragma once

#include <map>
#include <memory>

#include "service/http/connection.hpp"

namespace kiln {

/// By name, in lower case. The values of a repeated header are joined with commas.
using HttpHeaders = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string target;  ///< a path and a query, once it has been read
  HttpHeaders headers;
  std::string body;
  bool keeps_alive = false;
};

struct HttpResponse {
  int code = 200;
  std::string body;
  HttpHeaders headers{{"content-type", "application/json"}};
};

/// Thrown for a request that gets no further.
struct HttpError {
  int code;
  std::string message;
  HttpHeaders headers;
};

class HttpStream {
 public:
  explicit HttpStream(Connection connection);
  HttpStream(const HttpStream&) = delete;
  HttpStream& operator=(const HttpStream&) = delete;
  ~HttpStream();

  [[nodiscard]] Connection& connection() { return connection_; }
  /// Whether a request has begun by the deadline, or the other end has gone.
  [[nodiscard]] bool has_input(const Deadline& deadline);

  /// All but the body; nothing if the other end has gone. These two throw a `HttpError`.
  std::optional<HttpRequest> read_head(int64_t most_body_bytes, double seconds);
  /// It may take `seconds`, and longer while it keeps up a modest rate.
  std::string read_body(double seconds);
  /// False if the other end has gone, or will not read it at that rate.
  bool write(const HttpResponse& response, const HttpRequest& request, double seconds);

  /// The client's side. It waits for as long as the server takes.
  HttpResponse exchange(HttpRequest request);

 private:
  struct Parser;

  Connection connection_;
  std::string unread_;
  std::unique_ptr<Parser> parser_;
};

}  // namespace kiln
