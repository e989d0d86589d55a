#pragma once

#include "service/http/job_table.hpp"
#include "service/http/stream.hpp"

namespace kiln {

/// What each path does. Thread-safe.
class Routes {
 public:
  Routes(SharedExecutor& executor, const Catalog& catalog, JobTable& jobs, const Metrics& metrics, bool needs_token);

  /// Throws a `HttpError`. `is_abandoned` says whether the client has gone.
  HttpResponse answer(HttpRequest& request, const std::function<bool()>& is_abandoned) const;

 private:
  [[nodiscard]] ApiCall call_from(std::string operation, std::string& body) const;
  [[nodiscard]] HttpResponse start_job(std::string& body) const;
  [[nodiscard]] HttpResponse describe(const std::string& name) const;
  /// Nothing for a path that is not one of those which only give information.
  [[nodiscard]] std::optional<HttpResponse> inform(const std::string& path) const;

  SharedExecutor& executor_;
  const Catalog& catalog_;
  JobTable& jobs_;
  const Metrics& metrics_;
  std::map<std::string, OrderedJson> schemas_;  ///< by operation
  std::string openapi_;
};

HttpResponse response_to(const HttpError& refusal);

}  // namespace kiln
