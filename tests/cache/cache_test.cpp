#include "cache/cache.hpp"

#include "cache/entry.hpp"
#include "compile/stored_binary.hpp"
#include "os/files.hpp"
#include "support/checks.hpp"

namespace kiln::test {
namespace {

/// "origin:bytes", or "miss".
std::string look_up(Cache& cache, const Digest& key) {
  const auto hit = cache.find(key);
  return hit ? kiln::format("{}:{}", name_of(hit->origin), *hit->bytes) : "miss";
}

TEST_CASE("an entry comes from disk once and then from memory") {
  const ScratchFolder folder;
  Cache({folder.path()}).store(sha256("key"), "payload");
  Cache cache({folder.path()});
  CHECK(look_up(cache, sha256("key")) == "disk:payload");
  CHECK(look_up(cache, sha256("key")) == "memory:payload");
  CHECK(look_up(cache, sha256("other")) == "miss");
}

TEST_CASE("an entry that is cut, altered anywhere or misnamed is a miss") {
  const ScratchFolder folder;
  const Digest key = sha256("key");
  write_entry(folder / "entry", key, "payload");
  const std::string good = read_file(folder / "entry");
  CHECK_FALSE(read_entry(folder / "entry", sha256("other")));
  for (size_t at = 0; at < good.size(); ++at) {
    std::string altered = good;
    altered[at] ^= 1;
    for (const std::string& damaged : {altered, good.substr(0, at)}) {
      write_file(folder / "entry", {damaged});
      CHECK_FALSE(read_entry(folder / "entry", key));
    }
  }
}

TEST_CASE("a cache that cannot be written warns once and works from memory") {
  const ScratchFolder folder;
  write_file(folder / "file", {""});
  Cache cache({folder / "file"});
  cache.store(sha256("a"), "1");
  CHECK(cache.take_warning());
  cache.store(sha256("b"), "2");
  CHECK_FALSE(cache.take_warning());
  CHECK(look_up(cache, sha256("b")) == "memory:2");
}

TEST_CASE("a version 1 cache entry opens") {
  CHECK(read_entry(source_path("tests/fixtures/formats/entry_v1.kiln"), sha256("key")).value_or("") == "payload");
}

TEST_CASE("a kernel that either version stored is read whole") {
  for (const char* name : {"entry_v1_kernel.kiln", "entry_v2_kernel.kiln"}) {
    const std::string entry = read_file(source_path(path_in("tests/fixtures/formats", name)));
    const Binary binary = from_payload(entry.substr(entry_header({}, "").size()));
    CHECK_HAS(binary.entry, "scale");
    CHECK(binary.image.starts_with("\177ELF"));
    CHECK(binary.resources.registers > 0);
  }
}

}  // namespace
}  // namespace kiln::test
