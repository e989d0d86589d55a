#include "cache/remote.hpp"

#include <csignal>

#include "support/daemons.hpp"

namespace kiln::test {
namespace {

/// A machine with an empty disk cache.
struct Machine : Sandbox {
  explicit Machine(const std::string& url) {
    use_own_cache();
    variables.push_back("KILN_REMOTE_CACHE=" + url);
  }
  [[nodiscard]] Outcome compile() const { return kiln("compile --json --arch sm_90 @examples/saxpy.yaml"); }
};

}  // namespace

TEST_CASE("a second machine's empty cache fills from the server, with no compile") {
  const RedisServer redis("--requirepass word");
  const std::string url = redis.url(":word@");
  const auto call = [&](const std::string& words) { return redis.call(words, ":word@"); };
  CHECK(Machine(url).compile()["kernels/0/cache"] == "compiled");
  const Machine second(url);
  // No compiler could start in this much memory.
  CHECK(second.kiln("compile --json --arch sm_90 @examples/saxpy.yaml --compile-memory 1MiB")["kernels/0/cache"] ==
        "remote");
  CHECK(second.compile()["kernels/0/cache"] == "disk");
  CHECK(Machine(url + "/3").compile()["kernels/0/cache"] == "compiled");

  const std::string key = call("KEYS *").items.at(0).text;
  CHECK(call("TTL " + key).number > 13 * 24 * 3600);
  call("SETRANGE " + key + " 500 damage");
  Machine brief(url);
  brief.variables.emplace_back("KILN_REMOTE_CACHE_SECONDS=100");
  CHECK(brief.compile()["kernels/0/cache"] == "compiled");
  CHECK(call("TTL " + key).number <= 100);
  CHECK(Machine(url).compile()["kernels/0/cache"] == "remote");

  // The host's builds of the kernel and the reference, which have PTX, are shared too.
  CHECK(second.run("@examples/saxpy.yaml").verdict() == "ok");
  CHECK(second.kiln("cache stats --json")["entries"] == "3");
  CHECK(call("DBSIZE").number == 3);
}

TEST_CASE("a server that is absent, refusing or slow is bypassed, and fails no run") {
  RedisServer redis("--requirepass word");
  const Outcome refused = Machine(redis.url(":secret@")).compile();
  CHECK(refused.verdict() == "ok");
  CHECK_HAS(refused["warnings/0"], "WRONGPASS");
  CHECK(!contains(refused.output, "secret"));

  const ScratchFolder folder;
  const RemoteCacheSettings settings{parse_redis_address(redis.url(":word@"), "a test")};
  RemoteCache(settings, folder.path()).write({}, "bytes");
  redis.signal(SIGSTOP);
  RemoteCache stalled(settings, folder.path());
  // These would take three minutes if each of them waited.
  const Stopwatch watch;
  for (int i = 0; i < 200; ++i) CHECK(!stalled.read({}));
  CHECK(watch.seconds() < 60);
  CHECK_HAS(stalled.take_warning().value_or(""), "did not answer in time");
  redis.signal(SIGCONT);
  CHECK(!RemoteCache(settings, folder.path()).read({}));
  CHECK(RemoteCache(settings, "").read({}) == "bytes");

  redis.kill();
  const Outcome absent = Machine(redis.url()).compile();
  CHECK(absent.verdict() == "ok");
  CHECK_HAS(absent["warnings/0"], "Connection refused");
}

TEST_CASE("a server that refuses writes is still read") {
  // It never answers, so its replica keeps the keys that it has.
  const Socket primary = Socket::listen({"127.0.0.1", 0});
  for (const auto& [setting, warning] :
       std::vector<Named<std::string>>{{kiln::format("REPLICAOF 127.0.0.1 {}", primary.local_endpoint().port), ""},
                                       {"CONFIG SET min-replicas-to-write 1", "NOREPLICAS"},
                                       {"CONFIG SET maxmemory 1", "OOM"}}) {
    const RedisServer redis;
    const ScratchFolder folder;
    const RemoteCacheSettings settings{parse_redis_address(redis.url(), "a test")};
    RemoteCache(settings, folder.path()).write({1}, "bytes");
    redis.call(setting);

    RemoteCache cache(settings, folder.path());
    CHECK(cache.read({1}) == "bytes");
    cache.write({2}, "more");
    CHECK(!cache.read({2}));
    CHECK(cache.read({1}) == "bytes");
    const std::string said = cache.take_warning().value_or("");
    CHECK_MESSAGE((warning.empty() ? said.empty() : contains(said, warning)), said);
    CHECK(RemoteCache(settings, folder.path()).read({1}) == "bytes");
  }
}

TEST_CASE("with the example's configuration, a reader reads, and eviction spares jobs") {
  const RedisServer redis(source_path("examples/queue/redis.conf") + " --maxmemory 4mb");
  const std::string writer = "kiln:change-this-password@";
  const std::string reader = "reader:change-this-one-too@";
  CHECK(Machine(redis.url(reader)).compile()["warnings/0"] == "");
  CHECK(Machine(redis.url(writer)).compile()["kernels/0/cache"] == "compiled");
  CHECK(Machine(redis.url(reader)).compile()["kernels/0/cache"] == "remote");

  const Sandbox box;
  const Service service(box, "--queue " + redis.url(writer));
  const std::string job = service.start({{"spec", doubling_spec(doubles)}, {"device", "host"}});
  REQUIRE(eventually([&] { return redis.call("XLEN kiln:queue:1:jobs:host", writer).number == 1; }));
  RemoteCache filler({parse_redis_address(redis.url(writer), "a test")}, "");
  for (uint8_t i = 0; i < 100; ++i) filler.write({i}, std::string(100'000, 'x'));
  CHECK(redis.call("DBSIZE", writer).number < 50);
  CHECK(redis.call("XLEN kiln:queue:1:jobs:host", writer).number == 1);

  Sandbox node;
  node.variables = {"KILN_QUEUE_PASSWORD=change-this-password"};
  const Daemon worker(
      node.command(Sandbox::kiln_words("worker --allow-host --device host --queue " + redis.url("kiln:@"))));
  CHECK(service.get(job + "?wait=60")["result/status"] == "ok");
}

TEST_CASE("Redis URLs") {
  const RedisAddress full = parse_redis_address("redis://me:p%3Aa@ss@[::1]:7000/2/", "it");
  CHECK(kiln::format("{} {} {} {}", full.url.user, full.url.password, to_string(full.url.endpoint), full.database) ==
        "me p:a@ss [::1]:7000 2");
  CHECK(to_string(parse_redis_address("redis://word@cache", "it").url.endpoint) == "cache:6379");
  for (const auto& [url, cause] : {std::pair{"cache:6379", "redis://"},
                                   {"redis://:word@", "no host"},
                                   {"redis://a:99999", "port"},
                                   {"redis://a/b", "database"}}) {
    CHECK_HAS(error_from([text = url] { parse_redis_address(text, "it"); }), cause);
  }
}

}  // namespace kiln::test
