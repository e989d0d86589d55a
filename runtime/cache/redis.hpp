// A connection to Redis or Valkey. hiredis writes and reads the protocol; the socket is Kiln's, so that one deadline
// covers a whole exchange and a closed connection raises no SIGPIPE in a caller's process.
#pragma once

#include <initializer_list>

#include "os/socket.hpp"

struct redisReader;

namespace kiln {

struct RedisAddress {
  Url url;
  int64_t database = 0;
};

/// Reads `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`. `source` is the flag or variable that gave it.
RedisAddress parse_redis_address(std::string_view text, std::string_view source);

struct RedisValue {
  bool is_nil = false;
  int64_t number = 0;
  std::string text;
  std::vector<RedisValue> items;
};

/// It connects when first used, and again after a failure. A failure that may pass, such as a server that is away or
/// still loading, is a `timeout`; a refusal, such as of a password, is an `environment_error`.
class Redis {
 public:
  explicit Redis(RedisAddress address) : address_(std::move(address)) {}

  RedisValue call(const std::vector<std::string_view>& words, const Deadline& deadline);

 private:
  void connect(const Deadline& deadline);
  RedisValue exchange(const std::vector<std::string_view>& words, const Deadline& deadline);

  RedisAddress address_;
  std::optional<Socket> socket_;
  Handle<redisReader*> reader_;
};

}  // namespace kiln
