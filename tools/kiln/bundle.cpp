#include "commands.hpp"

namespace kiln {

int bundle_command(const Request& request, Engine& engine, const Console& console) {
  const BundleReport report = engine.bundle(request);
  clear_progress();
  return console.report(report);
}

}  // namespace kiln
