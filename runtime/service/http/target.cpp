#include "service/http/target.hpp"

#include "base/format.hpp"

namespace kiln {
namespace {

/// Two Host headers have been joined with a comma by now.
void require_one_host(std::string_view host, std::string_view place) {
  if (host.find_first_of(" \t,@/\\?#") != std::string_view::npos)
    throw HttpError{400, kiln::format("{} must name one host, with at most a port after it", place)};
}

}  // namespace

void resolve_target(HttpRequest& request, bool has_tls) {
  if (request.headers.contains("host")) require_one_host(request.headers["host"], "the Host header");
  std::string& target = request.target;
  if (target.starts_with('/') || (target == "*" && request.method == "OPTIONS")) return;

  const size_t scheme_end = target.find("://");
  const std::string scheme = scheme_end == std::string::npos ? "" : in_lower_case(target.substr(0, scheme_end));
  if (scheme != "http" && scheme != "https") throw HttpError{400, "the target must be a path or an HTTP URL"};
  if (scheme == "https" && !has_tls) throw HttpError{421, "the target is an https URL, and this service has no TLS"};
  target.erase(0, scheme_end + 3);

  const std::string host = target.substr(0, target.find_first_of("/?"));
  if (host.empty()) throw HttpError{400, "the target's URL names no host"};
  require_one_host(host, "the target's URL");
  request.headers["host"] = host;
  target.erase(0, host.size());
  if (!target.starts_with('/')) target.insert(0, "/");
}

}  // namespace kiln
