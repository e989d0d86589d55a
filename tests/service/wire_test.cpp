#include "service/wire.hpp"

#include "base/pack.hpp"
#include "report/render.hpp"
#include "support/checks.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string wire_fixture(const char* kind, int version) {
  return read_file(source_path(kiln::format("tests/fixtures/formats/{}_v{}.wire", kind, version)));
}

TEST_CASE("jobs and replies of every wire version open whole") {
  for (int version = 1; version <= wire_version; ++version) {
    INFO(version);
    const Job job = unpack_job(wire_fixture("job", version));
    CHECK(std::get<CheckRequest>(job).trials == 5);
    CHECK(request_of(job).limits.trust.files->contains("pose_transposed.cu"));

    const Reply reply = unpack_reply(job, wire_fixture("reply", version));
    CHECK_HAS(read_outcome(render(reply.result, ReportForm::json))["checks/0/failure/diagnosis/0/findings/0/text"],
              "first component negated");
    CHECK(pack_reply(job, reply, 1) == wire_fixture("reply", 1));
    CHECK_HAS(error_from([&] { unpack_reply(RunRequest{}, wire_fixture("reply", version)); }), "another kind of job");
  }
}

TEST_CASE("every command can be sent to a worker of version 1") {
  for (Job job : blank_jobs()) {
    request_of(job).settings = {{"N", "7"}};
    CHECK(pack_job(unpack_job(pack_job(job, 1))) == pack_job(job));
  }
}

struct Older {
  int kept = 1;
  KILN_FIELDS(kept)
};

struct Newer {
  std::string added;
  int kept = 1;
  KILN_FIELDS(added, kept)
};

TEST_CASE("named fields can be added, and a job's are never passed over") {
  const Newer grown = unpack<Newer>(pack_named(Older{5}), PackFormat::strictly_named);
  CHECK(grown.kept == 5);
  CHECK(grown.added.empty());
  CHECK(unpack<Older>(pack_named(Newer{"x", 6}), PackFormat::named).kept == 6);
  CHECK(unpack<Older>(pack_named(Newer{"", 7}), PackFormat::strictly_named).kept == 7);
  CHECK_HAS(error_from([] { unpack<Older>(pack_named(Newer{"x"}), PackFormat::strictly_named); }), "sets 'added'");
}

}  // namespace
}  // namespace kiln::test
