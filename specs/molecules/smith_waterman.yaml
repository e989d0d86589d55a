description: the best score of a local alignment, with a soft maximum in each cell of the table
origin: PopcornBench level2/40_SmithWatermanDPScore
dims:
  B: {default: 16, range: [1, 128]}
  M: {default: 32, range: [1, 256]}
  N: {default: 32, range: [1, 256]}
dtypes: [f32, f64]
scalars:
  gap: -1
  temperature: 1
inputs:
  scores: [B, M, N]
outputs:
  best: [B]
work: {flops: 10 * B * M * N}
reference:
  torch: |
    auto padded = torch::constant_pad_nd(scores, {1, 0, 1, 0}).flatten(1) / temperature;
    auto table = torch::zeros_like(padded);
    for (int64_t sum = 2; sum <= M + N; ++sum) {  // of a cell's row and column
      const int64_t first = std::max<int64_t>(1, sum - N) * N + sum, last = std::min(M, sum - 1) * N + sum;
      auto cells = [&](torch::Tensor of, int64_t back) { return of.slice(1, first - back, last - back + 1, N); };
      auto gapped = torch::logaddexp(cells(table, 1), cells(table, N + 1)) + gap / temperature;
      auto score = torch::logaddexp(cells(table, N + 2) + cells(padded, 0), gapped);
      cells(table, 0).copy_(torch::softplus(score, 1, 40));
    }
    return table.amax(1) * temperature;
cases:
  full: {}
  tiny: {B: 2, M: 4, N: 6}
