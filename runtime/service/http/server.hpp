#pragma once

#include <atomic>

#include "service/http/routes.hpp"
#include "service/http/settings.hpp"

namespace kiln {

/// Fails for an address that others can reach, unless there is a token.
Socket listen_for_http(const HttpSettings& settings);

/// A thread for each connection.
class HttpServer {
 public:
  HttpServer(HttpSettings settings, SharedExecutor& executor, const Catalog& catalog);

  /// Once `should_stop`, it takes no more jobs, and returns when those that it has are answered.
  void serve(const Socket& listener, const std::function<bool()>& should_stop);

 private:
  void serve_connection(HttpStream& stream);
  /// Gives whether the connection goes on.
  bool answer_one(HttpStream& stream);
  void refuse(const std::shared_ptr<HttpStream>& stream, const std::string& reason);

  HttpSettings settings_;
  Metrics metrics_;
  JobTable jobs_;
  Routes routes_;
  std::atomic<bool> is_over_ = false;
  ThreadGroup connections_;
  ThreadGroup refusals_;
};

}  // namespace kiln
