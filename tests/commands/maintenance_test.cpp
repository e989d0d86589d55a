// kiln cache, bundle and doctor.
#include <filesystem>

#include "cache/entry.hpp"
#include "cache/folder.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("the cache commands touch only Kiln's own files") {
  Sandbox box;
  box.use_own_cache();
  CHECK(box.kiln("cache clear --json")["entries"] == "0");
  CHECK_FALSE(fs::exists(box.path("cache")));
  for (const char* n : {"1", "2", "3"}) REQUIRE(box.kiln(kiln::format("compile softmax -DN={}", n)).code == 0);

  const std::string name = "ab" + std::string(62, '0') + ".kiln";
  const std::vector<std::string> foreign{"cache/notes.txt",
                                         "cache/kernels/mine.kiln",
                                         "cache/kernels/ab/mine.kiln",
                                         "cache/kernels/cd/" + name,
                                         "cache/kernels/ab/" + name + ".bak",
                                         "cache/tuning/a/b.json",
                                         "linked/00/00" + name.substr(2),
                                         "linked/target"};
  for (const std::string& path : foreign) box.write(path, "mine");
  fs::create_symlink(box.path("linked/target"), box.path("cache/kernels/ab/" + name));
  std::error_code taken;
  fs::create_directory_symlink(box.path("linked/00"), box.path("cache/kernels/00"), taken);

  const Outcome listed = box.kiln("cache list --json");
  CHECK(listed["entries"] == "3");
  CHECK(listed["tuning_records"] == "1");
  CHECK(listed["kernels/0/name"] == "softmax<float, 3, 1, 2, 128>");
  CHECK_HAS(box.kiln("cache").output, "kernels   3 entries");

  const std::vector<StoredEntry> entries = CacheFolder(box.path("cache")).entries();
  write_file(entries.at(0).path, {"cut"});
  const Outcome verified = box.kiln("cache verify --json");
  CHECK(verified["damaged/0/key"] == listed["kernels/0/key"]);
  CHECK(verified["entries"] == "2");
  CHECK(box.kiln("cache prune --json")["removed_entries"] == "0");
  CHECK(box.kiln(kiln::format("cache prune --json --max-cache-size {}", entries.at(1).bytes))["entries"] == "1");
  CHECK(box.kiln("cache list --json")["kernels/0/key"] == listed["kernels/1/key"]);
  CHECK(box.kiln("cache clear --json")["entries"] == "0");
  for (const std::string& path : foreign) CHECK(read_file(box.path(path)) == "mine");
  CHECK(fs::is_symlink(box.path("cache/kernels/ab/" + name)));

  CHECK_HAS(box.kiln("cache clean").errors, "did you mean 'clear'");
  box.variables.emplace_back("KILN_CACHE_SIZE=lots");
  CHECK_HAS(box.kiln("cache").errors, "KILN_CACHE_SIZE is 'lots'");
}

TEST_CASE("an entry that is cut, altered or foreign is replaced, and a failure is not kept") {
  Sandbox box;
  box.use_own_cache();
  const auto origin = [&] { return box.kiln("compile softmax --json")["kernels/0/cache"]; };
  REQUIRE(origin() == "compiled");
  const StoredEntry entry = CacheFolder(box.path("cache")).entries().at(0);
  const std::string good = read_file(entry.path);
  for (const std::string& bad : {good.substr(0, good.size() / 2), replace_all(good, "softmax", "softmix"),
                                 read_file(source_path("tests/fixtures/formats/entry_v1.kiln")), std::string()}) {
    write_file(entry.path, {bad});
    if (bad.empty()) write_entry(entry.path, entry.key, "sound, but no binary");
    CHECK(origin() == "compiled");
    CHECK(origin() == "disk");
  }
  CHECK(box.kiln("compile @examples/faults/typo.yaml").code == 3);
  CHECK(box.kiln("cache --json")["entries"] == "1");
}

TEST_CASE("a full disk gives one warning, and the run goes on") {
  Sandbox box;
  box.use_own_cache();
  box.launcher = {"bash", "-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" \"$@\""};
  const Outcome outcome = box.kiln("compile gp_posterior --variant library --json");
  CHECK(outcome.verdict() == "ok");
  CHECK_HAS(outcome["warnings/0"], "not being cached on disk");
  CHECK(outcome["warnings/1"].empty());
  CHECK(CacheFolder(box.path("cache")).entries().empty());
}

DEVICE_TEST_CASE("a bundle runs with no toolkit, no source and no cache") {
  Sandbox box(device);
  box.write("kernel.cu",
            "template <int N> __global__ void k(const float* x, float* out) { out[blockIdx.x] = x[blockIdx.x] * N; }");
  box.write("problem.yaml", R"(dims: {N: 4}
inputs: {x: [N]}
outputs: {out: [N]}
reference: {steps: [{map: out(i), code: "return N * x(i);"}]}
cases: {large: {N: 100}})");
  box.write("mine.yaml", R"(problem: problem.yaml
variants: {one: {steps: [{kernel: k<N>, source: kernel.cu, grid: [N], block: [1], args: [x, out]}]}})");
  const std::string arch = device == "host" ? "host" : box.kiln("devices --json")["devices/0/arch"];
  REQUIRE(box.kiln("bundle mine.yaml --json --arch sm_75," + arch).verdict() == "ok");
  const Outcome ranged = box.kiln("bundle mine.yaml --json -o out/ranged --range N=3:9:3 --arch " + arch);
  CHECK(ranged["targets/0/shapes"] == "3");
  CHECK(ranged["targets/0/kernels"] == "5");
  CHECK_HAS(box.kiln("bundle mine.yaml -o kernel.cu").errors, "not written over");

  for (const char* file : {"kernel.cu", "problem.yaml", "mine.yaml"}) fs::remove(box.path(file));
  box.use_own_cache();
  box.variables.insert(box.variables.end(), {"KILN_CUDA_HOME=/nowhere", "KILN_HOST_CXX=none"});
  for (const char* arguments : {"problem.bundle", "problem.bundle --case large", "out/ranged -DN=6"}) {
    const Outcome outcome = box.run(arguments);
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["checked"] == "true");
    CHECK(outcome["kernels/0/cache"] == "bundle");
  }
  CHECK_HAS(box.run("out/ranged -DN=5").verdict(), "unsupported: mine.yaml:2: the bundle has no k<5> for " + arch);
  CHECK(box.kiln("compile problem.bundle --arch sm_75 --json")["kernels/0/cache"] == "bundle");
  CHECK_HAS(box.kiln("compile problem.bundle --arch sm_70").errors, "make it again with --arch sm_70");
}

TEST_CASE("bundle refuses ranges that make no sense") {
  const Sandbox box;
  for (const auto& [arguments, message] : {std::pair{"--range N=5", "NAME=LOW:HIGH"},
                                           {"--range N=9:5", "cannot go from 9 to 5"},
                                           {"--range Q=1:2", "has no dim 'Q'"},
                                           {"--range N=1:2,N=3:4", "given twice"},
                                           {"--range N=1:1000 --range M=1:1000", "--max-shapes"},
                                           {"--range N=0:0", "outside its range"},
                                           {"--arch sm_90,volta", "not a GPU architecture"},
                                           {"--dtype f32,f64 --case f32", "has no dtype f64"}}) {
    CHECK_HAS(box.kiln(kiln::format("bundle softmax --json {}", arguments)).verdict(), message);
  }
  CHECK_FALSE(fs::exists(box.path("softmax.bundle")));
}

TEST_CASE("bundles of every version open, and a damaged or later one is refused") {
  const Sandbox box;
  std::string good;
  for (const int version : {1, 2}) {
    good = read_file(source_path(kiln::format("tests/fixtures/formats/bundle_v{}.bundle", version)));
    box.write("good", good);
    // Its variant has a kernel, a map, a strided copy and a fill.
    const Outcome outcome = box.kiln("compile good --arch sm_89 --json");
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["arch"] == "sm_80");
    CHECK(outcome["kernels/3/cache"] == "bundle");
  }

  for (const size_t at : {size_t{7}, size_t{8}, size_t{45}, good.size() - 1}) {
    box.write("cut", good.substr(0, at));
    CHECK_HAS(box.kiln("compile cut --json").verdict(), "damaged or cut short");
    std::string altered = good;
    altered[at] ^= 1;
    box.write("altered", altered);
    CHECK_HAS(box.kiln("compile altered --json").verdict(), at == 7 ? "format version 3" : "damaged or cut short");
  }
}

GPU_TEST_CASE("a version 1 bundle runs") {
  const Outcome outcome = Sandbox("cuda:0").run("@tests/fixtures/formats/bundle_v1.bundle");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["checked"] == "true");
}

DEVICE_TEST_CASE("doctor says what is missing and how to get it") {
  Sandbox box;
  box.use_own_cache();
  const Outcome healthy = box.kiln("doctor --json");
  CHECK(healthy.verdict() == "ok");
  CHECK(healthy["checks/" + device + "/ok"] == "true");

  box.write("file", "");
  box.variables = {"KILN_CUDA_HOME=/nowhere", "KILN_CACHE_DIR=" + box.path("file")};
  const Outcome lacking = box.kiln("doctor --json");
  CHECK(lacking.code == 5);
  CHECK_HAS(lacking["checks/nvrtc/remedy"], "cuda-toolkit");
  CHECK_HAS(lacking["checks/cache/remedy"], "KILN_CACHE_DIR");
  CHECK_HAS(box.kiln("doctor").output, "missing  nvrtc");
}

}  // namespace
}  // namespace kiln::test
