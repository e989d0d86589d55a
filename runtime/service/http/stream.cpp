#include "service/http/stream.hpp"

#include <array>
#include <ctime>
#include <utility>

#include <boost/beast/core/error.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/serializer.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/error.hpp"
#include "base/text.hpp"
#include "service/http/target.hpp"

namespace kiln {
namespace {

namespace http = boost::beast::http;
using ErrorCode = boost::beast::error_code;

constexpr int most_head_bytes = 16 << 10;
constexpr double least_bytes_per_second = 64 << 10;

/// Feeds the parser until `is_enough`. `allowance` gives the seconds that may pass, from the bytes that have come.
template <class Parser>
ErrorCode feed(Parser& parser, Connection& connection, std::string& unread, const std::function<bool()>& is_enough,
               const std::function<double(double)>& allowance) {
  const Stopwatch watch;
  std::array<char, 65536> buffer{};
  for (double received = 0; !is_enough();) {
    ErrorCode error = http::error::need_more;
    // Some clients send an empty line after a body.
    if (!parser.got_some()) unread.erase(0, unread.find_first_not_of("\r\n"));
    if (!unread.empty()) unread.erase(0, parser.put(boost::asio::buffer(unread), error));
    if (!error) continue;
    if (error != http::error::need_more) return error;
    // Beast puts no bound on a chunk's size line or on trailers.
    if (unread.size() > most_head_bytes || (!parser.got_some() && received > most_head_bytes))
      return http::error::header_limit;

    const Deadline deadline(allowance(received) - watch.seconds());
    const std::string_view got = connection.receive(buffer, deadline);
    if (got.empty() && deadline.passed()) return boost::beast::error::timeout;
    if (got.empty()) return parser.got_some() ? http::error::partial_message : http::error::end_of_stream;
    unread += got;
    received += static_cast<double>(got.size());
  }
  return {};
}

template <class Message>
std::string serialise(Message& message, const HttpHeaders& headers) {
  for (const auto& [name, value] : headers) message.set(name, value);
  message.prepare_payload();
  http::serializer<Message::is_request::value, http::string_body> serializer(message);
  std::string bytes;
  for (ErrorCode error; !error && !serializer.is_done();) {
    serializer.next(error, [&](ErrorCode&, const auto& buffers) {
      const size_t before = bytes.size();
      for (const auto piece : buffers) bytes.append(static_cast<const char*>(piece.data()), piece.size());
      serializer.consume(bytes.size() - before);
    });
  }
  return bytes;
}

std::string text_of(boost::beast::string_view view) { return {view.data(), view.size()}; }

std::string http_date() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", gmtime_r(&now, &parts))};
}

HttpHeaders headers_of(const http::fields& fields) {
  HttpHeaders headers;
  for (const auto& field : fields) {
    const auto [entry, is_new] = headers.emplace(in_lower_case(text_of(field.name_string())), text_of(field.value()));
    if (!is_new) entry->second += ", " + text_of(field.value());
  }
  return headers;
}

}  // namespace

struct HttpStream::Parser {
  http::request_parser<http::string_body> request;
  int64_t most_body_bytes = 0;

  void refuse_on(const ErrorCode& error) const {
    if (error == http::error::body_limit) {
      throw HttpError{
          413, kiln::format("the body is over {} (the service's --max-body-bytes)", format_bytes(most_body_bytes))};
    }
    if (error == http::error::header_limit)
      throw HttpError{431, "the headers are over " + format_bytes(most_head_bytes)};
    if (error == boost::beast::error::timeout)
      throw HttpError{408, "the request came too slowly (the service's --read-timeout)"};
    if (error) throw HttpError{400, "this is not an HTTP request: " + error.message()};
  }
};

HttpStream::HttpStream(Connection connection) : connection_(std::move(connection)) {}
HttpStream::~HttpStream() = default;

bool HttpStream::has_input(const Deadline& deadline) { return !unread_.empty() || connection_.has_input(deadline); }

std::optional<HttpRequest> HttpStream::read_head(int64_t most_body_bytes, double seconds) {
  if (connection_.has_met_plain_http()) throw HttpError{400, "this service uses TLS, so its URL starts with https://"};
  parser_ = std::make_unique<Parser>();
  parser_->most_body_bytes = most_body_bytes;
  auto& parser = parser_->request;
  parser.header_limit(most_head_bytes);
  parser.body_limit(most_body_bytes);
  const ErrorCode error =
      feed(parser, connection_, unread_, [&] { return parser.is_header_done(); }, [&](double) { return seconds; });
  if (error == http::error::end_of_stream) return std::nullopt;
  parser_->refuse_on(error);
  if (parser.content_length().value_or(0) > static_cast<uint64_t>(most_body_bytes))
    parser_->refuse_on(http::error::body_limit);
  const auto& head = parser.get();
  const bool is_1_1 = head.version() >= 11;
  HttpRequest request{text_of(head.method_string()), text_of(head.target()), headers_of(head), "",
                      is_1_1 && head.keep_alive()};
  if (is_1_1 && !request.headers.contains("host")) throw HttpError{400, "the request has no Host header"};
  if (const auto coding = request.headers.find("transfer-encoding");
      coding != request.headers.end() && in_lower_case(coding->second) != "chunked") {
    throw HttpError{parser.chunked() ? 501 : 400, "the only Transfer-Encoding that this service reads is chunked"};
  }
  resolve_target(request, connection_.has_tls());
  return request;
}

std::string HttpStream::read_body(double seconds) {
  auto& parser = parser_->request;
  if (parser.get().version() >= 11 && boost::beast::iequals(parser.get()[http::field::expect], "100-continue") &&
      !connection_.send("HTTP/1.1 100 Continue\r\n\r\n", Deadline(seconds))) {
    parser_->refuse_on(boost::beast::error::timeout);
  }
  parser.eager(true);
  parser_->refuse_on(feed(
      parser, connection_, unread_, [&] { return parser.is_done(); },
      [&](double bytes) { return seconds + bytes / least_bytes_per_second; }));
  return std::move(parser.get().body());
}

bool HttpStream::write(const HttpResponse& response, const HttpRequest& request, double seconds) {
  http::response<http::string_body> message(static_cast<http::status>(response.code), 11, response.body);
  message.keep_alive(request.keeps_alive);
  message.set(http::field::date, http_date());
  std::string bytes = serialise(message, response.headers);
  if (request.method == "HEAD") bytes.resize(bytes.size() - response.body.size());
  return connection_.send(bytes, Deadline(seconds + static_cast<double>(bytes.size()) / least_bytes_per_second));
}

HttpResponse HttpStream::exchange(HttpRequest request) {
  http::request<http::string_body> message(http::string_to_verb(request.method), request.target, 11,
                                           std::move(request.body));
  // A server may answer and hang up before it has read the whole request.
  std::ignore = connection_.send(serialise(message, request.headers), Deadline::never());
  while (true) {
    http::response_parser<http::string_body> parser;
    parser.body_limit(INT64_MAX);
    parser.eager(true);
    parser.skip(request.method == "HEAD");
    const ErrorCode error =
        feed(parser, connection_, unread_, [&] { return parser.is_done(); }, [](double) { return HUGE_VAL; });
    if (error) fail(Status::environment_error, {}, "the server gave no whole answer: {}", error.message());
    // A proxy may send interim responses first.
    if (const int code = static_cast<int>(parser.get().result_int()); code >= 200)
      return {code, std::move(parser.get().body()), headers_of(parser.get())};
  }
}

}  // namespace kiln
