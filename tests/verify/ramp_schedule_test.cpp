#include "verify/ramp_schedule.hpp"

#include <cmath>

#include "support/basics.hpp"

namespace kiln::test {
namespace {

TEST_CASE("a ramp reaches its top if its steps stay quick, and otherwise stops within its time") {
  constexpr double allowed = 0.4;
  std::vector<double> work;
  for (int step = 0; step < 10; ++step) work.push_back(std::pow(4, step));
  const auto last_step = [&](double seconds_for_a_unit) {
    RampSchedule schedule(work, allowed);
    size_t last = 0;
    double spent = 0;
    for (std::optional<size_t> step = 0; step;) {
      last = *step;
      const double seconds = 0.02 + seconds_for_a_unit * work[last];
      spent += seconds;
      step = schedule.after(last, seconds);
    }
    CHECK(spent <= allowed);
    return last;
  };
  CHECK(last_step(1e-7) == 9);
  CHECK(last_step(1e-5) == 7);  // the next would take 0.68 s
  CHECK(last_step(1e-1) == 0);
}

}  // namespace
}  // namespace kiln::test
