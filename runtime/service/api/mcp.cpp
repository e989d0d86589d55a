#include "service/api/mcp.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <set>

#include "base/text.hpp"
#include "os/process.hpp"
#include "os/thread_group.hpp"
#include "service/api/mcp_tools.hpp"
#include "service/api/schema.hpp"

namespace kiln {
namespace {

/// The revisions that begin with `initialize`, the newest first. A client of a later one falls back to these.
constexpr std::string_view mcp_revisions = "2025-11-25 2025-06-18 2025-03-26 2024-11-05";
constexpr size_t most_message_bytes = 256 << 20;
constexpr int64_t most_calls = 64;

enum class RpcCode { parse = -32700, request = -32600, method = -32601, params = -32602, busy = -32000 };

/// A member of what may not be an object.
OrderedJson member_of(const OrderedJson& json, const char* name) {
  return json.contains(name) ? json[name] : OrderedJson();
}

class McpSession {
 public:
  McpSession(SharedExecutor& executor, const Catalog& catalog, int output)
      : tools_(executor, catalog), output_(output) {}

  void take(std::string_view line) {
    OrderedJson message;
    if (const auto failure = attempt([&] { message = parse_json(line); }))
      return refuse({}, RpcCode::parse, failure->what());
    const OrderedJson id = member_of(message, "id");
    const OrderedJson method = member_of(message, "method");
    const OrderedJson params = member_of(message, "params");
    if (message.contains("result") || message.contains("error")) return;
    if (!method.is_string() || (message.contains("id") && !id.is_string() && !id.is_number())) {
      return refuse(id.is_structured() ? OrderedJson() : id, RpcCode::request, "this is not a JSON-RPC request");
    }
    if (method == "notifications/cancelled") forget(member_of(params, "requestId"));
    if (id.is_null()) return;
    if (method == "initialize") return answer(id, greeting(member_of(params, "protocolVersion")));
    if (method == "ping") return answer(id, OrderedJson::object());
    if (method == "tools/list") return answer(id, {{"tools", tools_.listing()}});
    if (method == "tools/call") return start_call(id, params);
    refuse(id, RpcCode::method, "there is no method " + dump_line(method));
  }

  void refuse(const OrderedJson& id, RpcCode code, const std::string& text) {
    write({{"jsonrpc", "2.0"}, {"id", id}, {"error", {{"code", static_cast<int>(code)}, {"message", text}}}});
  }

 private:
  static OrderedJson greeting(const OrderedJson& asked) {
    const std::vector<std::string_view> known = split(mcp_revisions, ' ');
    const bool is_known = asked.is_string() && std::ranges::count(known, asked.get<std::string>()) > 0;
    return {{"protocolVersion", is_known ? asked : OrderedJson(known[0])},
            {"capabilities", {{"tools", OrderedJson::object()}}},
            {"serverInfo", {{"name", "kiln"}, {"version", KILN_VERSION}}},
            {"instructions",
             "Call describe_problem, fill in its starter, repeat run_correctness until it passes, improve it with "
             "profile_kernel, and end with submit_kernel."}};
  }

  void write(const OrderedJson& message) {
    const std::string line = dump_line(message) + "\n";
    const std::scoped_lock lock(writing_);
    write_all(output_, line);
  }

  void answer(const OrderedJson& id, const OrderedJson& result) {
    write({{"jsonrpc", "2.0"}, {"id", id}, {"result", result}});
  }

  /// Whether the call was still wanted.
  bool forget(const OrderedJson& id) {
    const std::scoped_lock lock(mutex_);
    return wanted_.erase(dump_line(id)) > 0;
  }

  [[nodiscard]] Control control_for(const OrderedJson& id, const OrderedJson& token) {
    Control control{[this, key = dump_line(id)] {
      const std::scoped_lock lock(mutex_);
      // With nobody left to read the answer, a pipe reports an error.
      return !wanted_.contains(key) || wait_for_events({output_}, 0, Deadline(0));
    }};
    if (token.is_null()) return control;
    control.progress = [this, token, step = 0](const std::string& text, std::optional<double>) mutable {
      write({{"jsonrpc", "2.0"},
             {"method", "notifications/progress"},
             {"params", {{"progressToken", token}, {"progress", ++step}, {"message", text}}}});
    };
    return control;
  }

  void start_call(const OrderedJson& id, const OrderedJson& params) {
    const OrderedJson name = member_of(params, "name");
    if (!name.is_string() || !tools_.has(name))
      return refuse(id, RpcCode::params, "there is no tool " + dump_line(name));
    if (calls_.size() >= most_calls)
      return refuse(id, RpcCode::busy, kiln::format("{} calls are under way", most_calls));
    if (const std::scoped_lock lock(mutex_); !wanted_.insert(dump_line(id)).second) {
      return refuse(id, RpcCode::request, "a call with this id is under way");
    }
    calls_.start([this, id, name, params] {
      const OrderedJson arguments = member_of(params, "arguments");
      const Control control = control_for(id, member_of(member_of(params, "_meta"), "progressToken"));
      try {
        const OrderedJson result = tools_.call(name, arguments.is_null() ? OrderedJson::object() : arguments, control);
        if (forget(id)) answer(id, result);
      } catch (const Cancelled&) {
        forget(id);
      }
    });
  }

  McpTools tools_;
  int output_;
  std::mutex writing_;
  std::mutex mutex_;
  std::set<std::string> wanted_;
  ThreadGroup calls_;
};

}  // namespace

void serve_mcp(SharedExecutor& executor, const Catalog& catalog, int input, int output) {
  McpSession session(executor, catalog, output);
  std::string line;
  const auto end_line = [&] {
    if (line.size() > most_message_bytes) {
      session.refuse({}, RpcCode::request, "a message may have at most " + format_bytes(most_message_bytes));
    } else if (!trim(line).empty()) {
      session.take(line);
    }
    line = std::string();
  };
  std::array<char, 65536> buffer{};
  for (ssize_t got = 0;
       wait_readable({input}, Deadline::never()) && (got = read(input, buffer.data(), buffer.size())) > 0;) {
    for (const char c : std::string_view(buffer.data(), got)) {
      if (c == '\n') end_line();
      if (c != '\n' && line.size() <= most_message_bytes) line += c;
    }
  }
  end_line();
}

}  // namespace kiln
