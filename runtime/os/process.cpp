#include "os/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1, nullptr);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> child_environment(const std::vector<std::string>& added) {
  std::vector<std::string> variables = added;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    if (std::ranges::none_of(added, [&](const std::string& other) { return other.starts_with(name); })) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(Status::environment_error, {}, "pipe: {}", system_message());
  read_end = own_descriptor(ends[0]);
  write_end = own_descriptor(ends[1]);
}

bool Pipe::drain(std::string& text, size_t max_bytes) {
  if (!read_end || !wait_readable({read_end.get()}, Deadline(0))) return false;
  std::array<char, 65536> buffer{};
  const ssize_t got = read(read_end.get(), buffer.data(), buffer.size());
  if (got > 0) text.append(buffer.data(), std::min<size_t>(got, max_bytes - text.size()));
  if (got == 0 || (got < 0 && errno != EINTR)) read_end = {};
  return got > 0;
}

std::string describe_end(int code) { return kiln::format("{} {}", code < 0 ? "signal" : "exit code", std::abs(code)); }

Child::Child(const Command& command, int input, int output, int errors) : own_group_(command.own_group) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const Handle<posix_spawn_file_actions_t*> actions_owner(&actions, posix_spawn_file_actions_destroy);
  int stream = 0;
  for (const int fd : {input, output, errors}) {
    if (fd >= 0) posix_spawn_file_actions_adddup2(&actions, fd, stream);
    if (fd < 0) posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    ++stream;
  }
  if (!command.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const Handle<posix_spawnattr_t*> attributes_owner(&attributes, posix_spawnattr_destroy);
  // A service blocks the signals that it waits for, and a child would inherit that.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (own_group_ ? POSIX_SPAWN_SETPGROUP : 0));

  std::vector<std::string> words = command.words;
  std::vector<std::string> variables = child_environment(command.variables);
  errno = posix_spawnp(&pid_, words.at(0).c_str(), &actions, &attributes, c_strings(words).data(),
                       c_strings(variables).data());
  if (errno != 0) fail(Status::environment_error, {}, "cannot start '{}': {}", words[0], system_message());
}

Child::~Child() {
  kill();
  wait();
}

void Child::limit_memory(int64_t bytes) const {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  limit.rlim_cur = std::min<rlim_t>(bytes, limit.rlim_max);
  prlimit(pid_, RLIMIT_AS, &limit, nullptr);
}

void Child::kill() const {
  if (pid_ > 0) ::kill(own_group_ ? -pid_ : pid_, SIGKILL);
}

bool Child::has_ended() const {
  siginfo_t info{};
  return pid_ == 0 || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int Child::wait() {
  int status = 0;
  while (pid_ > 0 && waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

bool wait_readable(const std::vector<int>& fds, const Deadline& deadline) {
  return wait_for_events(fds, POLLIN, deadline);
}

bool wait_for_events(const std::vector<int>& fds, short events, const Deadline& deadline) {
  std::vector<pollfd> watched(fds.size());
  std::ranges::transform(fds, watched.begin(), [&](int fd) { return pollfd{.fd = fd, .events = events}; });
  while (true) {
    const double milliseconds = std::clamp(deadline.seconds_left() * 1e3 + 0.999, 0.0, 1e6);
    if (poll(watched.data(), watched.size(), static_cast<int>(milliseconds)) > 0) return true;
    if (deadline.passed()) return false;
  }
}

Finished run_process(const Command& command, const Deadline& deadline, size_t max_bytes) {
  Pipe output;
  Pipe errors;
  Child child(command, -1, output.write_end.get(), errors.write_end.get());
  output.write_end = {};
  errors.write_end = {};

  Finished finished;
  while ((output.read_end || errors.read_end) && !finished.timed_out) {
    finished.timed_out = !wait_readable({output.open_end(), errors.open_end()}, deadline) || deadline.passed();
    output.drain(finished.output, max_bytes);
    errors.drain(finished.errors, max_bytes);
  }
  if (finished.timed_out) child.kill();
  finished.code = child.wait();
  return finished;
}

std::optional<std::string> find_program(const std::string& name) {
  const std::string folders = contains(name, "/") ? "" : environment("PATH").value_or("/usr/bin:/bin");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = path_in(std::string(folder), name);
    if (file_exists(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

std::string this_program() {
  std::array<char, 4096> path{};
  const ssize_t length = readlink("/proc/self/exe", path.data(), path.size());
  if (length < 0) fail(Status::environment_error, {}, "cannot find this program's own file: {}", system_message());
  return {path.data(), static_cast<size_t>(length)};
}

}  // namespace kiln
