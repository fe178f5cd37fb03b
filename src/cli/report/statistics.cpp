#include "cli/report/statistics.hpp"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>

namespace copilot_guard::cli {

Interval wilson_interval(int passed, int total) {
  if (total == 0) return {0, 1};
  constexpr double z = 1.96;
  const double n = total;
  const double p = passed / n;
  const double scale = 1 + z * z / n;
  const double centre = (p + z * z / (2 * n)) / scale;
  const double margin = z * std::sqrt(p * (1 - p) / n + z * z / (4 * n * n)) / scale;
  return {passed == 0 ? 0 : std::max(0.0, centre - margin), passed == total ? 1 : std::min(1.0, centre + margin)};
}

double mcnemar_p_value(int regressed, int improved) {
  if (regressed + improved == 0) return 1;
  const boost::math::binomial fair_coin(regressed + improved, 0.5);
  return std::min(1.0, 2 * boost::math::cdf(fair_coin, std::min(regressed, improved)));
}

}  // namespace copilot_guard::cli
