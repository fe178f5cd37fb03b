#include "cli/yaml.hpp"

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <cmath>
#include <cstdlib>
#include <sstream>

#include "cli/errors.hpp"
#include "cli/strings.hpp"
#include "text/pattern.hpp"

namespace copilot_guard::cli {

struct YamlNode {
  enum class Kind { null, blank, plain_scalar, quoted_scalar, list, mapping };

  Kind kind = Kind::null;
  std::string scalar;
  std::vector<YamlValue> items;
  std::map<std::string, YamlValue> entries;
};

namespace {

using Kind = YamlNode::Kind;

// Merge keys copy entries, so a small file could otherwise ask for any amount of memory.
constexpr std::size_t max_merged_entries = 2'000'000;

bool is_scalar(const YamlNode& node) {
  return node.kind == Kind::plain_scalar || node.kind == Kind::quoted_scalar;
}

// Whether YAML 1.1 reads this unquoted scalar as a boolean, a number or a date.
bool has_other_type(const std::string& scalar) {
  static const RE2& typed =
      text::compile(R"(^(?:yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF)"
                    R"(|[-+]?(?:0b[01_]+|0[0-7_]*|[1-9][\d_]*(?::[0-5]?\d)*|0x[[:xdigit:]_]+))"
                    R"(|(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))"
                    R"(|\d{4}-\d\d-\d\d(?:[Tt ]+\d\d?:\d\d:\d\d(?:\.\d*)? *(?:Z|[-+]\d\d?(?::\d\d)?)?)?)$)");
  return text::contains(scalar, typed);
}

// yaml-cpp gives the escapes \N and \_ as the Latin-1 bytes 85 and A0.
std::string repair_escapes(std::string scalar) {
  for (std::size_t at = 0; at < scalar.size();) {
    const std::size_t skipped = find_invalid_text(std::string_view(scalar).substr(at));
    if (skipped == std::string_view::npos) break;
    at += skipped;
    if (scalar[at] != '\0') scalar.insert(at++, 1, '\xC2');
    ++at;
  }
  return scalar;
}

// yaml-cpp's own tree knows no merge keys, overlooks a repeated key and lets an alias contain itself.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(const Path& path, std::string_view content)
      : content_(content), file_(std::make_shared<const Path>(path)), root_{file_, 1, "", nullptr} {}

  YamlValue root() const {
    if (root_.node && !root_.is_null()) return root_;
    return {file_, 1, "", make_node(Kind::mapping)};
  }

  // The key whose value the parser is in, or else the last one it read.
  const std::string& last_key() const { return last_key_; }

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (root_.node) place(mark, nullptr).fail("a second YAML document starts here; the file may hold only one");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // A blank has the mark of whatever follows it.
    static const RE2& spelt_out = text::compile(R"(^(?:&\S+\s+)?(?:null|Null|NULL|~)(?:[\s,\]}]|$))");
    const std::string_view rest = content_.substr(std::min<std::size_t>(mark.pos, content_.size()));
    add(place(mark, make_node(text::contains(rest, spelt_out) ? Kind::null : Kind::blank)), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) place(mark, nullptr).fail("an alias cannot stand inside its own anchor");
    add(place(mark, anchors_[anchor]), YAML::NullAnchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    const bool quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    const auto node = make_node(quoted ? Kind::quoted_scalar : Kind::plain_scalar);
    node->scalar = quoted ? repair_escapes(value) : value;
    if (!quoted && tag != "?" && !tag.starts_with("tag:yaml.org,2002:")) {
      place(mark, node).fail(fmt::format("the tag {} is not supported; put the value in quotes", tag));
    }
    add(place(mark, node), anchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({mark, anchor, make_node(Kind::list), std::nullopt});
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({mark, anchor, make_node(Kind::mapping), std::nullopt});
  }
  void OnMapEnd() override { close(); }

 private:
  struct OpenCollection {
    YAML::Mark mark;
    YAML::anchor_t anchor;
    std::shared_ptr<YamlNode> node;
    std::optional<YamlValue> key;               // waiting for its value
    std::map<std::string, int> key_lines = {};  // without merged keys, which may be overridden
  };

  static std::shared_ptr<YamlNode> make_node(Kind kind) {
    auto node = std::make_shared<YamlNode>();
    node->kind = kind;
    return node;
  }

  YamlValue place(const YAML::Mark& mark, std::shared_ptr<const YamlNode> node) const {
    YamlValue value{file_, mark.line + 1, "", std::move(node)};
    if (!open_.empty()) {
      if (const auto& key = open_.back().key) value.key = key->node->scalar;
    }
    return value;
  }

  void close() {
    const OpenCollection closed = std::move(open_.back());
    open_.pop_back();
    add(place(closed.mark, closed.node), closed.anchor);
  }

  void add(YamlValue value, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = value.node;
    if (open_.empty()) {
      root_ = std::move(value);
      return;
    }
    auto& [mark, parent_anchor, parent, key, key_lines] = open_.back();
    if (parent->kind == Kind::list) {
      parent->items.push_back(std::move(value));
    } else if (!key) {
      if (!is_scalar(*value.node)) value.fail("a key must be text");
      last_key_ = value.node->scalar;
      key = std::move(value);
    } else {
      value.line = key->line;
      if (value.key == "<<" && key->node->kind == Kind::plain_scalar) {
        merge(value, *parent);
      } else if (const auto [first, is_new] = key_lines.emplace(value.key, value.line); !is_new) {
        value.fail(fmt::format("repeated key, first given on line {}; keep one of the two", first->second));
      } else {
        parent->entries[key->node->scalar] = std::move(value);
      }
      key.reset();
    }
  }

  void merge(const YamlValue& sources, YamlNode& target) {
    for (const YamlValue& source : sources.node->kind == Kind::list ? sources.items() : std::vector{sources}) {
      if (source.node->kind != Kind::mapping) source.fail("only mappings can be merged");
      merged_entries_ += source.node->entries.size();
      if (merged_entries_ > max_merged_entries) {
        source.fail(fmt::format("merge keys copy over {} entries, which is the limit", max_merged_entries));
      }
      target.entries.insert(source.node->entries.begin(), source.node->entries.end());
    }
  }

  std::string_view content_;
  std::shared_ptr<const Path> file_;
  YamlValue root_;
  std::vector<OpenCollection> open_;
  std::map<YAML::anchor_t, std::shared_ptr<const YamlNode>> anchors_;
  std::string last_key_;
  std::size_t merged_entries_ = 0;
};

// The parser's words do not point at white space, which nobody can see.
std::string white_space_hint(const std::string& content, int line_index) {
  const std::vector<std::string> lines = split(content, '\n');
  const std::string& line = lines[std::clamp<int>(line_index, 0, static_cast<int>(lines.size()) - 1)];
  if (line.find('\t') < line.find_first_not_of(" \t")) return "; indent with spaces, not tabs";
  return content.find(":\u00a0") != std::string::npos ? "; a colon in this file is followed by a no-break space" : "";
}

}  // namespace

std::string YamlValue::describe(std::string_view problem) const {
  return fmt::format("{}:{}: {}{}", file->string(), line, key.empty() ? "" : key + ": ", problem);
}

void YamlValue::fail(std::string_view problem) const {
  throw SetupError(describe(problem));
}

bool YamlValue::is_null() const {
  return node->kind == Kind::null || is_blank();
}

bool YamlValue::is_blank() const {
  return node->kind == Kind::blank;
}

bool YamlValue::is_list() const {
  return node->kind == Kind::list;
}

bool YamlValue::is_mapping() const {
  return node->kind == Kind::mapping;
}

std::string YamlValue::text() const {
  if (is_null()) fail("has no value");
  if (!is_scalar(*node)) fail("must be text; put it in quotes if it holds \": \" or starts with a bracket");
  if (node->kind == Kind::plain_scalar && has_other_type(node->scalar)) {
    fail(fmt::format("must be text; put {} in quotes", node->scalar));
  }
  return node->scalar;
}

std::string YamlValue::nonempty_text() const {
  std::string value = text();
  if (value.empty()) fail("must not be empty");
  return value;
}

bool YamlValue::boolean() const {
  const std::string word = ascii_lower(node->scalar);
  if (is_one_of(word, {"true", "yes", "on", "y", "t", "1"})) return true;
  if (is_one_of(word, {"false", "no", "off", "n", "f", "0"})) return false;
  fail("must be true or false");
}

double YamlValue::number(std::string_view wanted) const {
  std::string digits = ascii_lower(node->scalar);
  std::erase(digits, '_');
  if (digits == ".inf") return HUGE_VAL;
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != '\0' || std::isnan(value)) fail(fmt::format("must be {}", wanted));
  return value;
}

std::vector<YamlValue> YamlValue::items() const {
  if (node->kind != Kind::list) fail("must be a list, such as [a, b] or []");
  std::vector<YamlValue> values = node->items;
  for (YamlValue& value : values) value.key = key;
  return values;
}

YamlMapping::YamlMapping(const YamlValue& value) : place_(value), entries_(value.node->entries) {
  if (value.is_mapping()) return;
  value.fail("expected a mapping, with lines such as \"key: value\"" + white_space_hint(value.node->scalar, 0));
}

void YamlMapping::allow_only(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, value] : entries_) {
    if (!includes(keys, key)) value.fail("unknown key; the keys here are " + join(keys, ", "));
  }
}

void YamlMapping::add_defaults(const YamlMapping& defaults) {
  entries_.insert(defaults.entries_.begin(), defaults.entries_.end());
}

const YamlValue* YamlMapping::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

const YamlValue& YamlMapping::require(const std::string& key) const {
  const YamlValue* value = find(key);
  if (value == nullptr) place_.fail(fmt::format("the key {} is missing", key));
  return *value;
}

std::optional<std::string> YamlMapping::optional_text(const std::string& key) const {
  const YamlValue* value = find(key);
  if (value == nullptr || value->is_null()) return std::nullopt;
  return value->text();
}

std::string yaml_scalar(const std::string& value) {
  static const RE2& plain = text::compile(R"(^[\pL_][^:#]*$)");
  static const RE2& invisible = text::compile(R"([^\pL\pM\pN\pP\pS ])");
  const bool needs_escapes = text::contains(value, invisible);
  if (!needs_escapes && text::contains(value, plain) && !value.ends_with(' ') && !has_other_type(value) &&
      !is_one_of(ascii_lower(value), {"null", "y", "n"})) {
    return value;
  }
  YAML::Emitter emitter;
  if (needs_escapes) emitter.SetOutputCharset(YAML::EscapeNonAscii);
  emitter << (needs_escapes ? YAML::DoubleQuoted : YAML::SingleQuoted) << value;
  return emitter.c_str();
}

YamlMapping read_yaml(const Path& path) {
  std::string content = read_text(path);
  // yaml-cpp overlooks an unclosed quote if the file ends in a line break.
  if (content.ends_with('\n')) content += '#';
  std::istringstream stream(content);
  TreeBuilder builder(path, content);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) continue;
  } catch (const YAML::Exception& error) {
    const bool too_deep = dynamic_cast<const YAML::DeepRecursion*>(&error) != nullptr;
    throw SetupError(fmt::format("{}:{}: invalid YAML{}: {}{}", path.string(), error.mark.line + 1,
                                 builder.last_key().empty() ? "" : " after the key " + builder.last_key(),
                                 too_deep ? "it is nested too deeply" : error.msg,
                                 white_space_hint(content, error.mark.line)));
  }
  return YamlMapping(builder.root());
}

}  // namespace copilot_guard::cli
