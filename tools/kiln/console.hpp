#pragma once

#include "os/files.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kiln {

/// Where a command's answer goes. From construction on, anything else that is written to standard output, a kernel's
/// printf for one, goes to standard error, so that the answer stands alone.
class Console {
 public:
  explicit Console(bool as_json);

  void write(std::string_view bytes) const;
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] int descriptor() const { return output_.get(); }

  /// Prints a result in the chosen form, and gives the exit code.
  template <class Report>
  [[nodiscard]] int report(const Report& result) const {
    return report(result, json ? to_json(result) : to_text(result));
  }
  /// The same for an answer that is already in some form.
  [[nodiscard]] int report(const Answer& answer, std::string_view printed) const;

  const bool json;

 private:
  Descriptor output_;
};

/// On standard error: news always, and a bar if that is a terminal.
void show_progress(const std::string& text, std::optional<double> share);
void clear_progress();

}  // namespace kiln
