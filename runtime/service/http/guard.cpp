#include "service/http/guard.hpp"

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace kiln {

void guard_request(const HttpRequest& request, const std::string& token) {
  const auto header = [&](const char* name) { return request.headers.contains(name) ? request.headers.at(name) : ""; };
  const std::string host = in_lower_case(header("host"));
  const std::string origin = in_lower_case(header("origin"));
  if (request.headers.contains("origin") && origin != "http://" + host && origin != "https://" + host)
    throw HttpError{403, "a page from another origin may not use this service"};
  if (token.empty()) {
    Endpoint named;
    attempt([&] { named = parse_http_url("http://" + host, "Host").endpoint; });
    if (!is_loopback(named.host)) throw HttpError{403, "without a token, Host must be localhost or a loopback address"};
    return;
  }
  const std::string given = header("authorization");
  // Comparing digests takes the same time however much of the token is right.
  const bool has_token = in_lower_case(given).starts_with("bearer ") && sha256(trim(given.substr(7))) == sha256(token);
  if (!has_token && request.target.substr(0, request.target.find('?')) != "/healthz") {
    throw HttpError{401,
                    "this service needs its token, as KILN_TOKEN or in 'Authorization: Bearer'",
                    {{"www-authenticate", "Bearer"}}};
  }
}

}  // namespace kiln
