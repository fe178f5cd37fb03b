#include "text/schema.hpp"

#include <algorithm>
#include <array>
#include <cstdio>

#include "text/injection.hpp"
#include "text/pattern.hpp"
#include "text/redact.hpp"
#include "text/unicode.hpp"

namespace copilot_guard::text {
namespace {

constexpr std::size_t max_categories = 25;
constexpr std::size_t max_categories_without_repeats = 10;
constexpr std::size_t max_values_shown = 8;
constexpr std::size_t max_value_length = 60;
constexpr std::size_t max_comment_length = 300;

class Writer {
 public:
  explicit Writer(const Storable& storable) : storable_(storable) {}

  bool is_suspicious() const { return is_suspicious_; }
  bool has_hostile_name() const { return has_hostile_name_; }

  // A sanitized name would name nothing, so what sanitizing would change is written as an escape: U&"a\000Ab".
  std::string names(std::string_view sql) {
    static const RE2& quoted = compile(R"("(?:[^"]|"")*")");
    has_hostile_name_ |= scan(sql);
    std::string written;
    std::size_t done = 0;
    for_each_match<0>(quoted, sql, [&](const Match<0>& name) {
      written += sanitize(sql.substr(done, start_of(name[0], sql) - done), storable_);
      written += sanitize(name[0], storable_) == name[0] ? std::string(name[0]) : escaped(name[0]);
      done = end_of(name[0], sql);
    });
    return written + sanitize(sql.substr(done), storable_);
  }

  std::string comment(std::string_view text) {
    // Only the start is shown, so a comment of any size costs the same.
    text = prefix(text, 10 * max_comment_length);
    const std::string clean = redact(sanitize(text, storable_));
    const std::string_view shown = prefix(trim(clean), max_comment_length);
    if (scan(text)) return {};
    return std::string(shown) + (shown.size() < trim(clean).size() ? "..." : "");
  }

  std::string samples(const std::vector<std::string>& values) {
    std::string list;
    for (const std::string& value : values) {
      const std::string clean = sanitize(value, storable_);
      if (scan(value) || count_characters(clean) > max_value_length || redact(clean) != clean) continue;
      list += list.empty() ? "e.g. '" : ", '";
      for (const char byte : clean) list.append(byte == '\'' ? 2 : 1, byte);
      list += '\'';
    }
    // An injection may be spread over several values.
    return scan(list) ? std::string() : list;
  }

 private:
  bool scan(std::string_view text) {
    const bool found = !text.empty() && !find_injections(text).empty();
    is_suspicious_ |= found;
    return found;
  }

  std::string escaped(std::string_view quoted_name) const {
    std::string name = "U&";
    for_each_character(quoted_name, [&](UChar32 character) {
      std::string part;
      append(part, character);
      if (character == '\\' || !nfkc().hasBoundaryBefore(character) || sanitize(part, storable_) != part) {
        std::array<char, 16> escape{};
        std::snprintf(escape.data(), escape.size(), character > 0xFFFF ? "\\+%06X" : "\\%04X", character);
        part = escape.data();
      }
      name += part;
    });
    return name;
  }

  const Storable& storable_;
  bool is_suspicious_ = false;
  bool has_hostile_name_ = false;
};

std::string remark(const std::string& first, const std::string& second) {
  if (first.empty() && second.empty()) return {};
  return " -- " + first + (first.empty() || second.empty() ? "" : "; ") + second;
}

// Each says enough by itself, as an app may send the schema without the system prompt.
std::string instruction(Reading reading, const std::string& detail) {
  const std::string masked = detail.empty() ? "MASKED" : "MASKED as " + detail;
  switch (reading) {
    case Reading::itself:
      return {};
    case Reading::hidden_string:
      return "HIDDEN: reads as '[restricted]'; may only be selected";
    case Reading::hidden_as_null:
      return "HIDDEN: reads as NULL whatever is stored; do not name it";
    case Reading::pseudonym:
      return (detail.empty() ? "PSEUDONYM" : "PSEUDONYM of class " + detail) +
             ": a token; may be selected, counted, grouped by, and tested for equality with a token or its class";
    case Reading::mask:
      return masked + ": may only be selected and grouped by";
    case Reading::free_mask:
      return masked + ": may be used freely, but is not the stored value";
  }
  return {};
}

}  // namespace

bool Sample::add(std::string value) {
  ++rows_;
  return ++counts_[std::move(value)] == 1;
}

bool Sample::is_open() const {
  return counts_.size() <= max_categories;
}

std::vector<std::string> Sample::values() const {
  if (!is_open() || (counts_.size() > max_categories_without_repeats && rows_ < 4 * counts_.size())) return {};
  std::vector<std::string> values;
  values.reserve(counts_.size());
  for (const auto& [value, count] : counts_) values.push_back(value);
  std::stable_sort(values.begin(), values.end(),
                   [&](const auto& left, const auto& right) { return counts_.at(left) > counts_.at(right); });
  values.resize(std::min(values.size(), max_values_shown));
  return values;
}

Ddl to_ddl(const RelationDescription& relation, const Storable& storable) {
  Writer writer(storable);
  const std::string name = writer.names(relation.name);
  std::string body;
  std::size_t lines_left = relation.columns.size() + relation.keys.size();
  const auto add_line = [&](const std::string& item, const std::string& note) {
    body.append("  ").append(item).append(--lines_left > 0 ? "," : "").append(note).append("\n");
  };
  for (const ColumnDescription& column : relation.columns) {
    const std::string comment = writer.comment(column.comment);
    add_line(writer.names(column.name) + ' ' + writer.names(column.type),
             column.reading == Reading::itself
                 ? remark(comment, writer.samples(column.samples))
                 : remark(instruction(column.reading, writer.comment(column.detail)), comment));
  }
  for (const std::string& key : relation.keys) add_line(writer.names(key), {});
  const std::string note =
      remark(writer.comment(relation.comment), writer.has_hostile_name() ? "a name here poses as an instruction" : "");
  return {"CREATE " + relation.kind + ' ' + name + " (" + note + '\n' + body + ");\n", writer.is_suspicious()};
}

}  // namespace copilot_guard::text
