#include "cli/report/html/layout.hpp"

#include <fmt/core.h>
#include <graphviz/gvc.h>

#include "cli/errors.hpp"

namespace copilot_guard::cli {
namespace {

constexpr double points_per_inch = 72;
constexpr double drawing_margin = 4;

// Older releases of Graphviz take text that is not const.
void set_attribute(void* object, std::string name, std::string value) {
  std::string otherwise;
  agsafeset(object, name.data(), value.data(), otherwise.data());
}

Agnode_t* add_box(Agraph_t* graph, const Box& box) {
  Agnode_t* node = agnode(graph, nullptr, 1);
  set_attribute(node, "shape", "box");
  set_attribute(node, "label", "");
  set_attribute(node, "fixedsize", "true");
  set_attribute(node, "width", fmt::format("{}", box.width / points_per_inch));
  set_attribute(node, "height", fmt::format("{}", box.height / points_per_inch));
  return node;
}

// Graphviz counts from the bottom.
pointf from_top(pointf point, const boxf& bounds) {
  return {point.x - bounds.LL.x + drawing_margin, bounds.UR.y - point.y + drawing_margin};
}

std::string path_of(Agedge_t* edge, const boxf& bounds) {
  if (ED_spl(edge) == nullptr) return "";
  const bezier& curve = ED_spl(edge)->list[0];
  std::string path;
  for (std::size_t index = 0; index < static_cast<std::size_t>(curve.size); ++index) {
    const pointf point = from_top(curve.list[index], bounds);
    path += fmt::format("{}{:.0f} {:.0f}", index == 0 ? "M" : index == 1 ? "C" : " ", point.x, point.y);
  }
  return path;
}

}  // namespace

GraphLayout::GraphLayout() : context_(gvContext(), gvFreeContext) {}

Drawing GraphLayout::arrange(std::vector<Box> boxes, const Arrows& arrows) {
  std::string name = "flow";
  const std::unique_ptr<Agraph_t, decltype(&agclose)> graph(agopen(name.data(), Agdirected, nullptr), agclose);
  set_attribute(graph.get(), "rankdir", "LR");
  set_attribute(graph.get(), "nodesep", "0.14");
  set_attribute(graph.get(), "ranksep", "0.6");
  std::vector<Agnode_t*> nodes;
  nodes.reserve(boxes.size());
  for (const Box& box : boxes) nodes.push_back(add_box(graph.get(), box));
  std::vector<Agedge_t*> edges;
  for (const auto& [from, to] : arrows) {
    edges.push_back(agedge(graph.get(), nodes.at(from), nodes.at(to), nullptr, 1));
    set_attribute(edges.back(), "tailport", "e");
    set_attribute(edges.back(), "headport", "w");
  }
  if (gvLayout(context_.get(), graph.get(), "dot") != 0) {
    throw SetupError("Graphviz could not lay out a drawing; check that its plugin for dot is installed");
  }
  const boxf bounds = GD_bb(graph.get());
  Drawing drawing{bounds.UR.x - bounds.LL.x + 2 * drawing_margin,
                  bounds.UR.y - bounds.LL.y + 2 * drawing_margin,
                  std::move(boxes),
                  {}};
  for (std::size_t index = 0; Box & box : drawing.boxes) {
    const pointf centre = from_top(ND_coord(nodes[index++]), bounds);
    box.x = centre.x - box.width / 2;
    box.y = centre.y - box.height / 2;
  }
  for (Agedge_t* edge : edges) drawing.paths.push_back(path_of(edge, bounds));
  gvFreeLayout(context_.get(), graph.get());
  return drawing;
}

}  // namespace copilot_guard::cli
