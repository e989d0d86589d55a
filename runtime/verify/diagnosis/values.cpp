// What the wrong values are, beside the right ones in the same places.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "verify/diagnosis/mismatch.hpp"

namespace kiln {
namespace {

std::string how_many(int64_t some, const Mismatch& mismatch, std::string_view one, std::string_view many) {
  if (some == mismatch.wrong) return some == 1 ? kiln::format("it {}", one) : kiln::format("they {}", many);
  return kiln::format("{} of them {}", some, some == 1 ? one : many);
}

/// The sums over the wrong elements that a line through them is fitted from.
struct Sums {
  double product = 0;
  double square = 0;
  double difference = 0;
};

}  // namespace

std::vector<Finding> find_missing_values(const Mismatch& mismatch) {
  int64_t unwritten = 0;
  int64_t nans = 0;
  int64_t infinite = 0;
  int64_t zeros = 0;
  mismatch.for_each_wrong([&](int64_t at) {
    const double value = mismatch.got.at(at);
    if (mismatch.is_unwritten(at)) {
      ++unwritten;
    } else {
      nans += int64_t{std::isnan(value)};
      infinite += int64_t{std::isinf(value)};
      zeros += int64_t{value == 0};
    }
  });

  std::vector<Finding> findings;
  const auto add = [&](const char* kind, int64_t some, std::string_view one, std::string_view many,
                       std::string_view why) {
    if (some > 0) findings.push_back({kind, how_many(some, mismatch, one, many).append(why)});
  };
  // A wrong integer is the poison or its old value now and then by chance.
  if (is_floating(mismatch.got.dtype) || 2 * unwritten > mismatch.wrong) {
    add("never_written", unwritten, "was never written", "were never written",
        mismatch.initial ? ", or written back unchanged" : ", or only updated from what was there");
  }
  add("nan", nans, "is NaN", "are NaN",
      ", from an invalid operation or from memory that was read before it was written");
  add("infinite", infinite, "is infinite", "are infinite", ", from an overflow or a division by zero");
  if (zeros == mismatch.wrong && zeros > 1) add("zero", zeros, "", "are all exactly zero", "");
  return findings;
}

std::optional<Finding> find_changed_values(const Mismatch& mismatch) {
  if (!mismatch.is_telling) return std::nullopt;
  Sums sums;
  double least = HUGE_VAL;
  double greatest = -HUGE_VAL;
  mismatch.for_each_wrong([&](int64_t at) {
    const double got = mismatch.got.at(at);
    const double expected = mismatch.expected.at(at);
    sums = {sums.product + got * expected, sums.square + expected * expected, sums.difference + got - expected};
    least = std::min(least, expected);
    greatest = std::max(greatest, expected);
  });
  const auto fits = [&](double factor, double offset) {
    return mismatch.all_wrong([&](int64_t at) {
      const double expected = mismatch.expected.at(at);
      // The factor scales the errors too, and an offset adds its own rounding.
      const double slack = std::abs(factor) * mismatch.bound(expected) + mismatch.tolerance.rtol * std::abs(offset);
      return std::abs(mismatch.got.at(at) - (factor * expected + offset)) <= slack;
    });
  };

  if (fits(-1, 0)) return Finding{"negated", "they are the right values, negated"};
  // Equal values fit any line.
  if (greatest - least <= 8 * mismatch.bound(greatest)) return std::nullopt;
  const double offset = sums.difference / static_cast<double>(mismatch.wrong);
  const bool swamps = mismatch.tolerance.rtol * std::abs(offset) * 8 > greatest - least;
  if (!swamps && fits(1, offset)) {
    return Finding{
        "offset", kiln::format("they are the right values {} {:.5g}", offset > 0 ? "plus" : "minus", std::abs(offset))};
  }
  const double factor = sums.product / sums.square;
  if (factor == 0 || !fits(factor, 0)) return std::nullopt;
  const std::string inverse = std::abs(factor) < 0.9 ? kiln::format(", which is 1 / {:.5g}", 1 / factor) : "";
  return Finding{"scaled", kiln::format("they are the right values times {:.5g}{}", factor, inverse)};
}

std::optional<Finding> find_size(const Mismatch& mismatch) {
  if (!is_floating(mismatch.got.dtype)) return std::nullopt;
  double largest = 0;
  mismatch.for_each_wrong([&](int64_t at) {
    const double expected = mismatch.expected.at(at);
    const double share = std::abs(mismatch.got.at(at) - expected) / (mismatch.root_mean_square + std::abs(expected));
    largest = std::isfinite(share) ? std::max(largest, share) : HUGE_VAL;
  });
  if (!std::isfinite(largest) || largest == 0) return std::nullopt;

  const bool is_narrow = is_narrow_float(mismatch.got.dtype);
  if (largest < (is_narrow ? 4 * info_of(mismatch.got.dtype).tolerance : 1e-2)) {
    return Finding{
        "rounding",
        kiln::format("the errors are rounding-sized, with about {:.0f} bits right (TF32 and f16 keep 11, f32 24): "
                     "look for a narrow type, an approximate function, a long sum or a small missing term",
                     -std::log2(largest)),
        false};
  }
  if (largest < 0.25) return std::nullopt;
  return Finding{"gross", "the errors are as large as the values, so more precision will not help", false};
}

}  // namespace kiln
