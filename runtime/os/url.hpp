#pragma once

#include <string>
#include <string_view>

namespace kiln {

struct Endpoint {
  std::string host;
  int port = 0;
};

/// "host:port", with brackets round an IPv6 address.
std::string to_string(const Endpoint& endpoint);

struct Url {
  std::string user;
  std::string password;
  Endpoint endpoint;
  std::string path;  ///< with no slash at its end
};

/// Reads `SCHEME://[[USER][:PASSWORD]@]HOST[:PORT][/PATH]`. Its errors name `source`, and never repeat a password.
Url parse_url(std::string_view text, std::string_view scheme, int default_port, std::string_view source);

/// With each %XX replaced by its byte.
std::string percent_decoded(std::string_view text);

}  // namespace kiln
