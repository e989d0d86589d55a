#include "commands.hpp"
#include "report/csv.hpp"

namespace kiln {

int bench_command(const Request& request, bool as_csv, Engine& engine, const Console& console) {
  const Series series = engine.bench(request);
  clear_progress();
  return as_csv ? console.report(series, to_csv(series)) : console.report(series);
}

}  // namespace kiln
