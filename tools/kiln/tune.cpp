#include "commands.hpp"

namespace kiln {

int tune_command(const Request& request, Engine& engine, const Console& console) {
  const Series series = engine.tune(request);
  clear_progress();
  return console.report(series);
}

}  // namespace kiln
