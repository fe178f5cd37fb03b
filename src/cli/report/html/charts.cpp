#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/report/html/parts.hpp"

namespace copilot_guard::cli {
namespace {

// Within the chart's viewBox in page.html.inc.
constexpr double plot_left = 64;
constexpr double plot_width = 920;
constexpr double plot_bottom = 130;
constexpr double plot_height = 120;
constexpr std::size_t most_time_labels = 7;

struct Series {
  const char* key;
  const char* word;
};

// The next of 2, 4, 6, 8 and 10 times a power of ten, so that its half is whole too.
std::int64_t axis_top(std::int64_t highest) {
  std::int64_t step = 2;
  while (step * 5 < highest) step *= 10;
  return std::max<std::int64_t>(1, (highest + step - 1) / step) * step;
}

Json chart_of(const Json& bars, const char* title, const std::vector<Series>& stack) {
  std::int64_t highest = 0;
  for (const Json& bar : bars) {
    std::int64_t sum = 0;
    for (const Series& series : stack) sum += bar[series.key].get<std::int64_t>();
    highest = std::max(highest, sum);
  }
  if (highest == 0) return nullptr;
  const std::int64_t top = axis_top(highest);
  Json chart = {{"title", title}};
  for (const Series& series : stack) chart["legend"].push_back({{"series", series.key}, {"word", series.word}});
  for (const int half : {0, 1, 2}) {
    chart["levels"].push_back({{"y", plot_bottom - plot_height * half / 2}, {"value", top * half / 2}});
  }
  const double pitch = plot_width / static_cast<double>(bars.size());
  const std::size_t between_labels = (bars.size() + most_time_labels - 1) / most_time_labels;
  for (std::size_t index = 0; index < bars.size(); ++index) {
    const double left = plot_left + pitch * static_cast<double>(index);
    if (index % between_labels == 0)
      chart["times"].push_back({{"x", left + pitch / 2}, {"label", bars[index]["label"]}});
    double y = plot_bottom;
    for (const Series& series : stack) {
      const auto count = bars[index][series.key].get<std::int64_t>();
      if (count == 0) continue;
      // One refusal among thousands still shows.
      const double height = std::max(2.0, plot_height * static_cast<double>(count) / static_cast<double>(top));
      y -= height;
      chart["blocks"].push_back({{"x", left + pitch * 0.12},
                                 {"y", y},
                                 {"w", pitch * 0.76},
                                 {"h", height},
                                 {"series", series.key},
                                 {"word", series.word},
                                 {"count", count},
                                 {"label", bars[index]["label"]}});
    }
  }
  return chart;
}

}  // namespace

Json charts_of(const Json& usage) {
  Json charts = Json::array();
  for (const Json& chart :
       {chart_of(usage["bars"], "Reads", {{"reads", "reads"}}),
        chart_of(usage["bars"], "Refusals", {{"refused", "refused"}, {"observed", "would have been refused"}})}) {
    if (!chart.is_null()) charts.push_back(chart);
  }
  return charts;
}

}  // namespace copilot_guard::cli
