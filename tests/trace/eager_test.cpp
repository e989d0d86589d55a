// The variant `eager`, and what is done to the plans of tensor operations. tests/oracle checks their values.
#include "support/clocked_engine.hpp"
#include "trace/operations/layout.hpp"

namespace kiln::test {
namespace {

std::string notation_spec(std::string_view code, std::string_view more = "") {
  return kiln::format(
      "dims: {{M: 6, N: 10}}\ninputs:\n  x: [M, N]\n  i: {{shape: [M], dtype: i64, init: {{integers: [0, M]}}}}\n"
      "outputs: {{y: [M, N]}}\nreference:\n  torch: |\n    {}\n{}",
      code, more);
}

std::vector<int64_t> offsets_of(const View& view) {
  std::vector<int64_t> offsets(element_count(view.shape), view.offset);
  for (int64_t at = 0; at < std::ssize(offsets); ++at) {
    const Shape index = unravel(at, view.shape);
    for (size_t axis = 0; axis < index.size(); ++axis) offsets[at] += index[axis] * view.strides[axis];
  }
  return offsets;
}

}  // namespace

DEVICE_TEST_CASE("a torch reference is also the variant eager, whose maps are fused") {
  const Sandbox box(device);
  const std::string code = "return (x.index({i}).tanh() * 2 + x[0]).softmax(-1);";
  const Outcome fused = box.run_spec(notation_spec(code));
  CHECK(fused.verdict() == "ok");
  CHECK(fused["variant"] == "eager");
  CHECK(fused["launches"] == "1");
  // With a source, the code is a launcher, which is timed as it was written.
  const Outcome own =
      box.run_spec(notation_spec(code, "variants: {own: {steps: [{code: '// none', torch: '" + code + "'}]}}"));
  CHECK(own["variant"] == "own");
  CHECK(own["launches"] == "6");
  CHECK(box.kiln("list spec.yaml --json")["problems/0/baseline"] == "eager");
}

TEST_CASE("eager is the baseline, unless its code refuses the working precision") {
  const Sandbox box;
  const std::string variant = "variants: {own: {torch: 'return x * 2;'}}";
  box.write("spec.yaml", notation_spec("return x + x;", variant));
  CHECK(ClockedEngine(box).run().baseline.value_or(Cost{}).variant == "eager");
  box.write("spec.yaml", notation_spec("TORCH_CHECK(T == torch::kDouble); return x + x;", variant));
  const RunResult result = ClockedEngine(box).run();
  CHECK((result.time() != nullptr && !result.baseline));
  CHECK_HAS(join(result.notes), "the baseline 'eager' does not apply here");
}

TEST_CASE("a recurrence takes one launch a step, and its temps are shared") {
  const Outcome outcome = Sandbox().run_spec(
      notation_spec(
          "auto h = x.clone(); for (int64_t t = 1; t < M; ++t) h[t].add_(h[t - 1].sin() * x[t].mean()); return h;"),
      "-DM=50");
  CHECK(outcome.verdict() == "ok");
  CHECK(outcome["launches"] == "99");
  CHECK(outcome.number("peak_memory_bytes") == 2 * 50 * 10 * 4 + 50 * 8 + 4);
}

DEVICE_TEST_CASE("an index outside its axis is an error at its line") {
  CHECK_HAS(Sandbox(device).run_spec(notation_spec("return x.index_select(0, i - M);")).verdict(),
            "spec.yaml:8: index_select: an index is outside an axis of 6 entries");
}

TEST_CASE("tensors of over 2^31 elements get kernels with 64-bit indices") {
  const Sandbox box;
  box.write("spec.yaml", notation_spec("return x.softmax(-1).t().contiguous().t();"));
  const Outcome outcome = box.kiln("compile spec.yaml --emit source --arch sm_90 -DM=65536 -DN=32769");
  CHECK(outcome.code == 0);
  CHECK_HAS(outcome.output, "using Index = long long");
}

TEST_CASE("torch::nn::functional spells the same operations") {
  const std::string plain =
      "auto a = torch::conv1d(x, x.narrow(1, 0, 3).unsqueeze(1), x.select(1, 0), 1, 2, 2, M); "
      "a = torch::max_pool1d(torch::pad(a, {1, 0}, \"reflect\"), 2, 1); "
      "a = torch::layer_norm(a, {N}, x[0], {}, 0.1).softmax(0); return a / a.norm(2, 1, true);";
  CHECK(Sandbox()
            .run_spec(notation_spec(plain, R"(variants:
  own:
    torch: |
      namespace F = torch::nn::functional;
      auto a = F::conv1d(x, x.narrow(1, 0, 3).unsqueeze(1), F::Conv1dFuncOptions().bias(x.select(1, 0)).padding(2).dilation(2).groups(M));
      a = F::max_pool1d(F::pad(a, F::PadFuncOptions({1, 0}).mode(torch::kReflect)), F::MaxPool1dFuncOptions(2).stride(1));
      return F::normalize(F::softmax(F::layer_norm(a, F::LayerNormFuncOptions({N}).weight(x[0]).eps(0.1)), F::SoftmaxFuncOptions(0)));
)"))
            .verdict() == "ok");
}

TEST_CASE("what has no form in a plan is refused by name") {
  for (const auto& [code, message] :
       {std::pair{"return x.index({x > 0});", "a mask makes a shape depend on values"},
        {"return torch::fft::fft(x);", "a complex tensor cannot be used here"},
        {"return torch::fft::fft(x).tanh();", "tanh: Kiln has no such operation for complex"},
        {"return torch::einsum(\"ij,ij->k\", {x, x});", "is in no operand"},
        {"return torch::randn_like(x);", "make them an input"},
        {"return x.repeat_interleave(i, 0);", "give output_size"}}) {
    CHECK_HAS(Sandbox().run_spec(notation_spec(code)).verdict(), message);
  }
}

TEST_CASE("views that are said not to overlap share no element") {
  uint64_t state = 1;
  const auto below = [&](int64_t count) {
    return static_cast<int64_t>((state = state * 6364136223846793005 + 1) >> 33) % count;
  };
  const auto draw = [&] {
    return View{0, DType::f32, 40 + below(24), {1 + below(3), 1 + below(3)}, {12 * below(3), below(7) - 2}};
  };
  int apart = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const View a = draw();
    const View b = draw();
    if (may_overlap(a, b)) continue;
    ++apart;
    const std::vector<int64_t> first = offsets_of(a);
    CHECK(std::ranges::find_first_of(first, offsets_of(b)) == first.end());
  }
  CHECK(apart > 1000);
}

}  // namespace kiln::test
