// Places boxes and arrows from left to right. Graphviz sees only sizes, and never a name.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

struct GVC_s;

namespace copilot_guard::cli {

// In pixels, from the top left.
struct Box {
  double width = 0;
  double height = 0;
  double x = 0;
  double y = 0;
};

struct Drawing {
  double width = 0;
  double height = 0;
  std::vector<Box> boxes;
  std::vector<std::string> paths;  // SVG path data, one for each arrow
};

class GraphLayout {
 public:
  using Arrows = std::vector<std::pair<std::size_t, std::size_t>>;

  GraphLayout();

  Drawing arrange(std::vector<Box> boxes, const Arrows& arrows);

 private:
  std::shared_ptr<GVC_s> context_;
};

}  // namespace copilot_guard::cli
