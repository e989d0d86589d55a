#include "verify/subset.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "base/text.hpp"
#include "verify/generate.hpp"

namespace kiln {
namespace {

const TensorSpec& tensor_spec(const Problem& problem, const std::string& name) {
  const TensorSpec* input = find_named(problem.inputs, name);
  return input != nullptr ? *input : *find_named(problem.outputs, name);
}

int64_t size_of_dim(const Workload& workload, const std::string& dim) {
  return find_named(workload.instance.dims, dim)->value;
}

/// Integers may be indices, which a smaller problem would read out of bounds with.
bool keeps_indices_valid(const Workload& whole, const Instance& part) {
  const Problem& problem = whole.spec.problem;
  return std::ranges::all_of(whole.instance.scope.tensors, [&](const Tensor& tensor) {
    const std::optional<InitSpec>& init = tensor_spec(problem, tensor.name).init;
    if (init && init->is_structured() && init->kind != InitSpec::Kind::values) return false;
    if (!init || is_floating(tensor.dtype) || size_of(tensor.dtype) == 1) return true;
    const auto is_same = [&](const Expression& end) {
      return end.number(whole.instance.scope) == end.number(part.scope);
    };
    return !problem.prepare && !whole.supplied.contains(tensor.name) && std::ranges::all_of(init->numbers, is_same);
  });
}

std::vector<int64_t> first_entries(int64_t count) {
  std::vector<int64_t> entries(count);
  std::iota(entries.begin(), entries.end(), 0);
  return entries;
}

/// Whether the reference gives the same for some of the first `count` entries along a dim, when they are given to it
/// alone and in reverse.
bool is_independent(const Reference& reference, const TakeInputs& take, const std::string& dim, int64_t count) {
  constexpr int64_t small_size = 5;
  const Workload& workload = reference.workload();
  const int64_t size = allowed_size(workload, dim, count);
  KeptEntries kept{{dim, first_entries(size)}};
  for (const DimSpec& other : workload.spec.problem.dims) {
    if (other.kind != DimSpec::Kind::free || other.name == dim) continue;
    kept.push_back({other.name, first_entries(allowed_size(workload, other.name, small_size))});
    if (attempt([&] { std::ignore = Subset(workload, kept); })) kept.pop_back();
  }
  const Subset small(workload, kept);
  const Arrays inputs = take(small);

  std::vector<int64_t> some =
      draw_entries(size, allowed_size(small.workload(), dim, std::min(size - 1, small_size)), 0);
  std::ranges::reverse(some);
  const Subset smaller(small.workload(), {{dim, some}});
  const Arrays alone = reference.outputs_for(smaller.take(inputs), smaller.workload().instance);
  const Arrays among_others = smaller.take(reference.outputs_for(inputs, small.workload().instance));
  return std::ssize(some) < size &&
         std::ranges::all_of(
             among_others,
             [&](const auto& output) {
               const double atol = 1e-9 * summarise(output.second).root_mean_square;
               return compare(alone.at(output.first), output.second, {.atol = atol, .equal_nan = true}).wrong == 0;
             });
}

}  // namespace

Subset::Subset(const Workload& whole, KeptEntries kept)
    : whole_(whole.instance.scope.tensors), kept_(std::move(kept)), part_(whole) {
  part_.choices = {.dtype = whole.instance.dtype};
  for (const auto& [name, size] : whole.instance.dims) {
    const auto* entries = find_named(kept_, name);
    if (find_named(whole.spec.problem.dims, name)->kind == DimSpec::Kind::free)
      part_.choices.settings.push_back({name, Expression(entries != nullptr ? std::ssize(entries->value) : size)});
  }
  for (const auto& [name, value] : whole.instance.scalars) part_.choices.settings.push_back({name, Expression(value)});
  part_.instance = instantiate(part_.spec, part_.choices, part_.target);

  bool is_part = keeps_indices_valid(whole, part_.instance);
  for (size_t i = 0; i < whole_.size(); ++i) {
    const auto entries = entries_of(whole_[i].name);
    for (size_t axis = 0; axis < entries.size(); ++axis) {
      const int64_t extent = entries[axis].empty() ? whole_[i].shape[axis] : std::ssize(entries[axis]);
      is_part = is_part && extent == part_.instance.scope.tensors[i].shape[axis];
    }
  }
  if (!is_part) reject({}, "the problem cannot be cut along these dims");
}

std::vector<std::vector<int64_t>> Subset::entries_of(const std::string& tensor) const {
  std::vector<std::vector<int64_t>> entries;
  for (const Expression& extent : tensor_spec(part_.spec.problem, tensor).shape) {
    const auto* kept = find_named(kept_, extent.text());
    entries.push_back(kept != nullptr ? kept->value : std::vector<int64_t>{});
  }
  return entries;
}

Array Subset::take(const std::string& tensor, DType dtype,
                   const std::function<void(void*, int64_t, int64_t)>& read) const {
  const Array part(dtype, find_named(part_.instance.scope.tensors, tensor)->shape);
  const Shape strides = dense_strides(find_named(whole_, tensor)->shape);
  auto entries = entries_of(tensor);
  // A last axis that keeps its first entries is read a row at a time.
  const bool ends_in_prefix = !entries.empty() && !entries.back().empty() &&
                              std::ranges::equal(entries.back(), first_entries(part.shape.back()));
  while (!entries.empty() && entries.back().empty()) entries.pop_back();
  const int64_t length = entries.empty()  ? part.count()
                         : ends_in_prefix ? part.shape.back()
                                          : strides[entries.size() - 1];
  for (int64_t at = 0; at < part.count(); at += length) {
    const Shape index = unravel(at, part.shape);
    int64_t from = 0;
    for (size_t axis = 0; axis < entries.size(); ++axis)
      from += strides[axis] * (entries[axis].empty() ? index[axis] : entries[axis][index[axis]]);
    read(part.data(at), from, length);
  }
  return part;
}

Arrays Subset::take(const Arrays& whole) const {
  Arrays parts;
  for (const auto& [name, array] : whole) {
    parts.emplace(name, take(name, array.dtype, [&from = array](void* to, int64_t first, int64_t count) {
                    std::memcpy(to, from.data(first), count * size_of(from.dtype));
                  }));
  }
  return parts;
}

int64_t allowed_size(const Workload& workload, const std::string& dim, int64_t wanted) {
  const DimSpec& spec = *find_named(workload.spec.problem.dims, dim);
  const Scope& scope = workload.instance.scope;
  const int64_t unit = spec.multiple_of ? spec.multiple_of.integer(scope) : 1;
  const int64_t least = std::max({wanted, int64_t{1}, spec.range ? spec.range->low.integer(scope) : 0});
  return std::min((least + unit - 1) / unit * unit, size_of_dim(workload, dim));
}

std::vector<std::string> batch_like_dims(const Workload& workload) {
  const Problem& problem = workload.spec.problem;
  std::vector<std::string> dims;
  if (!problem.reference || problem.verify || !workload.expected.empty()) return dims;
  for (const DimSpec& dim : problem.dims) {
    const auto has_it_once = [&](const TensorSpec& output) {
      return std::ranges::count(output.shape, dim.name, &Expression::text) == 1;
    };
    if (dim.kind == DimSpec::Kind::free && size_of_dim(workload, dim.name) > 1 &&
        std::ranges::all_of(problem.outputs, has_it_once))
      dims.push_back(dim.name);
  }
  return dims;
}

std::vector<std::string> independent_dims(const Reference& reference, const TakeInputs& take) {
  std::vector<std::string> dims = batch_like_dims(reference.workload());
  std::erase_if(dims, [&](const std::string& dim) {
    // A few entries rule out most dims cheaply. Many are needed to see a window or a threshold.
    constexpr int64_t few = 13;
    constexpr int64_t many = 4099;
    bool holds = false;
    attempt([&] {
      holds = is_independent(reference, take, dim, few) &&
              (size_of_dim(reference.workload(), dim) <= few || is_independent(reference, take, dim, many));
    });
    return !holds;
  });
  return dims;
}

std::vector<int64_t> draw_entries(int64_t extent, int64_t count, uint64_t seed) {
  std::set<int64_t> entries;
  if (count > 1) entries.insert(extent - 1);
  if (count > 2) entries.insert(0);
  for (uint64_t counter = mix(seed); std::ssize(entries) < std::min(count, extent); ++counter)
    entries.insert(static_cast<int64_t>(mix(counter) % extent));
  return {entries.begin(), entries.end()};
}

}  // namespace kiln
