#include "service/api/mcp.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"
#include "os/process.hpp"
#include "os/thread_group.hpp"
#include "service/api/mcp_reader.hpp"
#include "service/api/mcp_tools.hpp"
#include "service/api/schema.hpp"

namespace kiln {
namespace {

/// Each request of this revision names it, and stands alone.
constexpr const char* current_revision = "2026-07-28";
/// The revisions that begin with `initialize`, the newest first.
constexpr std::array<std::string_view, 4> handshake_revisions{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

constexpr const char* revision_key = "io.modelcontextprotocol/protocolVersion";
constexpr const char* capabilities_key = "io.modelcontextprotocol/clientCapabilities";
constexpr int64_t most_calls = 64;
/// Clients give a server about twice this long to exit.
constexpr double closing_seconds = 1;
/// The tools stay the same for as long as the process lives.
constexpr int fresh_milliseconds = 3'600'000;

enum class RpcCode {
  parse = -32700,
  request = -32600,
  method = -32601,
  params = -32602,
  internal = -32603,
  revision = -32022,
  busy = -32000,
};

/// Thrown for a request that gets no result.
struct RpcError {
  RpcCode code;
  std::string message;
  OrderedJson data;
};

/// A member of what may not be an object.
OrderedJson member_of(const OrderedJson& json, const char* name) {
  return json.contains(name) ? json[name] : OrderedJson();
}

OrderedJson server_info() { return {{"name", "kiln"}, {"version", KILN_VERSION}}; }

OrderedJson with_introduction(OrderedJson result) {
  result["capabilities"]["tools"] = OrderedJson::object();
  result["instructions"] =
      "Call describe_problem, fill in its starter, repeat run_correctness until it passes, improve it with "
      "profile_kernel, and end with submit_kernel.";
  return result;
}

OrderedJson with_caching(OrderedJson result) {
  result.update({{"ttlMs", fresh_milliseconds}, {"cacheScope", "private"}});
  return result;
}

/// Whether a request is of the current revision. Throws if it is meant to be, and breaks that revision's rules.
bool follows_current_revision(const OrderedJson& method, const OrderedJson& meta) {
  if (method == "initialize") return false;
  if (method != "server/discover" && !meta.contains(revision_key) && !meta.contains(capabilities_key)) return false;
  const OrderedJson revision = member_of(meta, revision_key);
  if (revision.is_string() && revision != current_revision) {
    throw RpcError{
        RpcCode::revision,
        kiln::format("a request can name only the revision {}; earlier ones begin with initialize", current_revision),
        {{"supported", OrderedJson::array({current_revision})}, {"requested", revision}}};
  }
  if (!revision.is_string() || !member_of(meta, capabilities_key).is_object()) {
    throw RpcError{RpcCode::params, kiln::format(R"(params._meta needs "{}": "{}" and "{}": {{}})", revision_key,
                                                 current_revision, capabilities_key)};
  }
  return true;
}

class McpSession {
 public:
  McpSession(SharedExecutor& executor, const Catalog& catalog, int output)
      : tools_(executor, catalog), output_(output) {}

  void take(const McpLine& line) {
    if (!line.flaw.empty()) {
      const RpcError error{line.has_bad_syntax ? RpcCode::parse : RpcCode::request, line.flaw};
      if (line.ids.empty()) refuse({}, error);
      const Batch batch = line.is_batch ? new_batch() : nullptr;
      for (const OrderedJson& id : line.ids) refuse({id, batch}, error);
    } else if (line.json.is_array() && !line.json.empty()) {
      const Batch batch = new_batch();
      for (const OrderedJson& message : line.json) take_message(message, batch);
    } else {
      take_message(line.json, nullptr);
    }
  }

  /// Calls that have not ended by then are stopped.
  void stop_calls_at(const Deadline& deadline) {
    const std::scoped_lock lock(mutex_);
    closing_ = deadline;
  }

 private:
  /// The answers to a batch. They are written together when the last request lets go of them.
  using Batch = std::shared_ptr<OrderedJson>;

  struct Asker {
    OrderedJson id;
    Batch batch;
    bool is_current = false;  ///< of the current revision
  };

  Batch new_batch() {
    return {new OrderedJson(OrderedJson::array()), [this](const OrderedJson* raw) {
              const std::unique_ptr<const OrderedJson> answers(raw);
              if (!answers->empty()) write(*answers);
            }};
  }

  void take_message(const OrderedJson& message, const Batch& batch) {
    const OrderedJson id = member_of(message, "id");
    const OrderedJson method = member_of(message, "method");
    const OrderedJson params = member_of(message, "params");
    Asker asker{is_request_id(id) ? id : OrderedJson(), batch};
    if (method.is_null() && (message.contains("result") || message.contains("error"))) return;
    if (!method.is_string() || (message.contains("id") && asker.id.is_null()))
      return refuse(asker, {RpcCode::request, "a request needs a method, and an id that is a string or a number"});
    if (id.is_null()) {
      if (method == "notifications/cancelled") cancel(member_of(params, "requestId"));
      return;
    }
    try {
      asker.is_current = follows_current_revision(method, member_of(params, "_meta"));
      if (const auto failure = attempt([&] { dispatch(asker, method, params); }))
        throw RpcError{RpcCode::internal, failure->what()};
    } catch (const RpcError& error) {
      refuse(asker, error);
    }
  }

  void dispatch(const Asker& asker, const OrderedJson& method, const OrderedJson& params) {
    if (method == "tools/call") return start_call(asker, params);
    if (method == "tools/list") {
      if (!member_of(params, "cursor").is_null()) throw RpcError{RpcCode::params, "the list has no further pages"};
      const OrderedJson list{{"tools", tools_.listing()}};
      return answer(asker, asker.is_current ? with_caching(list) : list);
    }
    if (method == "initialize") return answer(asker, greet(member_of(params, "protocolVersion")));
    if (method == "ping" && !asker.is_current) return answer(asker, OrderedJson::object());
    if (method == "server/discover")
      return answer(asker,
                    with_caching(with_introduction({{"supportedVersions", OrderedJson::array({current_revision})}})));
    if (method == "subscriptions/listen" && asker.is_current) {
      // Nothing ever changes, so a subscription is to nothing, and ends at once.
      const OrderedJson meta{{"io.modelcontextprotocol/subscriptionId", asker.id}};
      notify("notifications/subscriptions/acknowledged", {{"_meta", meta}, {"notifications", OrderedJson::object()}});
      return answer(asker, {{"_meta", meta}});
    }
    throw RpcError{RpcCode::method, "there is no method " + dump_line(method)};
  }

  OrderedJson greet(const OrderedJson& asked) {
    const auto* known = std::ranges::find(handshake_revisions, asked.is_string() ? asked.get<std::string>() : "");
    const std::string_view revision = known != handshake_revisions.end() ? *known : handshake_revisions[0];
    writes_null_ids_ = revision < "2025-11-25";
    return with_introduction({{"protocolVersion", revision}, {"serverInfo", server_info()}});
  }

  void write(const OrderedJson& message) {
    const std::string line = dump_line(message) + "\n";
    const std::scoped_lock lock(writing_);
    write_all(output_, line);
  }

  void notify(const char* method, const OrderedJson& params) {
    write({{"jsonrpc", "2.0"}, {"method", method}, {"params", params}});
  }

  void respond(const Asker& asker, const char* kind, const OrderedJson& content) {
    OrderedJson response{{"jsonrpc", "2.0"}, {"id", asker.id}, {kind, content}};
    if (asker.id.is_null() && !writes_null_ids_) response.erase("id");
    if (!asker.batch) return write(response);
    const std::scoped_lock lock(writing_);
    asker.batch->push_back(std::move(response));
  }

  void answer(const Asker& asker, OrderedJson result) {
    if (asker.is_current) {
      result["resultType"] = "complete";
      result["_meta"]["io.modelcontextprotocol/serverInfo"] = server_info();
    }
    respond(asker, "result", result);
  }

  void refuse(const Asker& asker, const RpcError& error) {
    OrderedJson content{{"code", static_cast<int>(error.code)}, {"message", error.message}};
    if (!error.data.is_null()) content["data"] = error.data;
    respond(asker, "error", content);
  }

  void cancel(const OrderedJson& id) {
    const std::scoped_lock lock(mutex_);
    if (const auto call = wanted_.extract(dump_line(id))) *call.mapped() = false;
  }

  void start_call(const Asker& asker, const OrderedJson& params) {
    const OrderedJson name = member_of(params, "name");
    if (!name.is_string() || !tools_.has(name)) throw RpcError{RpcCode::params, "there is no tool " + dump_line(name)};
    if (calls_.size() >= most_calls) throw RpcError{RpcCode::busy, kiln::format("{} calls are under way", most_calls)};
    const std::scoped_lock lock(mutex_);
    if (wanted_.contains(dump_line(asker.id))) throw RpcError{RpcCode::request, "a call with this id is under way"};
    const auto is_wanted = std::make_shared<bool>(true);
    calls_.start([this, asker, params, is_wanted] { run_call(asker, params, *is_wanted); });
    wanted_[dump_line(asker.id)] = is_wanted;
  }

  [[nodiscard]] Control control_for(const bool& is_wanted, const OrderedJson& token) {
    Control control{[this, &is_wanted] {
      const std::scoped_lock lock(mutex_);
      // With nobody left to read the answer, a pipe reports an error.
      return !is_wanted || closing_.passed() || wait_for_events({output_}, 0, Deadline(0));
    }};
    if (!is_request_id(token)) return control;
    control.progress = [this, &is_wanted, token, step = 0](const std::string& text, std::optional<double>) mutable {
      const std::scoped_lock lock(mutex_);
      if (is_wanted)
        notify("notifications/progress", {{"progressToken", token}, {"progress", ++step}, {"message", text}});
    };
    return control;
  }

  void run_call(const Asker& asker, const OrderedJson& params, const bool& is_wanted) {
    const OrderedJson arguments = member_of(params, "arguments");
    const Control control = control_for(is_wanted, member_of(member_of(params, "_meta"), "progressToken"));
    OrderedJson result;
    try {
      result = tools_.call(params["name"], arguments.is_null() ? OrderedJson::object() : arguments, control);
    } catch (const Cancelled&) {
      result = nullptr;
    }
    const std::scoped_lock lock(mutex_);
    if (!is_wanted) return;
    wanted_.erase(dump_line(asker.id));
    if (result.is_null()) return refuse(asker, {RpcCode::internal, "the server's input closed before the call ended"});
    answer(asker, std::move(result));
  }

  McpTools tools_;
  int output_;
  bool writes_null_ids_ = false;  ///< for an id that cannot be read, which later revisions leave out
  std::mutex writing_;
  std::mutex mutex_;                                     ///< for the next two
  std::map<std::string, std::shared_ptr<bool>> wanted_;  ///< by id; a call's flag is cleared when it is cancelled
  Deadline closing_ = Deadline::never();
  ThreadGroup calls_;
};

bool is_regular_file(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

void serve_mcp(SharedExecutor& executor, const Catalog& catalog, int input, int output) {
  McpSession session(executor, catalog, output);
  McpReader reader([&](const McpLine& line) { session.take(line); });
  std::array<char, 65536> buffer{};
  for (ssize_t got = 0;
       wait_readable({input}, Deadline::never()) && (got = read(input, buffer.data(), buffer.size())) > 0;) {
    reader.add({buffer.data(), static_cast<size_t>(got)});
  }
  reader.add("\n");
  // A client closes the input to ask for an exit. A file of requests merely ends.
  if (!is_regular_file(input)) session.stop_calls_at(Deadline(closing_seconds));
}

}  // namespace kiln
