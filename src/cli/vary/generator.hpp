// Makes one variation, table by table, and puts it on the stage.
#pragma once

#include <map>
#include <string>

#include "cli/vary/drawer.hpp"

namespace copilot_guard::cli::vary {

struct Variation {
  Dataset rows;                                  // that the server took
  std::set<std::size_t> with_new_rows;           // the tables that took more than seed rows
  std::map<std::size_t, std::string> rejection;  // a table's last, without any value
};

// Each retry stays closer to the seed data.
Style style_of(int variation, int retry, const Aim& aim, Dice& dice);

// The stage is not settled yet.
Variation generate(Stage& stage, const Aim& aim, const Style& style, Dice& dice);

}  // namespace copilot_guard::cli::vary
