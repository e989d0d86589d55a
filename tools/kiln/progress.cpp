#include <unistd.h>

#include <cstdio>

#include "console.hpp"
#include "report/layout.hpp"

namespace kiln {

void clear_progress() {
  if (isatty(STDERR_FILENO) != 0) std::fputs("\r\033[K", stderr);
}

void show_progress(const std::string& text, std::optional<double> share) {
  constexpr size_t bar_width = 24;
  constexpr size_t text_width = 44;  // so that the line never wraps
  clear_progress();
  if (!share) {
    std::fputs(printable(text + "\n").c_str(), stderr);
  } else if (isatty(STDERR_FILENO) != 0) {
    std::string bar(static_cast<size_t>(*share * bar_width), '#');
    bar.resize(bar_width, '.');
    std::fputs(printable(kiln::format("[{}] {:3.0f}% {}", bar, 100 * *share, text.substr(0, text_width))).c_str(),
               stderr);
  }
}

}  // namespace kiln
