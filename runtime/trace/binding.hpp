// Which of a source's functions is called, and what each of its parameters is given.
#pragma once

#include "trace/launcher.hpp"
#include "trace/recorder.hpp"

namespace kiln {

struct Binding {
  int64_t function = 0;  ///< its position among those that the launcher offers
  std::string name;
  Location where;
  std::vector<Datum> arguments;
  std::string text;  ///< "forward(x, out, n = N)"
};

/// `offered` is the launcher's own list of its functions.
Binding bind_launcher(const LauncherCall& call, const Launcher& launcher, const Datum& offered);

}  // namespace kiln
