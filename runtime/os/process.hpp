#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "os/files.hpp"

namespace kiln {

struct Command {
  std::vector<std::string> words;      ///< the program, looked up in PATH, and its arguments
  std::vector<std::string> variables;  ///< NAME=VALUE, on top of this process's environment
  std::string folder;                  ///< where it runs; here when empty
  bool own_group = true;               ///< in a process group of its own, so that its children end with it
};

/// A spawned process, killed and reaped when this goes. It is never forked: that is unsafe once CUDA is running.
class Child {
 public:
  /// The descriptors become the child's standard streams; -1 is /dev/null.
  Child(const Command& command, int input, int output, int errors);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Caps the address space of the child and of what it spawns from now on.
  void limit_memory(int64_t bytes) const;
  void kill() const;
  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool has_ended() const;
  /// Waits for the end, and gives the exit code, or minus the signal that ended it.
  int wait();

 private:
  pid_t pid_ = 0;
  bool own_group_;
};

/// Waits until one of the descriptors can be read or has closed. False at the deadline.
bool wait_readable(const std::vector<int>& fds, const Deadline& deadline);
/// The same for any of poll's events.
bool wait_for_events(const std::vector<int>& fds, short events, const Deadline& deadline);

struct Pipe {
  Descriptor read_end;
  Descriptor write_end;

  Pipe();
  /// Adds some of what is waiting to `text`, up to `max_bytes` in all, and says whether there was any. It closes at the
  /// end of the stream.
  bool drain(std::string& text, size_t max_bytes);
  /// For `wait_readable`.
  [[nodiscard]] int open_end() const { return read_end ? read_end.get() : -1; }
};

/// "signal 9", "exit code 1", from what `Child::wait` gives.
std::string describe_end(int code);

struct Finished {
  int code = 0;  ///< as Child::wait gives it
  bool timed_out = false;
  std::string output;
  std::string errors;
};

/// Runs a command to its end or the deadline, keeping up to `max_bytes` of each stream.
Finished run_process(const Command& command, const Deadline& deadline, size_t max_bytes);

/// The path of a program in PATH.
std::optional<std::string> find_program(const std::string& name);

/// The path of the running program.
std::string this_program();

}  // namespace kiln
