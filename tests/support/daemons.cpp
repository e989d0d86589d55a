#include "support/daemons.hpp"

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace kiln::test {

bool eventually(const std::function<bool()>& condition, double seconds) {
  for (const Deadline deadline(seconds); !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (deadline.passed()) return false;
  }
  return true;
}

namespace {

/// A process's state and parent; 'X' if it has gone.
std::pair<char, pid_t> standing_of(const std::string& process) {
  std::string line;
  std::getline(std::ifstream("/proc/" + process + "/stat"), line);
  if (line.empty()) return {'X', 0};
  const size_t state = line.rfind(')') + 2;
  return {line[state], std::stoi(line.substr(state + 2))};
}

}  // namespace

std::vector<pid_t> children_of(pid_t parent, bool deep) {
  std::vector<pid_t> found;
  for (const std::string& name : list_folder("/proc")) {
    if (!parse_integer(name) || standing_of(name).second != parent || !is_running(std::stoi(name))) continue;
    found.push_back(std::stoi(name));
    if (deep) std::ranges::copy(children_of(found.back(), true), std::back_inserter(found));
  }
  return found;
}

bool is_running(pid_t process) { return !contains("XZ", std::string(1, standing_of(std::to_string(process)).first)); }

Daemon::Daemon(const Command& command)
    : child_(command, input_.read_end.get(), output_.write_end.get(), STDERR_FILENO) {
  output_.write_end = {};
}

std::string Daemon::read_line() {
  while (!contains(unread_, "\n") && output_.read_end && wait_readable({output_.open_end()}, Deadline(120))) {
    output_.drain(unread_, SIZE_MAX);
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

void Daemon::write_line(const std::string& line) const { REQUIRE(write_all(input_.write_end.get(), line + "\n")); }

void Daemon::signal(int number) const {
  REQUIRE(pid() > 0);
  REQUIRE(::kill(pid(), number) == 0);
}

Service::Service(const Sandbox& box, const std::string& flags)
    : Daemon(box.command(Sandbox::kiln_words(kiln::format("serve --json --port 0 --device {} {} {}", box.device(),
                                                          box.device() == "host" ? "--allow-host" : "", flags)))),
      url(read_outcome(read_line())["url"]) {
  REQUIRE(!url.empty());
  address_ = parse_http_url(url, "the service");
}

HttpResponse Service::exchange(HttpRequest request) const {
  request.headers.emplace("host", to_string(address_.endpoint));
  return HttpStream(Connection::open(address_, Deadline(60))).exchange(std::move(request));
}

Outcome Service::send(const std::string& method, const std::string& target, const std::string& body,
                      HttpHeaders headers) const {
  const HttpResponse response = exchange({method, target, std::move(headers), body});
  return read_outcome(response.body, response.code);
}

std::string raw_exchange(const Socket& socket, std::string_view bytes, std::string_view until) {
  std::ignore = socket.send(bytes, Deadline(10));
  std::string answer;
  std::array<char, 4096> buffer{};
  for (std::string_view got; !contains(answer, until) && !(got = socket.receive(buffer, Deadline(10))).empty();)
    answer += got;
  return answer;
}

std::string Service::start(Json body) const {
  body["operation"] = "run";
  const Outcome job = post("jobs", body);
  REQUIRE_MESSAGE(job.code == 202, job.output);
  return "/v1/jobs/" + job["id"];
}

std::string Service::start_running(const Json& body) const {
  std::string path = start(body);
  REQUIRE(eventually([&] { return get(path)["state"] == "running"; }));
  return path;
}

double Service::metric(const std::string& name) const {
  const std::string text = get("/metrics").output;
  const size_t at = text.find("\nkiln_" + name + " ");
  return at == std::string::npos ? 0 : std::stod(text.substr(text.find(' ', at)));
}

RedisServer::RedisServer(std::string options)
    : options_(std::move(options)), port_(Socket::listen({"127.0.0.1", 0}).local_endpoint().port) {
  start();
}

void RedisServer::start() {
  Command command{{"redis-server"}, {}, folder_.path()};
  for (const std::string_view word : split(options_, ' ')) {
    if (!word.empty()) command.words.emplace_back(word);
  }
  command.words.insert(command.words.end(), {"--bind", "127.0.0.1", "--port", std::to_string(port_), "--save", ""});
  daemon_.emplace(command);
  for (std::string line; !contains(line, "Ready to accept");) REQUIRE(!(line = daemon_->read_line()).empty());
}

std::string RedisServer::url(const std::string& login) const {
  return kiln::format("redis://{}127.0.0.1:{}", login, port_);
}

RedisValue RedisServer::call(const std::string& words, const std::string& login) const {
  return Redis(parse_redis_address(url(login), "a test")).call(split(words, ' '), Deadline(10));
}

std::string spin_for(double seconds) {
  return kiln::format("if (i == 0) for (const auto start = clock64(); clock64() - start < {:.0f}LL;) {{}}",
                      seconds * 1e9);
}

}  // namespace kiln::test
