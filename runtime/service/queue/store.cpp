#include "service/queue/store.hpp"

#include "base/text.hpp"

namespace kiln {
namespace {

constexpr double call_seconds = 5;
constexpr double call_bytes_per_second = 1 << 20;
/// For a call whose answer may be a job's files or a result.
constexpr double fetch_seconds = 120;

// A full server stops a script only if its first write could take memory. So that workers can empty such a server,
// every script but this one begins its writes with one that cannot.
constexpr std::string_view submit_script = R"lua(
if redis.call('EXISTS', KEYS[1]) == 1 then return end
redis.call('HSET', KEYS[1], 'job', ARGV[2], 'attempts', 0)
redis.call('XADD', KEYS[2], '*', 'id', ARGV[1]))lua";

constexpr std::string_view forget_script = R"lua(
redis.call('DEL', KEYS[1], KEYS[2])
redis.call('ZREM', KEYS[3], ARGV[1]))lua";

constexpr std::string_view workers_script = R"lua(
return redis.call('ZRANGEBYSCORE', KEYS[1], redis.call('TIME')[1] - 15, '+inf'))lua";

constexpr std::string_view announce_script = R"lua(
local now = redis.call('TIME')[1]
for _, id in ipairs(redis.call('ZRANGEBYSCORE', KEYS[3], 0, now - 86400, 'LIMIT', 0, 100)) do
  redis.call('DEL', ARGV[2] .. 'job:' .. id, ARGV[2] .. 'done:' .. id)
  redis.call('ZREM', KEYS[3], id)
end
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, now - 60)
redis.call('ZADD', KEYS[2], now, ARGV[1])
redis.pcall('XGROUP', 'CREATE', KEYS[1], 'workers', 0, 'MKSTREAM'))lua";

constexpr std::string_view withdraw_script = R"lua(
redis.call('ZREM', KEYS[2], ARGV[2])
if #redis.call('XPENDING', KEYS[1], 'workers', '-', '+', 1, ARGV[1]) == 0 then
  redis.call('XGROUP', 'DELCONSUMER', KEYS[1], 'workers', ARGV[1])
end)lua";

constexpr std::string_view claim_script = R"lua(
local idle = redis.call('XPENDING', KEYS[1], 'workers', 'IDLE', ARGV[2], '-', '+', 1)[1]
return idle and redis.call('XCLAIM', KEYS[1], 'workers', ARGV[1], 0, idle[1])[1])lua";

// There is nothing for DEL to delete. It is the write that a full server allows.
constexpr std::string_view begin_script = R"lua(
local job = redis.call('HGET', KEYS[1], 'job')
if not job then return end
redis.call('DEL', KEYS[2])
return {redis.call('HINCRBY', KEYS[1], 'attempts', 1), job})lua";

constexpr std::string_view renew_script = R"lua(
if redis.call('HEXISTS', KEYS[2], 'job') == 0 then return 0 end
if #redis.call('XPENDING', KEYS[1], 'workers', ARGV[2], ARGV[2], 1, ARGV[1]) == 1 then
  redis.call('XCLAIM', KEYS[1], 'workers', ARGV[1], 0, ARGV[2], 'JUSTID')
end
return 1)lua";

// The field `job` is there exactly while a result is wanted.
constexpr std::string_view finish_script = R"lua(
if ARGV[3] ~= '' and redis.call('HDEL', KEYS[2], 'job') == 1 then
  redis.call('HSET', KEYS[2], 'result', ARGV[3])
  redis.call('RPUSH', KEYS[3], 1)
  redis.call('ZADD', KEYS[4], redis.call('TIME')[1], ARGV[2])
elseif redis.call('HEXISTS', KEYS[2], 'job') == 1 then
  return
end
redis.call('XACK', KEYS[1], 'workers', ARGV[1])
redis.call('XDEL', KEYS[1], ARGV[1]))lua";

std::string queue_key(std::string_view kind, std::string_view name = "") {
  return kiln::format("kiln:queue:1:{}{}", kind, name);
}

/// From an entry's id and its fields.
QueueStore::Delivery delivery_of(const RedisValue& entry) {
  return {entry.items.at(0).text, entry.items.at(1).items.at(1).text};
}

}  // namespace

RedisAddress parse_queue_address(const std::string& url) {
  RedisAddress address = parse_redis_address(url, "--queue");
  if (address.url.password.empty()) address.url.password = environment("KILN_QUEUE_PASSWORD").value_or("");
  return address;
}

RedisValue QueueStore::run(std::string_view script, const std::vector<std::string>& keys,
                           const std::vector<std::string_view>& arguments) {
  const std::string count = std::to_string(keys.size());
  std::vector<std::string_view> words{"EVAL", script, count};
  words.insert(words.end(), keys.begin(), keys.end());
  words.insert(words.end(), arguments.begin(), arguments.end());
  const double sending = static_cast<double>(words.back().size()) / call_bytes_per_second;
  return redis_.call(words, Deadline(script == begin_script ? fetch_seconds : call_seconds + sending));
}

void QueueStore::submit(const std::string& arch, const std::string& id, std::string_view job) {
  const std::string stream = queue_key("jobs:", arch);
  const auto failure = attempt([&] { run(submit_script, {queue_key("job:", id), stream}, {id, job}); });
  if (!failure) return;
  const bool will_have_room =
      contains(failure->what(), "OOM ") && redis_.call({"XLEN", stream}, Deadline(call_seconds)).number > 0;
  if (!will_have_room) throw Error(*failure);
}

QueueStore::JobState QueueStore::await(const std::string& id) {
  redis_.call({"BLPOP", queue_key("done:", id), "0.25"}, Deadline(call_seconds));
  std::vector<RedisValue> fields =
      redis_.call({"HMGET", queue_key("job:", id), "attempts", "result"}, Deadline(fetch_seconds)).items;
  return {!fields.at(0).is_nil, parse_integer(fields[0].text).value_or(0),
          fields.at(1).is_nil ? std::nullopt : std::optional(std::move(fields[1].text))};
}

void QueueStore::forget(const std::string& id) {
  run(forget_script, {queue_key("job:", id), queue_key("done:", id), queue_key("ended")}, {id});
}

std::vector<std::string> QueueStore::workers() {
  std::vector<std::string> announcements;
  for (const RedisValue& item : run(workers_script, {queue_key("workers")}, {}).items)
    announcements.push_back(item.text);
  return announcements;
}

void QueueStore::announce(const Consumer& consumer, std::string_view announcement) {
  run(announce_script, {queue_key("jobs:", consumer.arch), queue_key("workers"), queue_key("ended")},
      {announcement, queue_key("")});
}

void QueueStore::withdraw(const Consumer& consumer, std::string_view announcement) {
  run(withdraw_script, {queue_key("jobs:", consumer.arch), queue_key("workers")}, {consumer.name, announcement});
}

std::optional<QueueStore::Delivery> QueueStore::take_new(const Consumer& consumer) {
  const RedisValue streams = redis_.call({"XREADGROUP", "GROUP", "workers", consumer.name, "COUNT", "1", "BLOCK", "250",
                                          "STREAMS", queue_key("jobs:", consumer.arch), ">"},
                                         Deadline(call_seconds));
  return streams.is_nil ? std::nullopt : std::optional(delivery_of(streams.items.at(0).items.at(1).items.at(0)));
}

std::optional<QueueStore::Delivery> QueueStore::take_abandoned(const Consumer& consumer) {
  const std::string milliseconds = std::to_string(static_cast<int64_t>(consumer.lease_seconds * 1e3));
  const RedisValue entry = run(claim_script, {queue_key("jobs:", consumer.arch)}, {consumer.name, milliseconds});
  return entry.is_nil ? std::nullopt : std::optional(delivery_of(entry));
}

std::optional<std::pair<int64_t, std::string>> QueueStore::begin(const Delivery& delivery) {
  RedisValue begun = run(begin_script, {queue_key("job:", delivery.id), queue_key("done:", delivery.id)}, {});
  if (begun.is_nil) return std::nullopt;
  return std::pair{begun.items.at(0).number, std::move(begun.items.at(1).text)};
}

bool QueueStore::renew(const Consumer& consumer, const Delivery& delivery) {
  return run(renew_script, {queue_key("jobs:", consumer.arch), queue_key("job:", delivery.id)},
             {consumer.name, delivery.entry})
             .number == 1;
}

void QueueStore::finish(const Consumer& consumer, const Delivery& delivery, std::string_view result) {
  run(finish_script,
      {queue_key("jobs:", consumer.arch), queue_key("job:", delivery.id), queue_key("done:", delivery.id),
       queue_key("ended")},
      {delivery.entry, delivery.id, result});
}

}  // namespace kiln
