#include "commands.hpp"

namespace kiln {

int run_command(const Request& request, Engine& engine, const Console& console) {
  return console.report(engine.run(request));
}

}  // namespace kiln
