// Files as people save them: each gives what the clean file gives, or a message that names the cause.
#include "support/sandbox.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln::test {
namespace {

std::string format_fixture(const std::string& name) { return source_path("tests/fixtures/formats/" + name); }

/// "[2, 2] 1 2 3 4", or the error without its file.
std::string table_of(std::string_view bytes, size_t rank = 2) {
  const Sandbox box;
  box.write("t", bytes);
  std::string text;
  const auto error = attempt([&] {
    const Array array = read_tensor_file(box.path("t"), {"x", rank}, {}).array;
    text = to_string(array.shape);
    for (const double value : array.values(0, array.count())) text += kiln::format(" {}", value);
  });
  return error ? kiln::format("{}: {}", error->where.line, error->what()) : text;
}

std::string as_utf16(std::string_view text) {
  std::string bytes = "\xff\xfe";
  for (const char c : text) bytes.append({c, '\0'});
  return bytes;
}

TEST_CASE("a matrix is the same however its text was saved") {
  for (const char* text : {"1,2.5\n-3,4e0", "1\t2.5\r\n-3\t4\r\n", "\xef\xbb\xbfx,y\n1,2.5\n-3,4\n\n",
                           "# made by savetxt\n 1.0  2.5\n-3.0  4.0\n", "Results\na;b\n1;2,5\n-3;4\n;\n",
                           ",a,b\n0,1,2.5\n1,-3,4\n", "\"1\",\"2.5\",\n\"\u22123\",\"+4\",\n"}) {
    CHECK_MESSAGE(table_of(text) == "[2, 2] 1 2.5 -3 4", text);
  }
  CHECK(table_of(as_utf16("a\tb\r\n1\t2.5\r\n-3\t4\r\n")) == "[2, 2] 1 2.5 -3 4");
  CHECK(table_of("x\n1\n2\n", 1) == "[2] 1 2");
  CHECK(table_of("1,2\n3,4\n", 3) == "[1, 2, 2] 1 2 3 4");
}

TEST_CASE("a file that cannot be a tensor says why, and where") {
  CHECK(table_of("1,2\n3\n4,5") == "2: this row has 1 value, and line 1 has 2");
  CHECK(table_of("1,2,3\n4,,6\n") == "2: column 2 is empty, and a number is needed");
  CHECK(table_of("1,2\n3,n/a\n") == "2: column 2 is 'n/a', and a number is needed");
  CHECK(table_of("1,2\n#DIV/0!,4\n") == "2: column 1 is '#DIV/0!', and a number is needed");
  CHECK_HAS(table_of("1,234;5\n6;7"), "1: the comma in '1,234' may mark decimals or thousands");
  CHECK_HAS(table_of(""), "no rows of numbers");
  CHECK_HAS(table_of("\x89HDF\r\n"), "an HDF5 file");
  for (const char* name : {"compressed.npz", "two.safetensors"}) {
    const std::string whole = read_file(format_fixture(name));
    CHECK_MESSAGE(table_of(whole.substr(0, whole.size() - 9)).starts_with("0: "), name);
  }
  std::string altered = read_file(format_fixture("stored.npz"));
  altered[altered.find("\x93NUMPY") + 140] ^= 1;
  CHECK_HAS(table_of(altered), "damaged");
}

TEST_CASE("archives give their members, by name or all at once") {
  const Sandbox box;
  box.write("spec.yaml", R"(
dims: {A: 1, B: 1, C: 1}
inputs: {x: [A, B, C]}
outputs: {y: [A, B, C]}
variants: {v: {steps: [{copy: {from: x, to: y}}]}})");
  for (const char* name : {"stored.npz", "compressed.npz", "two.safetensors"}) {
    const std::string path = format_fixture(name);
    const Outcome outcome = box.run(kiln::format("spec.yaml --input {0} --expect {0} --output-dir out", path));
    INFO(name);
    CHECK(outcome.verdict() == "ok");
    CHECK(box.load("out/y.npy").shape == Shape{2, 3, 4});
    CHECK(box.load("out/y.npy").at(23) == 23);
    CHECK(box.run(kiln::format("spec.yaml --input x={}:y", path))["dims/C"] == "4");
    CHECK_HAS(box.run(kiln::format("spec.yaml --input x={}:z", path)).verdict(), "no tensor 'z'");
  }
}

TEST_CASE("a spec and its source are the same however they were saved") {
  const Sandbox box;
  const std::string spec = R"(dims: {N: 1_000}
dtypes: [float32, fp16]
inputs: {x: &vector {shape: [N]}}
outputs: {out: {<<: *vector, atol: 1e-5}}
reference: {steps: [{map: out(i), code: "return -x(i);"}]}
variants: {v: {steps: [{kernel: k, source: k.cu, grid: 10, block: 100, args: [x, out]}]}}
)";
  const std::string source =
      "#define I \\\n  blockIdx.x * 100 + threadIdx.x\n__global__ void k(const float* x, float* out) { out[I] = -x[I]; "
      "}\n";
  const auto windows = [](const std::string& text) { return replace_all(text, "\n", "\r\n"); };
  for (const auto& save : std::vector<std::function<std::string(const std::string&)>>{
           windows, [](auto& text) { return "\xef\xbb\xbf" + text; },
           [&](auto& text) { return as_utf16(windows(text)); }}) {
    box.write("k.cu", save(source));
    const Outcome outcome = box.run_spec(save(spec));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["dims/N"] == "1000");
    CHECK(outcome.number("outputs/out/atol") == 1e-5);
  }
}

}  // namespace
}  // namespace kiln::test
