#include "fuzz/targets.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/hash.hpp"
#include "base/pack.hpp"
#include "base/text.hpp"
#include "cache/bundle.hpp"
#include "cache/entry.hpp"
#include "cache/redis.hpp"
#include "commands/compare.hpp"
#include "compile/diagnostics.hpp"
#include "compile/options.hpp"
#include "compile/resources.hpp"
#include "compile/sanitizer_log.hpp"
#include "compile/stored_binary.hpp"
#include "device/host/ptx/kernel.hpp"
#include "os/files.hpp"
#include "plan/plan.hpp"
#include "select/tuning_record.hpp"
#include "service/api/base64.hpp"
#include "service/api/call.hpp"
#include "service/api/mcp_reader.hpp"
#include "service/api/schema.hpp"
#include "service/http/guard.hpp"
#include "service/wire.hpp"
#include "source/declarations.hpp"
#include "source/device_source.hpp"
#include "source/includes.hpp"
#include "source/python.hpp"
#include "source/shims.hpp"
#include "source/signature.hpp"
#include "tensor/tensor_file.hpp"
#include "trace/datum.hpp"
#include "trace/launcher_compiler.hpp"
#include "verify/diagnosis/edits.hpp"
#include "verify/repair/kernel_edits.hpp"

namespace kiln::test {
namespace {

using Seeds = std::vector<std::string>;

/// Small, so that no one input takes long.
const Limits tight_limits{.steps = 200, .memory_percent = 1};

class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : fd_(memory_file(bytes)) {}
  [[nodiscard]] std::string path() const { return kiln::format("/proc/self/fd/{}", fd_.get()); }

 private:
  Descriptor fd_;
};

/// Runs `work`, which may throw Kiln's own errors and nothing else.
void tolerate(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (*error.what() == '\0') std::abort();
  }
}

Seeds files_in(const std::string& root, std::initializer_list<const char*> folders, std::string_view ending) {
  Seeds seeds;
  for (const char* folder : folders) {
    for (const std::string& name : list_folder(path_in(root, folder))) {
      if (name.ends_with(ending)) seeds.push_back(read_file(path_in(path_in(root, folder), name)));
    }
  }
  return seeds;
}

Seeds format_fixtures(const std::string& root, std::string_view ending) {
  return files_in(root, {"tests/fixtures/formats"}, ending);
}

void parse_expression(std::string_view bytes) {
  const Scope scope{.values = {{"N", int64_t{100}}, {"a", 0.5}, {"T", DType::f32}},
                    .tensors = {{"K", DType::f32, {4, 10, 6}}}};
  const Expression expression(std::string(bytes), {"input", 1}, {});
  if (is_view(expression.root(), scope)) {
    std::ignore = evaluate_view(expression.root(), scope).is_dense();
  } else {
    to_source(expression.value(scope));
  }
}

void parse_and_plan(std::string_view bytes) {
  // From a list of files, so that `problem` reads no other.
  const Spec spec = parse_spec({{"input.yaml", decode_text(bytes)}}, tight_limits);
  const Instance instance = instantiate(spec, {}, nominal_target(default_arch));
  if (spec.problem.reference) build_plan(*spec.problem.reference, instance, {DType::f64, true}, tight_limits);
  for (const VariantSpec& variant : spec.variants) {
    build_plan(variant.plan, instance, {.params = resolve_params(variant, instance, {})}, tight_limits);
  }
}

void parse_tensors(std::string_view bytes) {
  const MemoryFile file(bytes);
  std::vector<std::string> members = list_tensor_file(file.path(), tight_limits);
  members.resize(std::clamp<size_t>(members.size(), 1, 4));
  for (const std::string& member : members) {
    // The wanted shape decides between the readings of a table.
    for (const WantedTensor& wanted : {WantedTensor{member}, {member, {std::nullopt}}, {member, {2, 2}}}) {
      tolerate([&] {
        const Array array = read_tensor_file(file.path(), wanted, tight_limits).array;
        if (array.count() > 0) std::ignore = array.at(array.count() - 1);
      });
    }
  }
}

void parse_source(std::string_view bytes) {
  const std::string text(bytes);
  find_includes(text);
  tolerate([&] { nvrtc_options({.options = {text}}); });
  const std::vector<std::string_view> tokens = tokenise(bytes);
  for (const Declaration& found : find_declarations(tokens).value_or(std::vector<Declaration>{})) {
    split_at_commas(found.parameters);
  }
  const std::array files{SourceFile{"input.cu", text}};
  DeviceSource source({files, "input.cu"}, {.roots = "doubled with_accessors"});
  const std::array errors{CompilerMessage{{"input.cu", 1}, "JIT mode"}};
  for (int pass = 0; pass < 3 && source.revise(errors); ++pass) std::ignore = source.text(true);
}

void parse_host_part(std::string_view bytes) {
  Unit unit;
  unit.files.push_back({"kiln.unit/k1.cu", std::string(bytes)});
  unit.map.starts.push_back({"kiln.unit/k1.cu", {"input.cu", 1}});
  host_compile_failure(bytes, host_part_of(unit));
}

void parse_python(std::string_view bytes) { read_python_extension(bytes, "input.py"); }

void parse_datum(std::string_view bytes) {
  decode_datum(bytes, [](int64_t) { return View{}; });
}

void parse_log(std::string_view bytes) {
  const SourceMap map{{"spec.yaml", 3}, {{"kiln.unit/k1.code", {"spec.yaml", 9}}}};
  compile_failure(bytes, map);
  read_sanitizer_log(bytes, [&](std::string_view, const Location& place) { return map.locate(place); });
  read_resources("k", bytes, bytes);
  parse_signature(bytes);
}

void parse_ptx(std::string_view bytes) {
  ptx::decode_for_any_load({.binary = {.ptx = std::string(bytes), .entry = "k"}});
}

void parse_stored(std::string_view bytes) {
  tolerate([&] { read_tuning_record(MemoryFile(bytes).path()); });
  tolerate([&] { from_payload(bytes); });
  read_entry(MemoryFile(bytes).path(), {});
  // With its checksum made right, or nothing would get past that.
  if (bytes.size() < 40) return;
  const std::string_view rest = bytes.substr(40);
  read_bundle(MemoryFile(std::string(bytes.substr(0, 8)).append(bytes_of(sha256(rest))).append(rest)).path());
}

void parse_request(std::string_view bytes) {
  tolerate([&] { parse_redis_address(bytes, "a test"); });
  tolerate([&] { parse_http_url(bytes, "a test"); });
  tolerate([&] { from_base64(std::string(bytes)); });
  tolerate([&] { nvrtc_options({.options = {std::string(bytes)}}, {std::make_shared<SentFiles>()}); });
  static const Catalog catalog({}, {});
  static const OrderedJson schema = request_schema("check");
  const OrderedJson json = parse_json(bytes);
  validate(json, schema);
  read_call("check", json, catalog);
}

void parse_wire(std::string_view bytes) {
  tolerate([&] { unpack_job(bytes); });
  unpack_reply(CheckRequest{}, bytes);
}

void parse_mcp(std::string_view bytes) {
  const auto check = [](const McpLine& line) {
    if (!std::ranges::all_of(line.ids, is_request_id)) std::abort();
    if (line.flaw.empty() && line.is_batch != line.json.is_array() && line.json.is_structured()) std::abort();
  };
  McpReader reader(check, 1000);
  reader.add(bytes);
  reader.add("\n");
}

void parse_http(std::string_view bytes) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) std::abort();
  const Socket client(own_descriptor(ends[0]));
  HttpStream server{Connection(Socket(own_descriptor(ends[1])))};
  std::ignore = client.send(bytes, Deadline(0));
  client.stop_sending();
  try {
    while (const auto request = server.read_head(1000, 0)) {
      server.read_body(0);
      guard_request(*request, request->method == "POST" ? "token" : "");
    }
  } catch (const HttpError& refusal) {
    if (refusal.message.empty()) std::abort();
  }
}

template <void (*parse)(std::string_view)>
void tolerant(std::string_view bytes) {
  tolerate([&] { parse(bytes); });
}

void parse_report(std::string_view bytes) { parse_saved_runs(bytes, "report.json"); }

/// As a map's code, which is then evaluated as it is and with some of its edits.
void evaluate_map(std::string_view bytes) {
  const Scope scope{{{"N", int64_t{3}}, {"a", 0.5}}, {{"x", DType::f64, {3, 3}}, {"y", DType::f64, {3}}}};
  const Arrays inputs{{"x", Array(DType::f64, {3, 3})}};
  const ReferenceCode code(
      {.steps = {{.action = MapSpec{.target = "y", .indices = {"i"}, .code = {std::string(bytes)}}}}}, scope);
  const std::vector<Edit> edits = list_edits(code, {{"N", 3}});
  for (size_t i = 0; i <= edits.size(); i += edits.size() / 4 + 1) {
    tolerate([&] {
      Evaluator(i < edits.size() ? edited(code, edits[i], 1) : code, inputs, {.most_passes = 100}).value("y", 1);
    });
  }
}

void edit_kernel(std::string_view bytes) {
  const KernelEdits list(bytes, "k");
  std::ignore = list.switchable(1);
  for (size_t i = 0; i < list.edits.size(); i += list.edits.size() / 16 + 1) std::ignore = list.edited(list.edits[i]);
}

constexpr std::array<FuzzTarget, 20> targets{{
    {"kernel", edit_kernel,
     [](const std::string&) -> Seeds {
       return {
           "__device__ float f(float& v) { do v = -v; while (v < 1e-5f); return (T)std::exp(v); } "
           "__global__ void k(const T* x, int n) { short s = 0, t[2]; for (int i = threadIdx.x; i < n; ++i) "
           "if (i && n) s += f(x[i / 2]) ? 1 : static_cast<int>(2.f); else { t[0].y = 1; } }"};
     }},
    {"report", tolerant<parse_report>,
     [](const std::string&) -> Seeds {
       return {
           R"({"runs": [{"status": "ok", "dims": {"N": 1}, "timing": {"median_us": 1, "p10_us": 1, "p90_us": 2, "samples": 5}}]})"};
     }},
    {"map", tolerant<evaluate_map>,
     [](const std::string&) -> Seeds {
       return {
           "real s = 0, t[2] = {1e-5, .5f}; for (int j = 0; j <= i && j < N; ++j) s += x(i, j) / sqrt(a + t[j % 2]); "
           "return s;",
           "auto f = [&](int k) { return k > 0 ? y(k--) : -INFINITY; }; while (i) { if (!f(1)) break; else continue; } "
           "return (T)std::max(1, 2);"};
     }},
    {"expression", tolerant<parse_expression>,
     [](const std::string&) -> Seeds {
       return {"T == f32 && N > 1_000 ? ceil_div(N, 0x10) << 2 : -round_up(N, 8) % 3", "K[:, 1:N:2, -1]",
               "min(floor(sqrt(a * 1e-5)), log2(next_pow2(N)), stride(K, 1) / sizeof(T)) || !true"};
     }},
    {"spec", tolerant<parse_and_plan>,
     [](const std::string& root) {
       return files_in(root, {"specs", "examples", "tests/fixtures/formats", "tests/fixtures/kernels"}, ".yaml");
     }},
    {"npy", tolerant<parse_tensors>, [](const std::string& root) { return format_fixtures(root, ".npy"); }},
    {"npz", tolerant<parse_tensors>, [](const std::string& root) { return format_fixtures(root, ".npz"); }},
    {"safetensors", tolerant<parse_tensors>,
     [](const std::string& root) { return format_fixtures(root, ".safetensors"); }},
    {"table", tolerant<parse_tensors>,
     [](const std::string&) -> Seeds {
       return {",a,b\r\n0,1.5,\"2\"\r\n1,-3e-2,nan\r\n",
               "title\nx;y\n1,5;2,250\n",
               "# c\n1 2  3\n4 5 6\n",
               "1\t2\n3\t4",
               "v\n1,5\n2,250\n",
               "\"a\" \"b\"\n\"1\" TRUE NA\n\"2\" FALSE 2\n",
               "0,1\n2,3\n4,5\n,\n",
               "18446744073709551615\n1e3\n"};
     }},
    {"source", tolerant<parse_source>,
     [](const std::string& root) {
       return files_in(root, {"tests/fixtures/kernels/foreign", "kernel_sources/softmax"}, "");
     }},
    {"host_part", tolerant<parse_host_part>,
     [](const std::string& root) { return files_in(root, {"examples/launchers"}, ".cu"); }},
    {"python", tolerant<parse_python>,
     [](const std::string& root) { return files_in(root, {"examples/launchers"}, ".py"); }},
    {"datum", tolerant<parse_datum>,
     [](const std::string&) -> Seeds {
       return {encode_datum(Datum::list({1, 2.5, Datum::text("a"), Datum::list({})}), {})};
     }},
    {"log", tolerant<parse_log>,
     [](const std::string& root) { return files_in(root, {"tests/fixtures/logs"}, ".txt"); }},
    {"ptx", tolerant<parse_ptx>,
     [](const std::string& root) { return files_in(root, {"tests/fixtures/kernels/ptx"}, ".ptx"); }},
    {"stored", tolerant<parse_stored>,
     [](const std::string& root) {
       return Seeds{format_fixtures(root, ".json").at(0), format_fixtures(root, ".kiln").at(0),
                    format_fixtures(root, ".bundle").at(0),
                    to_payload(Binary{.image = "cubin", .symbols = {"a", "b"}})};
     }},
    {"request", tolerant<parse_request>,
     [](const std::string&) -> Seeds {
       return {
           R"({"spec": "a: 1", "files": {"a/../b": "c"}, "binary_files": {"x": "YQ=="}, "dims": {"N": 1e3}, "seed": 1})",
           R"({"problem": "softmax", "source": "", "inputs": ["x=y"], "limits": {"max-rank": 2}, "render": ["csv"]})",
           "redis://user:p%40ss@[::1]:6380/2", "-Xptxas -O2,-dlcm=ca --fmad=false"};
     }},
    {"mcp", parse_mcp,
     [](const std::string&) -> Seeds {
       return {R"({"method": "tools/call", "params": {"id": [1, "\"}"]}, "id": "a"})",
               R"([{"id": 1}, {"id": 2.5}, 3])"};
     }},
    {"http", parse_http,
     [](const std::string&) -> Seeds {
       return {"\r\nHEAD http://localhost:1/a?b HTTP/1.1\r\nHost: [::1]\r\nOrigin: http://localhost:1\r\n\r\n",
               "POST / HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer token\r\nTransfer-Encoding: chunked\r\n\r\n"
               "1\r\na\r\n0\r\n\r\n"};
     }},
    {"wire", tolerant<parse_wire>, [](const std::string& root) { return format_fixtures(root, ".wire"); }},
}};

}  // namespace

std::span<const FuzzTarget> fuzz_targets() { return targets; }

}  // namespace kiln::test
