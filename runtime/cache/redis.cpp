#include "cache/redis.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

// Its flexible array members are not C++.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
#include <hiredis/hiredis.h>
#pragma GCC diagnostic pop

namespace kiln {
namespace {

constexpr std::string_view passing_errors = "LOADING BUSY OOM MISCONF READONLY MASTERDOWN NOREPLICAS NOGROUP UNBLOCKED";

/// An error's code is its first word, except that Redis 6.2 puts a script's line and at times a dash before it.
bool may_pass(std::string_view error) {
  const std::vector<std::string_view> codes = split(passing_errors, ' ');
  for (const std::string_view word : split(error, ' ')) {
    if (std::ranges::count(codes, word.substr(word.starts_with('-') ? 1 : 0)) > 0) return true;
  }
  return contains(error, "max number of clients");
}

RedisValue value_of(const redisReply& reply) {
  RedisValue value{reply.type == REDIS_REPLY_NIL, reply.integer, {reply.str, reply.len}};
  if (reply.type == REDIS_REPLY_ERROR)
    throw Error(may_pass(value.text) ? Status::timeout : Status::environment_error, std::string(trim(value.text)));
  for (size_t i = 0; i < reply.elements; ++i) value.items.push_back(value_of(*reply.element[i]));
  return value;
}

}  // namespace

RedisAddress parse_redis_address(std::string_view text, std::string_view source) {
  if (text.starts_with("rediss://")) reject({}, "{} must start with redis://; Kiln speaks no TLS to Redis", source);
  RedisAddress address{parse_url(text, {{"redis", 6379}}, source)};
  if (!address.url.path.empty()) address.database = parse_integer(address.url.path.substr(1)).value_or(-1);
  if (address.database < 0) reject({}, "what follows the host in {} must be a database's number", source);
  return address;
}

RedisValue Redis::call(const std::vector<std::string_view>& words, const Deadline& deadline) {
  try {
    // An idle connection has nothing to say, unless the server has closed it.
    if (!socket_ || socket_->hangs_up(Deadline(0))) connect(deadline);
    return exchange(words, deadline);
  } catch (const Error& error) {
    socket_.reset();
    fail(error.status, {}, "Redis at {}: {}", to_string(address_.url.endpoint), error.what());
  }
}

void Redis::connect(const Deadline& deadline) {
  const Url& url = address_.url;
  if (const auto failure = attempt([&] { socket_ = Socket::connect(url.endpoint, deadline); })) {
    throw Error(Status::timeout, failure->what());
  }
  reader_ = {redisReaderCreate(), redisReaderFree};
  if (!url.user.empty()) exchange({"AUTH", url.user, url.password}, deadline);
  if (url.user.empty() && !url.password.empty()) exchange({"AUTH", url.password}, deadline);
  if (address_.database != 0) exchange({"SELECT", std::to_string(address_.database)}, deadline);
}

RedisValue Redis::exchange(const std::vector<std::string_view>& words, const Deadline& deadline) {
  std::vector<const char*> starts;
  std::vector<size_t> lengths;
  for (const std::string_view word : words) {
    starts.push_back(word.empty() ? "" : word.data());
    lengths.push_back(word.size());
  }
  char* command = nullptr;
  const auto length = redisFormatCommandArgv(&command, static_cast<int>(words.size()), starts.data(), lengths.data());
  if (length < 0) throw Error(Status::environment_error, "the command is too large");
  const Handle<char*> owner(command, redisFreeCommand);

  const auto lose = [&] {
    throw Error(Status::timeout, deadline.passed() ? "it did not answer in time" : "it hung up");
  };
  if (!socket_->send({command, static_cast<size_t>(length)}, deadline)) lose();
  std::array<char, 16384> buffer{};
  void* reply = nullptr;
  while (reply == nullptr) {
    const std::string_view got = socket_->receive(buffer, deadline);
    if (got.empty()) lose();
    if (redisReaderFeed(reader_.get(), got.data(), got.size()) != REDIS_OK ||
        redisReaderGetReply(reader_.get(), &reply) != REDIS_OK) {
      throw Error(Status::environment_error, "it does not speak Redis's protocol");
    }
    if (reply == nullptr && deadline.passed()) lose();
  }
  const Handle<void*> held(reply, freeReplyObject);
  return value_of(*static_cast<const redisReply*>(reply));
}

}  // namespace kiln
