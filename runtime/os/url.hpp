#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace kiln {

struct Endpoint {
  std::string host;
  int port = 0;
};

/// "host:port", with brackets round an IPv6 address.
std::string to_string(const Endpoint& endpoint);

struct Scheme {
  std::string_view name;
  int default_port;
};

struct Url {
  std::string scheme;  ///< in lower case
  std::string user;
  std::string password;
  Endpoint endpoint;
  std::string path;  ///< with no slash at its end
};

/// Reads `SCHEME://[[USER][:PASSWORD]@]HOST[:PORT][/PATH]`. Its errors name `source`, and never repeat a password.
Url parse_url(std::string_view text, std::initializer_list<Scheme> schemes, std::string_view source);
Url parse_http_url(std::string_view text, std::string_view source);

/// For the names that protocols compare without case, which are ASCII.
std::string in_lower_case(std::string_view text);

/// With each %XX replaced by its byte.
std::string percent_decoded(std::string_view text);

}  // namespace kiln
