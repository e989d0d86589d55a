#include "service/api/mcp_reader.hpp"
#include "support/daemons.hpp"

namespace kiln::test {
namespace {

class McpServer : public Daemon {
 public:
  explicit McpServer(const Sandbox& box, const std::string& flags = "--allow-host --device host --host-workers 1")
      : Daemon(box.command(Sandbox::kiln_words("mcp " + flags))) {}

  Json ask(const std::string& line) {
    write_line(line);
    return Json::parse(read_line());
  }
};

std::string rpc(const Json& id, const char* method, const Json& params = Json::object()) {
  return Json{{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", params}}.dump();
}

Json in_revision(const char* revision, Json params = Json::object()) {
  params["_meta"] = {{"io.modelcontextprotocol/protocolVersion", revision},
                     {"io.modelcontextprotocol/clientCapabilities", Json::object()}};
  return params;
}

/// A call that checks a kernel with this body.
std::string check_call(int id, const std::string& body) {
  const Json candidate{{"problem", "softmax"},
                       {"spec",
                        "problem: softmax\nvariants: {mine: {steps: [{kernel: k, source: candidate.cu, grid: [1], "
                        "block: [1], args: []}]}}"},
                       {"dims", {{"M", 1}, {"N", 2}}},
                       {"source", "__global__ void k() { int i = 0; " + body + " }"}};
  return rpc(id, "tools/call", {{"name", "run_correctness"}, {"arguments", candidate}});
}

std::string text_in(const Json& response) { return response.at("/result/content/0/text"_json_pointer); }

}  // namespace

TEST_CASE("MCP answers what is malformed, with its id") {
  const Sandbox box;
  McpServer server(box);
  const std::string deep = std::string(100, '[') + std::string(100, ']');
  const std::string wide = "[" + replace_all(std::string(30'000, 'x'), "x", "0,") + "0]";
  for (const auto& [params, code] : std::vector<Named<int>>{{deep, -32600},
                                                            {wide, -32600},
                                                            {R"({"id": 1, "a": NaN})", -32700},
                                                            {R"(["\ud800 \"}, \\", 1e999])", -32700},
                                                            {"\"\xff\"", -32700},
                                                            {"7", -32602}}) {
    Json response = server.ask(R"({"method": "tools/call", "params": )" + params + R"(, "id": "la\"st"})");
    CHECK(response["id"] == "la\"st");
    CHECK(response["error"]["code"] == code);
  }
  for (const char* line :
       {R"({"id": 2, "method": "ping", "params": {)", R"({"id": 2)", R"({"id": 2})",
        R"({"id": 2, "method": "ping", "error": 0})", R"({"id": 2, "method": "notifications/cancelled"})"}) {
    CHECK(server.ask(line)["id"] == 2);
  }
  CHECK(server.ask(std::string(R"({"id": 2, "method": "ping"})") + '\0' + '[')["error"]["code"] == -32700);
  CHECK(server.ask(rpc(3, "nothing"))["error"]["code"] == -32601);
  CHECK_HAS(text_in(server.ask(rpc(4, "tools/call", {{"name", "run_correctness"}}))), "needs 'problem'");

  CHECK(!server.ask("{").contains("id"));
  CHECK(server.ask(rpc(5, "initialize", {{"protocolVersion", "2024-11-05"}}))["result"]["protocolVersion"] ==
        "2024-11-05");
  CHECK(server.ask("{").at("id").is_null());
}

TEST_CASE("MCP takes a launcher with no spec, as CUDA or as Python") {
  const Sandbox box;
  McpServer server(box);
  for (const auto& [problem, file] : {std::pair{"pose_transform", "pose_transform.cu"}, {"softmax", "softmax.py"}}) {
    const Json candidate{{"problem", problem},
                         {"dims", {{"N", 9}}},
                         {"source", read_file(source_path(std::string("examples/launchers/") + file))}};
    const Json response = server.ask(rpc(1, "tools/call", {{"name", "compile_kernel"}, {"arguments", candidate}}));
    CHECK_HAS(text_in(response), kiln::format("{}(", problem));
    CHECK_FALSE(response["result"].value("isError", false));
  }
}

TEST_CASE("an MCP line that is too long gives its id, and spares the next") {
  std::vector<McpLine> lines;
  McpReader reader([&](const McpLine& line) { lines.push_back(line); }, 100);
  reader.add(R"({"params": ")" + std::string(5000, 'x'));
  reader.add("\", \"id\": 7}\n \r\n{\"id\": 8}\r\n");
  REQUIRE(lines.size() == 2);
  CHECK_HAS(lines[0].flaw, "at most 100 B");
  CHECK(lines[0].ids == std::vector<OrderedJson>{7});
  CHECK(lines[1].json["id"] == 8);
}

TEST_CASE("MCP answers a batch with a batch") {
  const Sandbox box;
  McpServer server(box);
  const auto ids_for = [&](const std::vector<std::string>& messages) {
    std::multiset<Json> ids;
    for (const Json& response : server.ask("[" + join(messages) + "]")) ids.insert(response.at("id"));
    return Json(ids).dump();
  };
  server.ask(rpc(1, "initialize", {{"protocolVersion", "2025-03-26"}}));
  const std::string notice = R"({"method": "notifications/initialized"})";
  server.write_line("[" + notice + "]");
  CHECK(ids_for({rpc(2, "tools/call", {{"name", "list_problems"}}), notice, rpc(3, "ping"), "1"}) == "[null,2,3]");
  CHECK(ids_for({rpc(4, "ping"), R"({"params": {"id": NaN}, "id": 5})"}) == "[4,5]");
  CHECK(server.ask("[]")["error"]["code"] == -32600);
}

TEST_CASE("MCP's revision 2026-07-28 needs no handshake, and has its own rules") {
  const Sandbox box;
  McpServer server(box);
  const Json plain = in_revision("2026-07-28");
  CHECK(server.ask(rpc(1, "server/discover", plain))["result"]["supportedVersions"].dump() == R"(["2026-07-28"])");
  for (const char* method : {"server/discover", "tools/list"}) {
    Json result = server.ask(rpc(2, method, plain))["result"];
    CHECK(result["ttlMs"] > 0);
    CHECK(result["cacheScope"] == "private");
  }
  Json called = server.ask(rpc(3, "tools/call", in_revision("2026-07-28", {{"name", "list_problems"}})))["result"];
  CHECK(called["resultType"] == "complete");
  CHECK(called["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "kiln");

  Json refusal = server.ask(rpc(4, "tools/list", in_revision("2099-01-01")))["error"];
  CHECK(refusal["code"] == -32022);
  CHECK(refusal["data"].dump() == R"({"requested":"2099-01-01","supported":["2026-07-28"]})");
  for (const auto& field : plain["_meta"].items())
    CHECK(server.ask(rpc(5, "tools/list", {{"_meta", {{field.key(), field.value()}}}}))["error"]["code"] == -32602);
  CHECK(server.ask(rpc(6, "server/discover"))["error"]["code"] == -32602);
  CHECK(server.ask(rpc(7, "ping", plain))["error"]["code"] == -32601);
  CHECK(server.ask(rpc(8, "subscriptions/listen", plain))["method"] == "notifications/subscriptions/acknowledged");
  CHECK(Json::parse(server.read_line())["id"] == 8);
  CHECK(server.ask(rpc(9, "initialize", {{"protocolVersion", "2026-07-28"}}))["result"]["protocolVersion"] ==
        "2025-11-25");
}

TEST_CASE("MCP's hints say which tools run kernels, and whether as native code") {
  const Sandbox box;
  const auto tools_with = [&](const std::string& flags, const char* hint, bool value) {
    std::vector<std::string> names;
    const Json tools = McpServer(box, flags).ask(rpc(1, "tools/list"))["result"]["tools"];
    for (const Json& tool : tools) {
      if (tool.at("annotations").at(hint) == value) names.push_back(tool["name"]);
    }
    return join(names);
  };
  const std::string runners = "run_correctness, profile_kernel, submit_kernel";
  CHECK(tools_with("", "readOnlyHint", false) == runners);
  for (const auto& [hint, risky] :
       {std::pair{"destructiveHint", true}, {"openWorldHint", true}, {"idempotentHint", false}}) {
    CHECK(tools_with("", hint, risky) == "");
    CHECK(tools_with("--allow-host", hint, risky) == runners);
  }
}

TEST_CASE("an MCP call ends when it is cancelled or the input closes, but not at the end of a file") {
  const Sandbox box;
  McpServer server(box);
  server.write_line(check_call(1, spin_for(600)));
  CHECK(server.ask(rpc(2, "ping"))["id"] == 2);
  server.write_line(R"({"method": "notifications/cancelled", "params": {"requestId": 1}})");
  CHECK_HAS(text_in(server.ask(check_call(1, R"(printf("from %d\n", i);)"))), "printed:\nfrom 0");

  server.write_line(check_call(3, spin_for(600)));
  server.close_input();
  Json last = Json::parse(server.read_line());
  CHECK(last["id"] == 3);
  CHECK_HAS(last["error"].dump(), "input closed");
  CHECK(server.wait() == 0);

  box.write("requests", check_call(4, spin_for(1.5)));
  CHECK_HAS(box.shell("kiln mcp --allow-host --device host < requests")["result/content/0/text"], "wrong_result");
}

}  // namespace kiln::test
