// One pass of a stable merge sort. Each element finds its own place, by a binary search in each of the other runs.
#include <kiln/map.cuh>
#include <tensor_operations/formulas.cuh>

struct Merge {
  long long count;   ///< of the elements of all the rows
  long long length;  ///< of a row
  long long run;     ///< the length of the stretches that are sorted already
  long long merged;  ///< and of those that this pass sorts
  long long descending;
};

/// NaN is the largest value, as in PyTorch.
template <class T>
__device__ bool is_less(T a, T b) {
  return a < b || (b != b && a == a);  // NOLINT(misc-redundant-expression): these test for NaN
}

/// `places` says where in its row each value was at first. It is null in the first pass.
template <class T>
__global__ void merge_runs(Merge merge, const T* values, const long long* places, T* new_values,
                           long long* new_places) {
  const long long point = kiln::first_point();
  if (point >= merge.count) return;
  const long long index = point % merge.length;
  const T* row = values + (point - index);
  const auto own = kiln::load(row[index]);
  const auto precedes = [&](kiln::Real<T> a, kiln::Real<T> b) {
    return merge.descending ? is_less(b, a) : is_less(a, b);
  };

  const long long first = index - index % merge.merged;
  long long place = point - index + first;
  for (long long start = first; start < first + merge.merged && start < merge.length; start += merge.run) {
    const long long size = merge.length - start < merge.run ? merge.length - start : merge.run;
    place += index >= start && index < start + size
                 ? index - start
                 : kiln::count_passing(
                       size,
                       [&](long long i) {
                         const auto other = kiln::load(row[start + i]);
                         return start < index ? !precedes(own, other) : precedes(other, own);
                       });
  }
  new_values[place] = row[index];
  new_places[place] = places != nullptr ? places[point] : index;
}
