// The commands that launch no kernel of the user's, and so are always done in this process.
#include "base/text.hpp"
#include "commands/bundle.hpp"
#include "commands/cache.hpp"
#include "commands/doctor.hpp"
#include "commands/new.hpp"
#include "commands/problems.hpp"
#include "compile/pool.hpp"
#include "os/process.hpp"
#include "report/comparison.hpp"
#include "subcommand.hpp"

namespace kiln {

namespace {

class BundleSubcommand final : public Subcommand {
 public:
  Options options() override { return options_of(request_) + Options{cache_size_option(cache_bytes_)}; }

  int run(const Console& console) override {
    CompilerPool pool(compiler_command(this_program(), false));
    const BundleResult result = Engine(pool, default_cache_settings(cache_bytes_), show_progress).answer(request_);
    clear_progress();
    return console.report(result);
  }

 private:
  BundleRequest request_;
  std::optional<int64_t> cache_bytes_;
};

class CacheSubcommand final : public Subcommand {
 public:
  Options options() override {
    return {{"ACTION", "", &action_, "stats by default", {.choices = actions}}, cache_size_option(cache_bytes_)};
  }

  int run(const Console& console) override {
    const std::vector<std::string_view> names = split(actions, ' ');
    const auto action = static_cast<CacheAction>(std::ranges::find(names, action_) - names.begin());
    return console.report(run_cache_action(action, default_cache_settings(cache_bytes_)));
  }

 private:
  static constexpr std::string_view actions = "stats list verify prune clear";  // in the order of CacheAction
  std::string action_ = "stats";
  std::optional<int64_t> cache_bytes_;
};

class CompareSubcommand final : public Subcommand {
 public:
  Options options() override { return options_of(request_); }

  int run(const Console& console) override {
    const CompareResult result = compare_reports(request_);
    console.write(console.json ? to_json(result) : to_text(result));
    return result.is_regression() ? 1 : 0;
  }

 private:
  CompareRequest request_;
};

class NewSubcommand final : public Subcommand {
 public:
  Options options() override { return options_of(request_) + options_of(limits_); }

  int run(const Console& console) override {
    CompilerPool pool(compiler_command(this_program(), false));
    // A signature is all that is compiled for, and is of no use later.
    Cache none({});
    Builder builder(pool, none);
    return console.report(write_draft(request_, builder, limits_));
  }

 private:
  NewRequest request_;
  Limits limits_;
};

class DoctorSubcommand final : public Subcommand {
 public:
  int run(const Console& console) override {
    CompilerPool pool(compiler_command(this_program(), false));
    return console.report(run_doctor(pool, default_cache_settings()));
  }
};

class ListSubcommand final : public Subcommand {
 public:
  Options options() override {
    return Options{{"SPEC", "", &spec_, "A problem or a spec, to describe in full"}} + options_of(filter_);
  }

  int run(const Console& console) override {
    if (!spec_.empty() && !(filter_.fields.empty() && filter_.match.empty()))
      reject({}, "give a SPEC, or --field and --match, not both");
    const std::vector<Spec> specs = spec_.empty() ? bundled_problems(filter_) : std::vector{open_spec(spec_, {}).spec};
    console.write(console.json ? to_json(specs) : to_text(specs));
    return 0;
  }

 private:
  std::string spec_;
  ProblemFilter filter_;
};

class DevicesSubcommand final : public Subcommand {
 public:
  int run(const Console& console) override {
    const DeviceList list = list_devices();
    console.write(console.json ? to_json(list) : to_text(list));
    return 0;
  }
};

}  // namespace

std::shared_ptr<Subcommand> bundle_subcommand() { return std::make_shared<BundleSubcommand>(); }

std::shared_ptr<Subcommand> compare_subcommand() { return std::make_shared<CompareSubcommand>(); }
std::shared_ptr<Subcommand> cache_subcommand() { return std::make_shared<CacheSubcommand>(); }

std::shared_ptr<Subcommand> new_subcommand() { return std::make_shared<NewSubcommand>(); }

std::shared_ptr<Subcommand> doctor_subcommand() { return std::make_shared<DoctorSubcommand>(); }

std::shared_ptr<Subcommand> list_subcommand() { return std::make_shared<ListSubcommand>(); }

std::shared_ptr<Subcommand> devices_subcommand() { return std::make_shared<DevicesSubcommand>(); }

}  // namespace kiln
