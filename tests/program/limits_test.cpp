// Input beyond a limit is refused quickly, in little memory, with the flag that raises it.
#include <filesystem>

#include "support/sandbox.hpp"

namespace kiln::test {
namespace {

std::string repeated(std::string_view text, int count) {
  std::string whole;
  while (count-- > 0) whole += text;
  return whole;
}

/// Each process gets 1.5 GiB of address space and 20 s of processor time, and is killed beyond those.
Sandbox capped_sandbox() {
  Sandbox box;
  box.launcher = {"prlimit", "--as=1610612736", "--cpu=20"};
  // Each thread reserves address space for a heap of its own.
  box.variables = {"MALLOC_ARENA_MAX=1"};
  return box;
}

void write_sparse(const Sandbox& box, const std::string& name, std::string_view start, int64_t bytes) {
  box.write(name, start);
  std::filesystem::resize_file(box.path(name), bytes);
}

TEST_CASE("each limit on a spec holds under a cap on memory and time") {
  const Sandbox box = capped_sandbox();
  std::string aliases = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 20; ++i)
    aliases += kiln::format("a{0}: &a{0} [{1}x]\n", i, repeated(kiln::format("*a{}, ", i - 1), 8));
  const std::string output = "outputs: {y: [1]}\nvariants: {v: {steps: []}}\n";
  const std::string loops =
      "outputs: {y: [1]}\nvariants: {v: {steps: [{for: i, range: [1 << 40], steps: [{for: j, range: [1 << 40], steps: "
      "[]}]}]}}";
  for (const auto& [spec, flag] : std::vector<std::pair<std::string, std::string>>{
           {aliases, "--max-spec-nodes"},
           {"name: " + repeated("[", 400'000), "--max-spec-depth"},
           {output + "dims: {N: " + repeated("1+", 400'000) + "1}", "--max-expression-bytes"},
           {output + "dims: {N: " + repeated("(", 2000) + "1" + repeated(")", 2000) + "}", "--max-expression-depth"},
           {"outputs: {y: [" + repeated("2, ", 5000) + "2]}", "--max-rank"},
           {loops, "--max-steps"},
           {output + "inputs: {x: [1 << 30, 1 << 20]}", "--max-memory-percent"}}) {
    const Outcome outcome = box.run_spec(spec);
    CHECK(outcome.code == 2);
    CHECK_HAS(outcome.verdict(), flag);
  }
  write_sparse(box, "huge.yaml", "name: a", int64_t{8} << 30);
  CHECK_HAS(box.run("huge.yaml").verdict(), "--max-spec-bytes");
  CHECK_HAS(box.kiln("bundle softmax --json --range M=1:1000000000 --range N=1:1000000000").verdict(), "--max-shapes");
}

TEST_CASE("each limit on a tensor file holds under a cap on memory and time") {
  const Sandbox box = capped_sandbox();
  const auto npy = [](const std::string& shape) {
    const std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + ")}\n";
    return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header;
  };
  write_sparse(box, "huge.npy", npy("274877906944,"), (int64_t{1} << 40) + std::ssize(npy("274877906944,")));
  write_sparse(box, "huge.csv", "1,2\n", int64_t{1} << 40);
  box.write("deep.npy", npy(repeated("1,", 17)) + "1234");
  box.write("lying.npy", npy("274877906944,"));
  for (const auto& [name, cause] : {std::pair{"huge.npy", "--max-memory-percent"},
                                    {"huge.csv", "--max-memory-percent"},
                                    {"deep.npy", "--max-rank"},
                                    {"lying.npy", "lying.npy"}}) {
    const Outcome outcome = box.run(kiln::format("@examples/saxpy.yaml --input x={}", name));
    CHECK(outcome.code == 2);
    CHECK_HAS(outcome.verdict(), cause);
  }
}

TEST_CASE("each limit on compiling and running holds under a cap on memory and time") {
  const Sandbox box = capped_sandbox();
  const auto with_header = [&](std::string_view header, const std::string& flags) {
    if (!header.empty()) box.write("extra.h", header);
    return box.run_spec(doubling_spec("out[i] = 2 * x[i];", "grid: 2, block: 128", "\n          #include \"extra.h\""),
                        flags);
  };
  write_sparse(box, "extra.h", "", int64_t{8} << 30);
  CHECK_HAS(with_header("", "").verdict(), "--max-source-bytes");

  std::string macros = "#define M0 1+\n";
  for (int i = 1; i < 12; ++i) macros += kiln::format("#define M{} {}\n", i, repeated(kiln::format("M{} ", i - 1), 8));
  macros += "__device__ int endless(int x) { return x + M11 1; }";
  CHECK_HAS(with_header(macros, "--compile-timeout 0.2").verdict(), "--compile-timeout");
  CHECK_HAS(with_header(macros, "--compile-memory 64MiB").verdict(), "--compile-memory");

  const Outcome noisy = with_header(repeated("#error " + repeated("long ", 2000) + "\n", 90), "--max-log-bytes 30KiB");
  CHECK(noisy.code == 3);
  CHECK(noisy["error/detail"].size() < 40 << 10);

  const std::string spin = "for (const auto t = clock64(); clock64() - t < 5e9;) {}";
  CHECK_HAS(box.run_spec(doubling_spec(spin), "--timeout 0.1").verdict(), "(--timeout)");
  CHECK_HAS(
      box.run_spec(replace_all(doubling_spec("out[i] = 0;"), "return 2", spin + " return 2"), "--reference-timeout 0.1")
          .verdict(),
      "(--reference-timeout)");
}

}  // namespace
}  // namespace kiln::test
