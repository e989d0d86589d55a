#include "device/host/ptx/lanes.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace kiln::ptx {
namespace {

KILN_VECTORISED Lanes find_lanes(const Row<uint32_t>& row, uint32_t value) {
  Lanes lanes = 0;
#if defined(__x86_64__)
  // Every branch waits for this, and the compiler does not find the instruction that gathers sign bits.
  KILN_INDEPENDENT_ITERATIONS
  for (size_t lane = 0; lane < warp_size; lane += 8) {
    const __m256i words = _mm256_load_si256(reinterpret_cast<const __m256i*>(&row[lane]));
    const __m256i equal = _mm256_cmpeq_epi32(words, _mm256_set1_epi32(static_cast<int>(value)));
    lanes |= static_cast<Lanes>(_mm256_movemask_ps(_mm256_castsi256_ps(equal))) << lane;
  }
#else
  for (size_t lane = 0; lane < warp_size; ++lane) lanes |= lane_bits<Lanes>[lane] & to_word(row[lane] == value);
#endif
  return lanes;
}

}  // namespace

Lanes lanes_holding(const Row<uint32_t>& row, uint32_t value) { return find_lanes(row, value); }

}  // namespace kiln::ptx
