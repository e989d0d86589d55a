// Programs that stay, each started by the test that uses it: a service, a worker, a Redis server.
#pragma once

#include <nlohmann/json.hpp>

#include "cache/redis.hpp"
#include "service/http/stream.hpp"
#include "spec/spec.hpp"
#include "support/sandbox.hpp"

namespace kiln::test {

using Json = nlohmann::json;

/// Polls until the condition holds, and says whether it did in time.
bool eventually(const std::function<bool()>& condition, double seconds = 30);

/// The processes that one has started, and with `deep` theirs too.
std::vector<pid_t> children_of(pid_t parent, bool deep = false);
bool is_running(pid_t process);

class Daemon {
 public:
  explicit Daemon(const Command& command);

  /// The next line of its standard output; empty at the end of that.
  std::string read_line();
  void write_line(const std::string& line) const;
  void close_input() { input_.write_end = {}; }
  [[nodiscard]] pid_t pid() const { return child_.pid(); }
  void signal(int number) const;
  /// As `Child::wait` gives it.
  int wait() { return child_.wait(); }

 private:
  Pipe input_;
  Pipe output_;
  std::string unread_;
  Child child_;
};

/// `kiln serve` on a free port, for the sandbox's device.
class Service : public Daemon {
 public:
  explicit Service(const Sandbox& box, const std::string& flags = "");

  [[nodiscard]] Socket connect() const { return Socket::connect(address_.endpoint, Deadline(10)); }
  [[nodiscard]] HttpResponse exchange(HttpRequest request) const;
  /// The outcome's code is the HTTP status.
  [[nodiscard]] Outcome send(const std::string& method, const std::string& target, const std::string& body = "",
                             HttpHeaders headers = {}) const;
  [[nodiscard]] Outcome get(const std::string& target) const { return send("GET", target); }
  [[nodiscard]] Outcome post(const std::string& operation, const Json& body) const {
    return send("POST", "/v1/" + operation, body.dump());
  }
  /// Starts a run, and gives its job's path.
  [[nodiscard]] std::string start(Json body) const;
  /// The same, once a worker has it.
  [[nodiscard]] std::string start_running(const Json& body) const;
  [[nodiscard]] double metric(const std::string& name) const;

  std::string url;

 private:
  Url address_;
};

/// What a service sends in answer to these bytes, until it hangs up or has sent `until`.
std::string raw_exchange(const Socket& socket, std::string_view bytes, std::string_view until = "}");

/// The `redis-server` in PATH, which tools/test-redis varies.
class RedisServer {
 public:
  /// `options` are redis-server's own, separated by spaces.
  explicit RedisServer(std::string options = "");

  void start();
  void kill() { daemon_.reset(); }
  void signal(int number) const { daemon_->signal(number); }
  [[nodiscard]] std::string url(const std::string& login = "") const;
  /// Words are separated by spaces.
  RedisValue call(const std::string& words, const std::string& login = "") const;

 private:
  ScratchFolder folder_;
  std::string options_;
  int port_;
  std::optional<Daemon> daemon_;
};

/// A kernel body that does nothing for this long, by the clock of either device.
std::string spin_for(double seconds);
inline constexpr const char* doubles = "if (i < n) out[i] = 2 * x[i];";
/// The keys of a step that covers any N.
inline constexpr const char* any_size = "grid: [(N + 127) / 128], block: [128]";

}  // namespace kiln::test
