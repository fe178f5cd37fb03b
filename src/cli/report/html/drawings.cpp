#include <unicode/uchar.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "cli/escape.hpp"
#include "cli/report/html/layout.hpp"
#include "cli/report/html/parts.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t most_boxes = 24;
constexpr int most_cells = 44;
// Of the monospaced fonts in style.css.inc, at their sizes there.
constexpr double name_cell_width = 7.3;
constexpr double note_cell_width = 6.4;
constexpr double box_padding = 22;
constexpr double box_height = 42;

struct FittedText {
  std::string text;
  int cells = 0;
};

// A long name keeps its end, where the column is.
FittedText fit_text(const std::string& whole) {
  std::vector<UChar32> characters;
  text::for_each_character(terminal_text(whole), [&](UChar32 character) { characters.push_back(character); });
  FittedText fitted;
  auto first = characters.end();
  for (; first != characters.begin() && fitted.cells < most_cells; --first) {
    const auto width = u_getIntPropertyValue(first[-1], UCHAR_EAST_ASIAN_WIDTH);
    fitted.cells += width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
  }
  if (first != characters.begin()) fitted = {"…", fitted.cells + 1};
  for (; first != characters.end(); ++first) text::append(fitted.text, *first);
  return fitted;
}

// In words, so that no state is told by colour alone.
std::string note_of(const Json& step) {
  const std::string kind = step["kind"];
  const std::string state = step["state"];
  if (step["source"].is_null()) return "restricted " + kind;
  std::string note = kind == "rows" ? "decides which rows it shows" : kind;
  if (state == "released") note = kind == "function" ? "RELEASED: trusted function" : "RELEASED by an owner";
  if (state == "open") return note + ", after a release";
  if (step["is_indirect"] == true) return note + ", by a join or child";
  return step["through"].is_null() ? note : note + ", via " + text_member(step, "through");
}

Json draw_flow(const Json& steps, GraphLayout& layout) {
  Json nodes = Json::array();
  Json others = Json::array();
  std::vector<Box> boxes;
  std::map<std::string, std::size_t> places;
  for (const Json& step : steps) {
    if (!places.emplace(step["target"], places.size()).second) continue;
    const std::string note = note_of(step);
    if (boxes.size() == most_boxes) {
      others.push_back({{"full", step["name"]}, {"note", note}});
      continue;
    }
    const FittedText name = fit_text(step["name"]);
    const FittedText short_note = fit_text(note);
    boxes.push_back(
        {std::ceil(std::max(name.cells * name_cell_width, short_note.cells * note_cell_width)) + box_padding,
         box_height});
    nodes.push_back({{"label", name.text},
                     {"full", step["name"]},
                     {"note", short_note.text},
                     {"state", step["source"].is_null() ? Json("origin")
                               : step["kind"] == "rows" ? step["kind"]
                                                        : step["state"]},
                     {"radius", step["kind"] == "function" ? 18 : 4}});
  }
  GraphLayout::Arrows arrows;
  Json edges = Json::array();
  for (const Json& step : steps) {
    const auto from = places.find(text_member(step, "source"));
    const std::size_t to = places.at(step["target"]);
    if (from == places.end() || std::max(from->second, to) >= boxes.size()) continue;
    arrows.emplace_back(from->second, to);
    edges.push_back({{"is_dashed", step["is_indirect"] == true || step["kind"] == "rows"}});
  }
  const Drawing drawing = layout.arrange(std::move(boxes), arrows);
  for (std::size_t index = 0; const Box& box : drawing.boxes) {
    nodes[index++].update({{"x", box.x}, {"y", box.y}, {"w", box.width}, {"h", box.height}});
  }
  for (std::size_t index = 0; const std::string& path : drawing.paths) edges[index++]["path"] = path;
  return {{"width", drawing.width}, {"height", drawing.height}, {"nodes", nodes},         {"edges", edges},
          {"others", others},       {"more", others.size()},    {"stays", arrows.empty()}};
}

}  // namespace

Json drawings_of(const Json& survey) {
  Json drawings = Json::array();
  GraphLayout layout;
  for (const Json& flow : survey["flows"]) {
    Json& drawing = drawings.emplace_back(draw_flow(flow["steps"], layout));
    drawing.update({{"name", flow["name"]}, {"class", flow["class"]}});
    for (const Json& role : survey["roles"]) {
      if (const Json& gets = member(role["at_labels"], text_member(flow, "origin").c_str()); !gets.is_null()) {
        drawing["gets"].emplace_back(gets).update({{"role", role["role"]}, {"observes", role["observes"]}});
      }
    }
  }
  return drawings;
}

}  // namespace copilot_guard::cli
