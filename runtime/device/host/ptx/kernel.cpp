// A launch: its memory, and its clusters spread over the cores.
#include "device/host/ptx/kernel.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <list>

#include "base/text.hpp"
#include "device/host/host_memory.hpp"
#include "device/host/ptx/machine.hpp"
#include "os/parallel.hpp"
#include "source/signature.hpp"

namespace kiln::ptx {
namespace {

/// After a fault the blocks under way get this long to finish, so that the same block is blamed every time.
constexpr double grace_seconds = 0.25;

/// Starts the clusters in order. Only while those under way all wait for others are more than one a core resident.
class GridRun {
 public:
  GridRun(Grid& grid, uint64_t resident_blocks)
      : grid_(grid),
        clusters_(grid.geometry.grid.volume() / grid.cluster.volume()),
        room_(static_cast<int64_t>(resident_blocks / grid.cluster.volume())) {}

  /// Throws the fault of the lowest block that has one.
  void run() {
    if (grid_.is_watched()) work();
    if (grid_.races && (next_ < clusters_ || grid_.races->has_stopped())) grid_.stream.races->has_stopped_early = true;
    grid_.races.reset();
    const auto threads =
        static_cast<int>(std::min<uint64_t>(clusters_ - std::min<uint64_t>(next_, clusters_), core_count()));
    parallel_for(threads, [&](int64_t) { work(); }, threads);
    if (failure_) throw Error(*failure_);
  }

 private:
  bool start_next(Cluster& cluster) {
    const uint64_t position = next_++;
    if (position >= clusters_) return false;
    cluster.start(position);
    if (grid_.stream.deadline.passed()) {
      fail(Status::timeout, {}, "the kernel had only come as far as block {}", to_string(cluster.blocks[0].index));
    }
    return true;
  }

  void work() {
    std::list<Cluster> resident;
    uint64_t position = 0;
    const std::optional<Error> failure = attempt([&] {
      --room_;
      if (!start_next(resident.emplace_back(grid_))) return;
      while (!resident.empty()) {
        bool are_all_waiting = true;
        for (auto cluster = resident.begin(); cluster != resident.end();) {
          position = cluster->position;
          const bool is_done = cluster->run();
          are_all_waiting = are_all_waiting && !is_done;
          const bool stops_watching = grid_.races && grid_.races->has_seen_enough() && next_ >= 2;
          const bool leaves = is_done && (stops_watching || !start_next(*cluster));
          room_ += int{leaves};
          cluster = leaves ? resident.erase(cluster) : std::next(cluster);
        }
        for (size_t more = are_all_waiting ? resident.size() : 0; more > 0 && next_ < clusters_ && room_ > 0; --more) {
          --room_;
          if (!start_next(resident.emplace_back(grid_))) resident.pop_back();
        }
      }
    });
    if (!failure) return;

    const std::scoped_lock lock(grid_.mutex);
    next_ = clusters_;
    if (!failure_) grid_.grace = Deadline(grace_seconds);
    // A block that was only stopped says less than one that faulted.
    const std::pair rank{failure->status == Status::timeout, position};
    if (!failure_ || rank < failure_rank_) std::tie(failure_, failure_rank_) = std::tie(failure, rank);
  }

  Grid& grid_;
  const uint64_t clusters_;
  std::atomic<int64_t> room_;
  std::atomic<uint64_t> next_ = 0;
  std::optional<Error> failure_;
  std::pair<bool, uint64_t> failure_rank_;
};

Area area_of(const Region& region, std::string name, bool is_read_only = false) {
  return {.name = std::move(name),
          .address = region.address,
          .bytes = static_cast<uint64_t>(region.bytes),
          .data = host_pointer<std::byte>(region.address),
          .is_read_only = is_read_only};
}

/// For a launch whose tensors are not known: whatever this process may read.
void add_mapped_memory(Grid& grid) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const Address start = std::stoull(line, nullptr, 16);
    const Address end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    const Region region{.address = start, .bytes = static_cast<int64_t>(end - start)};
    if (fields[1].starts_with('r')) grid.areas.push_back(area_of(region, "a mapping", !fields[1].starts_with("rw")));
  }
}

void watch(Grid& grid, Regions regions) {
  if (RaceCheck* check = grid.stream.races) {
    if (grid.geometry.grid.volume() > Races::most_blocks) {
      check->too_large.insert(kiln::format("a grid of more than {} blocks", Races::most_blocks));
      return;
    }
    grid.races.emplace(grid, *check);
    grid.parameters.shadow.is_ignored = true;
    for (size_t i = 0; i < grid.areas.size(); ++i) {
      Area& area = grid.areas[i];
      area.shadow.is_ignored = area.is_read_only || (i < regions.size() && check->inputs.contains(regions[i].name));
    }
  } else if (UnsetReadCheck* unset = grid.stream.unset_reads) {
    grid.unset_reads.emplace(*unset);
    for (size_t i = 0; i < regions.size(); ++i) grid.areas[i].unset.temp = find_named(unset->temps, regions[i].name);
  }
}

class EmulatedKernel final : public Kernel {
 public:
  EmulatedKernel(const BuiltKernel& built, Target target)
      : code_(built.decoded ? built.decoded : std::make_shared<const Code>(decode(built.binary, built.map))),
        target_(std::move(target)),
        resources_(built.binary.resources),
        symbols_(built.binary.symbols),
        signature_(parse_signature(built.binary.signature)) {}

  std::unique_ptr<Operation> prepare(const Geometry& geometry, std::vector<std::byte> arguments,
                                     Regions regions) override;

  void launch(const Geometry& geometry, std::span<std::byte> arguments, const Stream& stream) override {
    run(geometry, arguments, std::nullopt, stream);
  }

  Region symbol(size_t index) override { return code_->variables.at(symbols_[index]).region; }

  std::vector<Region> variables() override {
    std::vector<Region> regions;
    for (const auto& [name, variable] : code_->variables) {
      if (!variable.is_constant) regions.push_back(variable.region);
    }
    return regions;
  }

  void run(const Geometry& geometry, std::span<const std::byte> arguments, std::optional<Regions> regions,
           const Stream& stream) const {
    Grid grid{.code = *code_,
              .geometry = geometry,
              .stream = stream,
              .cluster = geometry.cluster.value_or(resources_.cluster.value_or(Dim3{})),
              .sm_count = target_.sm_count};
    for (const Region& region : regions.value_or(Regions{}))
      grid.areas.push_back(area_of(region, "'" + region.name + "'"));
    for (const auto& [name, variable] : code_->variables) {
      grid.areas.push_back(area_of(variable.region, variable.region.name, variable.is_constant));
    }
    if (!regions) add_mapped_memory(grid);

    // As the driver gives it to cooperative groups: its size, and a counter.
    std::array<uint32_t, 2> workspace{sizeof workspace, 0};
    if (geometry.cooperative) {
      grid.workspace = reinterpret_cast<Address>(workspace.data());
      grid.areas.push_back(area_of({"", grid.workspace, sizeof workspace}, "the grid's barrier"));
    }
    std::vector<std::byte> parameters = lay_out(arguments);
    grid.parameters = {"the kernel's parameters", parameter_window, parameters.size(), parameters.data(), true};
    watch(grid, regions.value_or(Regions{}));
    GridRun(grid, resident_blocks(geometry)).run();
  }

 private:
  [[nodiscard]] std::vector<std::byte> lay_out(std::span<const std::byte> arguments) const {
    std::vector<std::byte> bytes;
    for (size_t i = 0; i < std::min(code_->parameters.size(), signature_.size()); ++i) {
      const Region& parameter = code_->parameters[i];
      bytes.resize(parameter.address + parameter.bytes);
      const auto argument =
          arguments.subspan(signature_[i].offset, std::min<size_t>(signature_[i].bytes, parameter.bytes));
      std::ranges::copy(argument, bytes.data() + parameter.address);
    }
    return bytes;
  }

  /// As many as the GPU that is emulated would hold.
  [[nodiscard]] uint64_t resident_blocks(const Geometry& geometry) const {
    constexpr int64_t most_warps = 64;
    constexpr int64_t most_blocks = 32;
    const auto warps = static_cast<int64_t>(align_up(geometry.block.volume(), warp_size) / warp_size);
    const int64_t shared = resources_.shared_bytes + geometry.shared_bytes + reserved_shared_bytes;
    const int64_t per_sm = std::min({most_blocks, std::min(most_warps, warps_that_fit(resources_.registers)) / warps,
                                     (target_.max_shared + reserved_shared_bytes) / shared});
    const uint64_t resident = std::max<int64_t>(per_sm, 1) * target_.sm_count;
    if (geometry.cooperative && geometry.grid.volume() > resident) {
      reject({}, "a cooperative launch needs all its {} blocks resident, and {} fit", geometry.grid.volume(), resident);
    }
    return resident;
  }

  std::shared_ptr<const Code> code_;
  Target target_;
  Resources resources_;
  std::vector<std::string> symbols_;
  std::vector<Parameter> signature_;
};

class EmulatedLaunch final : public Operation {
 public:
  EmulatedLaunch(const EmulatedKernel& kernel, const Geometry& geometry, std::vector<std::byte> arguments,
                 Regions regions)
      : kernel_(kernel), geometry_(geometry), arguments_(std::move(arguments)), regions_(regions) {}

  void enqueue(const Stream& stream) override { kernel_.run(geometry_, arguments_, regions_, stream); }
  std::span<std::byte> arguments() override { return arguments_; }

 private:
  const EmulatedKernel& kernel_;
  Geometry geometry_;
  std::vector<std::byte> arguments_;
  Regions regions_;
};

std::unique_ptr<Operation> EmulatedKernel::prepare(const Geometry& geometry, std::vector<std::byte> arguments,
                                                   Regions regions) {
  return std::make_unique<EmulatedLaunch>(*this, geometry, std::move(arguments), regions);
}

}  // namespace

bool Grid::must_stop() const {
  const std::scoped_lock lock(mutex);
  return stream.deadline.passed() || grace.passed();
}

uint8_t Grid::poison() const {
  return stream.order == ThreadOrder::ascending ? 0xff : stream.order == ThreadOrder::descending ? 0x7f : 0xfe;
}

std::string Grid::name_of(uint64_t block, uint32_t thread) const {
  return kiln::format("thread {} of block {}", to_string(index_at(thread, geometry.block)),
                      to_string(index_at(block, geometry.grid)));
}

std::unique_ptr<Kernel> load_kernel(const BuiltKernel& built, const Target& target) {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi")) {
    fail(Status::environment_error, {}, "the host device needs a processor with AVX2, FMA and BMI");
  }
#endif
  return std::make_unique<EmulatedKernel>(built, target);
}

std::shared_ptr<const Code> decode_for_any_load(const BuiltKernel& built) {
  auto code = std::make_shared<const Code>(decode(built.binary, built.map));
  return code->variables.empty() ? code : nullptr;
}

}  // namespace kiln::ptx
