#include "os/confine.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

/// Every right that Landlock's first version knows.
constexpr uint64_t all_rights = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1;
constexpr uint64_t reading_rights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t file_rights =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE;

void require_confined(bool succeeded) {
  if (!succeeded) fail(Status::environment_error, {}, "cannot confine the compiler: {}", system_message());
}

}  // namespace

std::string why_no_confinement() {
  if (syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0) return "";
  return kiln::format("this kernel offers no Landlock ({})", system_message());
}

void confine_this_thread(const Confinement& confinement) {
  const landlock_ruleset_attr handled{.handled_access_fs = all_rights};
  const Descriptor rules =
      own_descriptor(static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  require_confined(static_cast<bool>(rules));
  const auto allow = [&](const std::string& path, uint64_t rights) {
    const Descriptor place = own_descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!place) return;
    const landlock_path_beneath_attr rule{file_exists(path) ? rights & file_rights : rights, place.get()};
    require_confined(syscall(SYS_landlock_add_rule, rules.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0);
  };
  for (const std::string& path : confinement.readable) allow(path, reading_rights);
  for (const std::string& path : confinement.writable) allow(path, all_rights);
  require_confined(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                   syscall(SYS_landlock_restrict_self, rules.get(), 0) == 0);
}

}  // namespace kiln
