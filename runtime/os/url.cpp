#include "os/url.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {

std::string to_string(const Endpoint& endpoint) {
  const auto& [host, port] = endpoint;
  return contains(host, ":") ? kiln::format("[{}]:{}", host, port) : kiln::format("{}:{}", host, port);
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const std::string_view digits = text.substr(i + 1, 2);
    const bool is_escape = text[i] == '%' && digits.size() == 2 &&
                           std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end();
    decoded += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return decoded;
}

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

Url parse_url(std::string_view text, std::initializer_list<Scheme> schemes, std::string_view source) {
  const size_t scheme_end = text.find("://");
  Url url{in_lower_case(text.substr(0, scheme_end))};
  const Scheme* scheme = std::ranges::find(schemes, url.scheme, &Scheme::name);
  if (scheme_end == std::string_view::npos || scheme == schemes.end())
    reject({}, "{} must start with {}://", source, join(names_of(schemes), ":// or "));
  text.remove_prefix(scheme_end + 3);

  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    const std::string_view login = text.substr(0, at);
    const size_t colon = login.find(':');
    // A lone word is a password, as redis-cli takes it.
    if (colon != std::string_view::npos) url.user = percent_decoded(login.substr(0, colon));
    url.password = percent_decoded(login.substr(colon + 1));
    text.remove_prefix(at + 1);
  }
  std::string_view host = text.substr(0, text.find('/'));
  url.path = text.substr(host.size());
  while (url.path.ends_with('/')) url.path.pop_back();

  int64_t port = scheme->default_port;
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    port = parse_integer(host.substr(colon + 1)).value_or(0);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) reject({}, "{} names no host", source);
  if (port < 1 || port > 65535) reject({}, "the port in {} is not a number from 1 to 65535", source);
  url.endpoint = {std::string(host), static_cast<int>(port)};
  return url;
}

Url parse_http_url(std::string_view text, std::string_view source) {
  return parse_url(text, {{"http", 80}, {"https", 443}}, source);
}

}  // namespace kiln
