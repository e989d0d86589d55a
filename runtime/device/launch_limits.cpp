#include <algorithm>

#include "base/text.hpp"
#include "device/device.hpp"

namespace kiln {
namespace {

constexpr int64_t max_block_z = 64;
constexpr int64_t max_grid_yz = 65535;
constexpr int64_t max_cluster_blocks = 16;

void check_cluster(const Dim3& cluster, const Dim3& grid, const Resources& resources, const Target& target) {
  if (target.arch < 90) fail(Status::unsupported, {}, "clusters need sm_90 or later, and this is {}", target.arch_name);
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    reject({}, "the grid {} is not a multiple of the cluster {}", to_string(grid), to_string(cluster));
  }
  const int64_t most = resources.max_cluster_blocks > 0 ? resources.max_cluster_blocks : max_cluster_blocks;
  if (cluster.volume() > static_cast<uint64_t>(most)) {
    reject({}, "the cluster {} has more than {} blocks", to_string(cluster), most);
  }
}

/// What the kernel's source says of its launches.
void check_declared(const Geometry& geometry, const Resources& resources) {
  const auto require_same = [](std::string_view key, const std::optional<Dim3>& given,
                               const std::optional<Dim3>& declared, std::string_view attribute) {
    if (!given || !declared || to_string(*given) == to_string(*declared)) return;
    reject({}, "the {} is {}, and the kernel's {} says {}", key, to_string(*given), attribute, to_string(*declared));
  };
  require_same("block", geometry.block, resources.block, "__block_size__");
  require_same("cluster", geometry.cluster, resources.cluster, resources.block ? "__block_size__" : "__cluster_dims__");
  if (resources.needs_cluster && !resources.cluster && !geometry.cluster) {
    reject({}, "the kernel's __cluster_dims__ leaves the size to the launch, so the step needs 'cluster'");
  }
}

}  // namespace

void check_launch(const Geometry& geometry, const Resources& resources, const Target& target) {
  const auto& [grid, block, given_cluster, shared_bytes, cooperative, dependent] = geometry;
  const std::optional<Dim3>& cluster = given_cluster ? given_cluster : resources.cluster;
  check_declared(geometry, resources);
  if (uint64_t{block.x} * block.y > max_block_threads || block.volume() > max_block_threads || block.z > max_block_z) {
    reject({}, "the block is {}, and a block has at most {} threads, {} of them along z", to_string(block),
           max_block_threads, max_block_z);
  }
  if (grid.y > max_grid_yz || grid.z > max_grid_yz) {
    reject({}, "the grid is {}, and its y and z end at {}; put the long axis on x", to_string(grid), max_grid_yz);
  }
  const auto threads = static_cast<int64_t>(block.volume());
  if (resources.max_threads > 0 && threads > resources.max_threads) {
    reject({}, "the block has {} threads, and the kernel's __launch_bounds__ allows {}", threads,
           resources.max_threads);
  }
  if (threads > 32 * warps_that_fit(resources.registers)) {
    reject({}, "the block has {} threads, and at {} registers each only {} fit; use fewer, or __launch_bounds__({})",
           threads, resources.registers, 32 * warps_that_fit(resources.registers), threads);
  }
  if (shared_bytes > target.max_shared - resources.shared_bytes) {
    reject({}, "the kernel needs {} bytes of dynamic and {} of static shared memory, and {} allows {} in all",
           shared_bytes, resources.shared_bytes, target.arch_name, target.max_shared);
  }
  if (dependent && target.arch < 90) {
    fail(Status::unsupported, {}, "a dependent launch needs sm_90 or later, and this is {}", target.arch_name);
  }
  if (cluster) check_cluster(*cluster, grid, resources, target);
}

}  // namespace kiln
