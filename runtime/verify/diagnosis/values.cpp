// What the wrong values are, beside the right ones in the same places.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "tensor/element.hpp"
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

/// What each row along an axis is multiplied by, or has added, if that leaves little of the error.
std::optional<std::pair<double, double>> fit_rows(const Mismatch& mismatch, size_t axis, bool by_factor) {
  const int64_t extent = mismatch.got.shape[axis];
  const int64_t stride = mismatch.strides[axis];
  std::pair range{HUGE_VAL, -HUGE_VAL};
  double whole = 0;
  double explained = 0;
  for (int64_t row = 0; row < mismatch.count / extent; ++row) {
    Sums sums;
    for (int64_t i = 0, at = row / stride * stride * extent + row % stride; i < extent; ++i, at += stride) {
      const double error = mismatch.got.at(at) - mismatch.expected.at(at);
      const double term = by_factor ? mismatch.expected.at(at) : 1;
      sums.product += error * term;
      sums.square += term * term;
      whole += error * error;
    }
    if (sums.square == 0) continue;
    const double amount = sums.product / sums.square;
    explained += amount * sums.product;
    range = {std::min(range.first, amount), std::max(range.second, amount)};
  }
  return explained > 0.999 * whole ? std::optional(range) : std::nullopt;
}

/// Whether the wrong elements are those whose right value is the least or the greatest, and have gone past it.
std::optional<Finding> find_missing_clamp(const Mismatch& mismatch) {
  std::pair range{HUGE_VAL, -HUGE_VAL};
  for (int64_t at = 0; at < mismatch.count; ++at)
    range = {std::min(range.first, mismatch.expected.at(at)), std::max(range.second, mismatch.expected.at(at))};
  std::set<double> limits;
  bool is_beyond = false;
  const bool is_past = mismatch.all_wrong([&](int64_t at) {
    const double got = mismatch.got.at(at);
    const double limit = *limits.insert(mismatch.expected.at(at)).first;
    const bool wraps = !is_floating(mismatch.got.dtype) && std::abs(limit) >= largest_value(mismatch.got.dtype);
    // Values that all stop just short of the limit have been clamped, if too early.
    is_beyond = is_beyond || !wraps || std::abs(got - limit) > 1;
    return (limit == range.first && (got < limit || wraps)) || (limit == range.second && (got > limit || wraps));
  });
  if (!is_past || !is_beyond || range.first == range.second || mismatch.wrong < 4 ||
      mismatch.got.dtype == DType::boolean)
    return std::nullopt;
  const std::string at = limits.size() == 1 ? kiln::format("{:g}", *limits.begin())
                                            : kiln::format("{:g} or {:g}", range.first, range.second);
  return Finding{"unclamped",
                 kiln::format("they are not clamped: each should stop at {}, and goes past that or wraps around", at)};
}

std::optional<Finding> find_function(const Mismatch& mismatch) {
  using Function = std::pair<std::string_view, double (*)(double)>;
  constexpr auto functions = std::to_array<Function>({{"square roots", std::sqrt},
                                                      {"squares", [](double value) { return value * value; }},
                                                      {"reciprocals", [](double value) { return 1 / value; }},
                                                      {"exponentials", std::exp},
                                                      {"logarithms", std::log}});
  for (const auto& [name, function] : functions) {
    const auto fits = [&, apply = function](int64_t at) {
      const double value = apply(mismatch.expected.at(at));
      const double error = std::abs(mismatch.got.at(at) - mismatch.expected.at(at));
      return std::abs(mismatch.got.at(at) - value) <=
             std::min(8 * mismatch.bound.rtol * (1 + std::abs(value)), error / 8);
    };
    if (mismatch.is_telling && mismatch.all_wrong(fits))
      return Finding{"function", kiln::format("they are the {} of the right values", name)};
  }
  return std::nullopt;
}

}  // namespace

std::vector<Finding> find_changed_rows(const Mismatch& mismatch) {
  constexpr int64_t shortest_row = 8;
  for (size_t axis = mismatch.axes.size(); axis-- > 0;) {
    const int64_t extent = mismatch.got.shape[axis];
    if (extent < shortest_row || extent == mismatch.count || mismatch.wrong < shortest_row) continue;
    const std::string rows = kiln::format("each row along {} is the right one", mismatch.axis_name(axis));
    if (const auto range = fit_rows(mismatch, axis, false))
      return {{"rows_offset",
               kiln::format("{} plus an amount of its own, from {:.4g} to {:.4g}", rows, range->first, range->second),
               false}};
    if (const auto range = fit_rows(mismatch, axis, true))
      return {{"rows_scaled",
               kiln::format("{} times a factor of its own, from {:.5g} to {:.5g}", rows, 1 + range->first,
                            1 + range->second),
               false}};
  }
  return {};
}

std::vector<Finding> find_missing_values(const Mismatch& mismatch) {
  int64_t unwritten = 0;
  int64_t nans = 0;
  int64_t infinite = 0;
  int64_t zeros = 0;
  int64_t finite = 0;
  mismatch.for_each_wrong([&](int64_t at) {
    const double value = mismatch.got.at(at);
    if (mismatch.is_unwritten(at)) {
      ++unwritten;
    } else {
      nans += int64_t{std::isnan(value)};
      infinite += int64_t{std::isinf(value)};
      zeros += int64_t{value == 0};
      finite += int64_t{std::isfinite(value) && !std::isfinite(mismatch.expected.at(at))};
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
        mismatch.initial ? ", or written back unchanged" : "");
  }
  add("nan", nans, "is NaN", "are NaN",
      ", as from 0 / 0, infinity minus infinity, or a root or logarithm of a negative number");
  add("infinite", infinite, "is infinite", "are infinite", ", from an overflow or a division by zero");
  add("finite", finite, "is finite", "are finite", " where the reference is not");
  if (zeros == mismatch.wrong && zeros > 1) add("zero", zeros, "", "are all exactly zero", "");
  return findings;
}

std::optional<Finding> find_changed_values(const Mismatch& mismatch) {
  if (auto found = find_missing_clamp(mismatch)) return found;
  if (mismatch.wrong < (is_floating(mismatch.got.dtype) ? 4 : 16)) return std::nullopt;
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
  // An infinite error is within any share of itself, so everything would fit.
  if (!std::isfinite(sums.difference)) return std::nullopt;
  const auto fits = [&](double factor, double offset) {
    return mismatch.all_wrong([&](int64_t at) {
      const double expected = mismatch.expected.at(at);
      // The factor scales the errors too, and an offset adds its own rounding.
      const double slack = std::abs(factor) * mismatch.allowed(at) + mismatch.bound.rtol * std::abs(offset);
      const double error = std::abs(mismatch.got.at(at) - expected);
      // Errors that are just over the bound are within it of many lines.
      return std::abs(mismatch.got.at(at) - (factor * expected + offset)) <= std::min(slack, error / 8);
    });
  };

  if (fits(-1, 0)) return Finding{"negated", "they are the right values, negated"};
  // Equal values fit any line.
  if (greatest - least <= 8 * mismatch.allowed(mismatch.first)) return std::nullopt;
  const double offset = sums.difference / static_cast<double>(mismatch.wrong);
  const bool swamps = mismatch.bound.rtol * std::abs(offset) * 8 > greatest - least;
  if (!swamps && fits(1, offset)) {
    return Finding{
        "offset", kiln::format("they are the right values {} {:.5g}", offset > 0 ? "plus" : "minus", std::abs(offset))};
  }
  const double factor = sums.product / sums.square;
  if (factor == 0 || !fits(factor, 0)) return find_function(mismatch);
  const std::string inverse = std::abs(factor) < 0.9 ? kiln::format(", which is 1 / {:.5g}", 1 / factor) : "";
  return Finding{"scaled", kiln::format("they are the right values times {:.{}g}{}", factor,
                                        std::abs(factor - 1) < 1e-3 ? 8 : 5, inverse)};
}

std::optional<Finding> find_size(const Mismatch& mismatch) {
  if (!is_floating(mismatch.got.dtype)) return std::nullopt;
  double largest = 0;
  mismatch.for_each_wrong([&](int64_t at) {
    const double expected = mismatch.expected.at(at);
    const double share =
        std::abs(mismatch.got.at(at) - expected) / std::max(mismatch.root_mean_square, std::abs(expected));
    largest = std::isfinite(share) ? std::max(largest, share) : HUGE_VAL;
  });
  if (!std::isfinite(largest) || largest == 0) return std::nullopt;

  if (largest < 0.25)
    return Finding{"small", kiln::format("the errors are at most {:.2g}% of the typical value", 100 * largest), false};
  return Finding{"gross", "the errors are as large as the values", false};
}

}  // namespace kiln
