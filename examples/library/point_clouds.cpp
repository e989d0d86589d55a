// Point clouds whose size changes every frame. One specialisation, made before the first frame, serves them all.
#include <cmath>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <random>

int main() try {
  constexpr int64_t most_points = 20'000;
  const kiln::Runtime runtime;
  const kiln::Program program = runtime.load("pose_transform").specialise({.dims = {{"B", 1}, {"N", 1, most_points}}});

  auto points = runtime.allocate<float>(3 * most_points);
  const auto out = runtime.allocate<float>(3 * most_points);
  const auto quat = runtime.upload<float>({1, 0, 0, 1});  // a quarter turn about z
  const auto trans = runtime.upload<float>({0, 0, 10});
  kiln::Binding binding = program.new_binding();
  binding.bind("points", points).bind("quat", quat).bind("trans", trans).bind("out", out);

  const int64_t compiles = runtime.info().compiles;
  std::minstd_rand random(1);
  std::normal_distribution<float> coordinate;
  int wrong = 0;
  for (int frame = 0; frame < 30; ++frame) {
    const size_t count = 1 + random() % most_points;
    std::vector<float> cloud(3 * count);
    for (float& value : cloud) value = coordinate(random);
    points.write(cloud);

    binding.set({{"N", count}}).launch();

    const std::vector<float> moved = out.read();
    for (size_t i = 0; i < cloud.size(); i += 3) {
      const float off = std::hypot(moved[i] + cloud[i + 1], moved[i + 1] - cloud[i], moved[i + 2] - cloud[i + 2] - 10);
      wrong += off < 1e-4 ? 0 : 1;
    }
  }
  std::printf("30 frames, %d wrong points, %d compiles on the way\n", wrong,
              static_cast<int>(runtime.info().compiles - compiles));
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
