#include "report/charts.hpp"

#include <cmath>

#include "base/text.hpp"
#include "report/layout.hpp"

namespace kiln {
namespace {

constexpr double chart_width = 900;

std::string svg(double height, std::string_view description, const std::string& shapes) {
  return kiln::format("<svg viewBox='0 0 {} {:.0f}' role='img' aria-label='{}'>\n{}</svg>\n", chart_width, height,
                      description, shapes);
}

std::string svg_text(double x, double y, std::string_view anchor, const std::string& text) {
  constexpr size_t longest = 50;
  size_t cut = text.size() <= longest ? text.size() : longest - 1;
  while (cut < text.size() && (text[cut] & 0xc0) == 0x80) ++cut;
  return kiln::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}{}</text>\n", x, y, anchor,
                      escape_html(text.substr(0, cut)),
                      cut < text.size() ? kiln::format("\u2026<title>{}</title>", escape_html(text)) : "");
}

std::string svg_line(std::string_view style, double x1, double y1, double x2, double y2) {
  return kiln::format("<path class='{}' d='M{:.1f} {:.1f}L{:.1f} {:.1f}'/>\n", style, x1, y1, x2, y2);
}

/// Whole decades, laid between two coordinates.
struct LogAxis {
  LogAxis(const std::vector<double>& values, double start, double end)
      : low(static_cast<int>(std::floor(std::log10(std::ranges::min(values)) - 0.1))),
        high(static_cast<int>(std::ceil(std::log10(std::ranges::max(values)) + 0.1))),
        from(start),
        to(end) {}

  double operator()(double value) const { return from + (to - from) * (std::log10(value) - low) / (high - low); }

  int low;
  int high;
  double from;
  double to;
};

std::string grid_lines(const LogAxis& x, const LogAxis& y) {
  std::string shapes = svg_text((x.from + x.to) / 2, y.from + 38, "middle", "FLOPs a byte") +
                       svg_text(x.from - 8, y.to - 14, "end", "GFLOP/s");
  for (int decade = x.low; decade <= x.high; ++decade) {
    const double value = std::pow(10, decade);
    shapes += svg_line("grid", x(value), y.from, x(value), y.to) +
              svg_text(x(value), y.from + 18, "middle", kiln::format("{:g}", value));
  }
  for (int decade = y.low; decade <= y.high; ++decade) {
    const double value = std::pow(10, decade);
    shapes += svg_line("grid", x.from, y(value), x.to, y(value)) +
              svg_text(x.from - 8, y(value) + 4, "end", kiln::format("{:g}", value));
  }
  return shapes;
}

}  // namespace

std::string escape_html(const std::string& text) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += contains("&<>\"'", {&c, 1}) ? kiln::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

std::string bar_chart(const std::vector<Bar>& bars, double full_scale) {
  constexpr double row = 22;
  constexpr double left = 350;
  constexpr double span = 400;
  for (const Bar& bar : bars) full_scale = std::max({full_scale, bar.value, bar.high, 1e-300});
  const auto x = [&](double value) { return left + span * (value / full_scale); };
  std::string shapes;
  double y = 0;
  for (const auto& [label, value, caption, style, low, high] : bars) {
    shapes += svg_text(left - 8, y + 15, "end", label);
    shapes += kiln::format("<rect class='{}' x='{}' y='{}' width='{:.1f}' height='16'/>\n", style, left, y + 3,
                           std::max(x(value) - left, 1.0));
    if (high > low) shapes += svg_line("ink", x(low), y + 11, x(high), y + 11);
    shapes += svg_text(x(std::max(value, high)) + 6, y + 15, "start", caption);
    y += row;
  }
  return svg(y, "A bar chart", shapes);
}

std::string roofline_chart(const Roofline& roof, const std::vector<RoofPoint>& points) {
  std::vector<double> intensities{roof.ridge() / 3, roof.ridge() * 3};
  std::vector<double> rates{roof.gflop_per_s};
  for (const RoofPoint& point : points) {
    intensities.push_back(point.intensity);
    rates.push_back(point.gflop_per_s);
  }
  const LogAxis x(intensities, 70, chart_width - 30);
  const double least_intensity = std::pow(10, x.low);
  rates.push_back(least_intensity * roof.gb_per_s);
  const LogAxis y(rates, 370, 30);

  const double top = y(roof.gflop_per_s);
  std::string shapes = grid_lines(x, y) + svg_line("ink", x.from, y(rates.back()), x(roof.ridge()), top) +
                       svg_line("ink", x(roof.ridge()), top, x.to, top);
  shapes +=
      svg_text(x.to - 4, top - 6, "end", kiln::format("{:.0f} GB/s, {:.0f} GFLOP/s", roof.gb_per_s, roof.gflop_per_s));
  std::vector<std::pair<double, double>> labelled;
  for (const auto& [label, intensity, rate, style] : points) {
    shapes +=
        kiln::format("<circle class='{}' cx='{:.1f}' cy='{:.1f}' r='5'><title>{}: {:.4g} GFLOP/s</title></circle>\n",
                     style, x(intensity), y(rate), escape_html(label), rate);
    const std::pair at{x(intensity), y(rate)};
    const auto is_near = [&](const auto& other) {
      return std::abs(other.first - at.first) < 150 && std::abs(other.second - at.second) < 13;
    };
    // A label that has no room is still there under the pointer.
    if (std::ranges::any_of(labelled, is_near)) continue;
    labelled.push_back(at);
    const bool on_left = at.first > chart_width - 200;
    shapes += svg_text(at.first + (on_left ? -9 : 9), at.second + 8, on_left ? "end" : "start", label);
  }
  return svg(416, "A roofline", shapes);
}

std::string error_map_chart(const ErrorMap& map) {
  constexpr double left = 70;
  constexpr double top = 20;
  const auto columns = static_cast<double>(map.cells.front().size());
  const auto rows = static_cast<double>(map.cells.size());
  const double width = std::min(24.0, std::floor((chart_width - left - 10) / columns));
  const double height = std::min(24.0, std::floor(300 / rows));
  std::string shapes = svg_text(left, 14, "start", "0") + svg_text(left - 6, top + 10, "end", "0");
  if (map.columns > 1) shapes += svg_text(left + width * columns, 14, "end", std::to_string(map.columns - 1));
  if (map.rows > 1) shapes += svg_text(left - 6, top + height * rows, "end", std::to_string(map.rows - 1));
  double y = top;
  for (const std::vector<float>& cells : map.cells) {
    // One wrong element in a large cell must still show.
    const auto shade = [](float share) { return share == 0 ? 0.0 : std::ceil(4 + 6 * share) / 10; };
    for (auto run = cells.begin(); run != cells.end();) {
      const auto end = std::find_if(run, cells.end(), [&](float share) { return shade(share) != shade(*run); });
      shapes += kiln::format("<rect class='{}' x='{}' y='{}' width='{}' height='{}' opacity='{}'/>\n",
                             *run == 0 ? "right" : "bad", left + width * static_cast<double>(run - cells.begin()), y,
                             width * static_cast<double>(end - run), height, *run == 0 ? 1 : shade(*run));
      run = end;
    }
    y += height;
  }
  return svg(y + 4, "Where the wrong elements lie", shapes);
}

}  // namespace kiln
