#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "console.hpp"

namespace kiln {

Console::Console(bool as_json) : json(as_json), output_(own_descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3))) {
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void Console::write(std::string_view bytes) const {
  std::fflush(stdout);
  if (!write_all(output_.get(), bytes)) fail(Status::environment_error, {}, "cannot print: {}", system_message());
}

bool Console::is_terminal() const { return isatty(output_.get()) != 0; }

int Console::report(const Answer& answer, std::string_view printed) const {
  write(printed);
  if (!json && answer.error) std::fputs(to_text(*answer.error).c_str(), stderr);
  return exit_code(answer.status());
}

}  // namespace kiln
