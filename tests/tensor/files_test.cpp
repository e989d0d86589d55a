// Files as people save them: each gives what the clean file gives, or a message that names the cause.
#include <bit>
#include <ctime>

#include "support/daemons.hpp"
#include "tensor/convert.hpp"
#include "tensor/tensor_file.hpp"

namespace kiln::test {
namespace {

std::string format_fixture(const std::string& name) { return source_path("tests/fixtures/formats/" + name); }

/// The error from reading a file of these bytes.
std::string refusal_of(std::string_view bytes) {
  const Sandbox box;
  box.write("t", bytes);
  return error_from([&] { read_tensor_file(box.path("t"), {"x"}, {}); });
}

std::string safetensors_of(const std::string& header, std::string_view data) {
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{header.size()});
  return (std::string(length.begin(), length.end()) + header).append(data);
}

std::string copying_spec(std::string_view dtype) {
  return kiln::format(R"(
dims: {{N: 1}}
inputs: {{x: {{shape: [N], dtype: {0}}}}}
outputs: {{y: {{shape: [N], dtype: {0}}}}}
variants: {{v: {{steps: [{{copy: {{from: x, to: y}}}}]}}}})",
                      dtype);
}

std::string as_utf16(std::string_view text) {
  std::string bytes = "\xff\xfe";
  for (const char c : text) bytes.append({c, '\0'});
  return bytes;
}

TEST_CASE("a tensor file that is foreign or damaged says so") {
  CHECK_HAS(refusal_of("\x89HDF\r\n"), "an HDF5 file");
  for (const char* name : {"compressed.npz", "two.safetensors"}) {
    const std::string whole = read_file(format_fixture(name));
    CHECK_HAS(refusal_of(whole.substr(0, whole.size() - 9)), "cut short");
  }
  std::string altered = read_file(format_fixture("stored.npz"));
  altered[altered.find("\x93NUMPY") + 140] ^= 1;
  CHECK_HAS(refusal_of(altered), "damaged");
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  CHECK_HAS(refusal_of(safetensors_of(R"({"x": {"dtype": "F32", "shape": )" + deep + "}}", "")),
            "not a list of counts");
}

TEST_CASE("a tensor file's header is read in linear time") {
  const Sandbox box;
  const auto cost_of = [&](int members) {
    std::string header = "{";
    for (int i = 0; i < members; ++i) header += kiln::format(R"("{}": {{}},)", i);
    header.back() = '}';
    box.write("t", safetensors_of(header, ""));
    const std::clock_t start = std::clock();
    CHECK(std::ssize(list_tensor_file(box.path("t"), {})) == members);
    return std::clock() - start;
  };
  // In processor time, the ratio is about 40 on any machine. If the time were quadratic, it would be 1,600.
  CHECK(cost_of(40'000) < 400 * cost_of(1'000));
}

TEST_CASE("a tensor file of any integer type is converted") {
  const Sandbox box;
  for (const DType dtype : {DType::i16, DType::u16, DType::u64}) {
    box.save("x.npy", dtype, {2}, {3, 32767});
    const std::string header = kiln::format(R"({{"x": {{"dtype": "{}", "shape": [2], "data_offsets": [0, {}]}}}})",
                                            info_of(dtype).safetensors, 2 * size_of(dtype));
    const std::string npy = read_file(box.path("x.npy"));
    box.write("x.safetensors", safetensors_of(header, npy.substr(npy.size() - 2 * size_of(dtype))));
    for (const std::string name : {"x.npy", "x.safetensors"}) {
      const Outcome outcome = box.run_spec(copying_spec("f32"), "--output-dir out --input x=" + name);
      CHECK_HAS(outcome.output, kiln::format("converted from {} to f32", name_of(dtype)));
      CHECK(box.load("out/y.npy").values(0, 2) == std::vector<double>{3, 32767});
    }
  }
}

TEST_CASE("a tensor file's 64-bit integers arrive exactly, or are refused") {
  const Sandbox box;
  const auto run = [&](const char* dtype, const char* text, const std::string& flags = "") {
    box.write("x.csv", text);
    return box.run_spec(copying_spec(dtype), "--input x=x.csv --output-dir out" + flags).verdict();
  };
  CHECK(run("u64", "18446744073709551615") == "ok");
  CHECK(exact_at(box.load("out/y.npy"), 0) == UINT64_MAX);
  CHECK(run("u64", "9223372036854775807") == "ok");
  CHECK(box.run_spec(copying_spec("i64"), "--input x=out/y.npy --output-dir signed").verdict() == "ok");
  CHECK(exact_at(box.load("signed/y.npy"), 0) == INT64_MAX);
  CHECK_HAS(run("i64", "9223372036854775809"), "cannot hold the file's 9223372036854775809 at [0]");
  CHECK_HAS(run("i64", "-9223372036854775809"), "cannot hold");
  CHECK_HAS(run("u64", "-1"), "cannot hold the file's -1");
  box.write("y.csv", "9007199254740992");
  CHECK_HAS(run("u64", "9007199254740993", " --expect y=y.csv"), "wrong_result");
}

TEST_CASE("narrowing a tensor file warns if it merges distinct values") {
  const Sandbox box;
  const auto warnings_for = [&](const char* dtype, const std::string& name) {
    const std::string first =
        box.run_spec(copying_spec(dtype), kiln::format("--input x={0} --expect y={0}", name))["warnings/0"];
    // A warning about a file comes before the one that a copy would pass.
    return first.starts_with(name) ? first : "";
  };
  box.write("times.csv", "1700000000\n1700000001.25\n1700000061.25\n1700000125\n1700000125\n");
  box.save("times.npy", DType::f64, {5}, {1700000000, 1700000001.25, 1700000061.25, 1700000125, 1700000125});
  for (const std::string name : {"times.csv", "times.npy"}) {
    CHECK(warnings_for("f32", name) ==
          name + ": as f32, 4 distinct values of 'x' became 2; values up to 61.2 apart are now equal");
    CHECK(warnings_for("f64", name).empty());
  }
  box.write("ids.csv", "9007199254740992\n9007199254740993\n");
  CHECK_HAS(warnings_for("f64", "ids.csv"), "2 distinct values of 'x' became 1");
  box.write("tenths.csv", "0.1\n0.2\n0.2\n");
  CHECK(warnings_for("f32", "tenths.csv").empty());
}

TEST_CASE("a tensor file's path may contain '='") {
  const Sandbox box;
  box.write("lr=0.1/data", safetensors_of(R"({"x": {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]}})", "abc"));
  for (const std::string word : {"./lr=0.1/data", "lr=0.1/data", "x=lr=0.1/data"}) {
    CHECK_MESSAGE(box.run_spec(copying_spec("u8"), "--input " + word)["dims/N"] == "3", word);
  }
  CHECK_HAS(box.run("spec.yaml --input z=lr=0.1/data").verdict(), "no input 'z'");

  const Service service(box);
  for (const std::string word : {"./lr=0.1/data", "=./lr=0.1/data", "x=./lr=0.1/data"}) {
    const Outcome outcome = service.post("run", {{"spec", copying_spec("u8")}, {"inputs", {word}}});
    CHECK_HAS(outcome.verdict(), "./lr=0.1/data");
    CHECK_HAS(outcome.verdict(), "not among the request's files");
  }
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

TEST_CASE("a spec, its source and its table are the same however they were saved") {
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
    box.write("x.csv", save("x\n1\n2\n"));
    CHECK(read_tensor_file(box.path("x.csv"), {}, {}).array.values(0, 2) == std::vector<double>{1, 2});
    const Outcome outcome = box.run_spec(save(spec));
    CHECK(outcome.verdict() == "ok");
    CHECK(outcome["dims/N"] == "1000");
    CHECK(outcome.number("outputs/out/atol") == 1e-5);
  }
}

}  // namespace
}  // namespace kiln::test
