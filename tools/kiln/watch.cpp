// Each run is a process of its own, so that a kernel's fault ends only that run. Precompiled headers cannot leave
// the process that made them, so the runs borrow the compilers of this one.
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "base/clock.hpp"
#include "commands/request_files.hpp"
#include "compile/pool.hpp"
#include "job_flags.hpp"
#include "os/process.hpp"
#include "os/thread_group.hpp"

namespace kiln {
namespace {

/// Polling sees the editors that save by renaming, and network folders, as notifications do not.
constexpr std::chrono::milliseconds poll_interval{80};

/// Says when a request's files were last saved.
class FileStamps {
 public:
  explicit FileStamps(const Request& request) : request_(request) {}

  /// Finding which files there are means reading them, and CuTe is many megabytes. So that is done after a save, and
  /// otherwise only for a twentieth of the time, in case a missing header has appeared.
  std::string take() {
    if (!next_search_.passed() && stamps() == last_) return last_;
    const Stopwatch watch;
    paths_ = files_read_by(request_);
    next_search_ = Deadline(20 * watch.seconds());
    return last_ = stamps();
  }

 private:
  [[nodiscard]] std::string stamps() const {
    std::string text;
    for (const std::string& path : paths_) {
      struct stat status{};
      if (stat(path.c_str(), &status) != 0) continue;
      text += kiln::format("{} {} {} {}.{}\n", path, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec);
    }
    return text;
  }

  const Request& request_;
  std::vector<std::string> paths_;
  std::string last_;
  Deadline next_search_{0};
};

/// Gives the end of a channel that the pool serves until that is closed.
Channel lend(CompilerPool& pool, ThreadGroup& threads) {
  auto [own, other] = Channel::pair();
  threads.start([&pool, end = std::make_shared<Channel>(std::move(own))] { attempt([&] { pool.serve(*end); }); });
  return std::move(other);
}

}  // namespace

void watch_files(const Request& request, std::vector<std::string> words, const Console& console) {
  std::erase_if(words, [](const std::string& word) { return word == "--watch" || word.starts_with("--watch="); });
  words.insert(words.begin(), this_program());
  words.emplace_back("--watched");
  CompilerPool pool(compiler_command(this_program(), false), true);
  ThreadGroup threads;
  FileStamps files(request);
  std::string stamps = files.take();
  while (true) {
    const std::string started_with = stamps;
    std::optional<Child> run(std::in_place, Command{.words = words, .own_group = false}, lend(pool, threads).fd(),
                             console.descriptor(), STDERR_FILENO);
    // Until the files have changed and then come to rest, since a save may take several writes.
    for (std::string before = stamps; stamps == started_with || stamps != before;) {
      std::this_thread::sleep_for(poll_interval);
      before = std::exchange(stamps, files.take());
      if (run && run->has_ended()) {
        run.reset();
        show_progress("watching for changes; Ctrl-C stops\n", {});
      }
    }
  }
}

}  // namespace kiln
