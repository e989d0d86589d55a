#include "report/html.hpp"
#include "support/clocked_engine.hpp"

namespace kiln::test {
namespace {

TEST_CASE("a page has its charts, and needs nothing else") {
  const Sandbox box;
  box.write("spec.yaml", tunable_spec("32, 64, 128", "if (blockDim.x == 64 && i > 250) out[i] = 0;"));
  ClockedEngine engine(box);
  const auto page_for = [&](auto request) {
    request.measures_roof = true;
    return to_html(engine->answer(request));
  };
  auto check = engine.request<CheckRequest>();
  check.trials = 3;
  for (const std::string& page :
       {page_for(check), page_for(engine.request<BenchRequest>()), page_for(engine.request<ProfileRequest>()),
        page_for(engine.request<TuneRequest>())}) {
    CHECK_HAS(page, "aria-label='A roofline'");
    CHECK_HAS(page, "aria-label='A bar chart'");
    for (const char* part : {"<script", "src=", "href=", "url(", "'nan", "'inf", "-nan"})
      CHECK_MESSAGE(!contains(page, part), part);
  }
  check.settings = {{"BLOCK", "64"}};
  const std::string page = page_for(check);
  CHECK_HAS(page, "Where the wrong elements lie");
  CHECK_HAS(page, "<li>they are all exactly zero</li>");
}

TEST_CASE("text from a spec or a log stays text, on a page and on the terminal") {
  const Sandbox box;
  const std::string hostile = R"("<script>x</script>'&\e[2J\u009b")";
  for (const char* body : {"out[i] = -2 * x[i];", "\n#error <script>x</script>'&\x1b[2J\n"}) {
    box.write("spec.yaml",
              kiln::format("{}name: {}", replace_all(doubling_spec(body), "mine:", hostile + ":"), hostile));
    const Outcome outcome = box.kiln("check spec.yaml --device host --report page.html");
    const std::string page = read_file(box.path("page.html"));
    CHECK_HAS(page, "&#60;script&#62;x&#60;/script&#62;&#39;&#38;?[2J??");
    CHECK(!contains(page, "<script"));
    CHECK_HAS(outcome.output, "<script>x</script>'&?[2J??");
    CHECK((outcome.output + outcome.errors + page).find_first_of("\x1b\x9b") == std::string::npos);
  }
}

TEST_CASE("a file name that is not UTF-8 leaves the JSON and the page valid") {
  const Sandbox box;
  box.write("spec.yaml", doubling_spec("out[i] = 2 * x[i];"));
  const Outcome outcome = box.ask("check", "spec.yaml --input x=caf\xe9.\u00e9\xc3 --report page.html");
  CHECK_HAS(outcome.verdict(), "caf\ufffd.\u00e9\ufffd");
  CHECK_HAS(read_file(box.path("page.html")), "caf?.\u00e9?");
}

TEST_CASE("a page goes over no other kind of file, and the answer outlives one that cannot be written") {
  const Sandbox box;
  box.write("spec.yaml", doubling_spec("out[i] = 2 * x[i];"));
  CHECK_HAS(box.ask("check", "spec.yaml --report spec.yaml").verdict(), "ends in .html");
  const Outcome outcome = box.ask("check", "spec.yaml --trials 1 --report spec.yaml/page.html");
  CHECK_HAS(outcome.verdict(), "cannot write 'spec.yaml/page.html'");
  CHECK(outcome["checks/0/passed"] == "1");
}

}  // namespace
}  // namespace kiln::test
