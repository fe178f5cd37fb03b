#pragma once

namespace copilot_guard::cli {

struct Interval {
  double low;
  double high;
};

// Wilson's 95% score interval, without a continuity correction.
Interval wilson_interval(int passed, int total);

// McNemar's exact two-sided p-value.
double mcnemar_p_value(int regressed, int improved);

}  // namespace copilot_guard::cli
