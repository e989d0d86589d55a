// libFuzzer's entry points, for tools/fuzz. KILN_FUZZ_TARGET names the target; without it they are listed.
#include <cstdio>
#include <cstdlib>

#include "base/format.hpp"
#include "base/text.hpp"
#include "fuzz/targets.hpp"
#include "os/files.hpp"

namespace {

const kiln::test::FuzzTarget* chosen_target() {
  const auto targets = kiln::test::fuzz_targets();
  return kiln::find_named(targets, kiln::environment("KILN_FUZZ_TARGET").value_or(""));
}

}  // namespace

/// The last argument is the corpus folder, which gets the seeds.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  if (chosen_target() == nullptr) {
    std::puts(kiln::join(kiln::names_of(kiln::test::fuzz_targets()), "\n").c_str());
    std::exit(kiln::environment("KILN_FUZZ_TARGET") ? 2 : 0);
  }
  const std::string corpus = (*words)[*count - 1];
  if (kiln::file_exists(corpus)) return 0;
  int number = 0;
  for (const std::string& seed : chosen_target()->seeds(KILN_SOURCE_DIR)) {
    kiln::write_file(kiln::format("{}/seed-{}", corpus, ++number), {seed});
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto parse = chosen_target()->parse;
  parse({reinterpret_cast<const char*>(data), size});
  return 0;
}
