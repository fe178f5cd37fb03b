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

constexpr std::size_t max_value_length = 60;
constexpr std::size_t max_escaped_value_length = 150;
constexpr std::size_t max_comment_length = 300;

std::string literal(std::string_view value) {
  std::string quoted = "'";
  for (const char byte : value) quoted.append(byte == '\'' ? 2 : 1, byte);
  return quoted + '\'';
}

class Writer {
 public:
  explicit Writer(const Storable& storable) : storable_(storable) {}

  bool is_suspicious() const { return is_suspicious_; }
  bool has_hostile_name() const { return has_hostile_name_; }

  std::string names(std::string_view sql) {
    has_hostile_name_ |= scan(sql);
    return exact(sql);
  }

  // A constraint that cannot be shown whole is not shown.
  std::string constraint(std::string_view sql) { return scan(sql) || redact(sql) != sql ? "" : exact(sql); }

  std::string labels(const ColumnDescription& column) {
    std::string list;
    bool is_whole = column.has_all_labels;
    for (const std::string& label : column.labels) {
      const std::string shown = constraint(literal(label));
      is_whole &= !shown.empty();
      if (!shown.empty()) list.append(list.empty() ? "one of " : ", ").append(shown);
    }
    return list.empty() || scan(list) ? "" : list + (is_whole ? "" : " and others");
  }

  std::string json_keys(const std::vector<std::string>& paths) {
    std::string list;
    for (const std::string& path : paths) {
      if (!scan(path) && sanitize(path, storable_) == path) list.append(list.empty() ? "keys " : ", ").append(path);
    }
    return scan(list) ? "" : list;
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
    std::string as_read;
    for (const std::string& value : values) {
      const std::string clean = sanitize(value, storable_);
      if (scan(value) || count_characters(clean) > max_value_length || redact(clean) != clean) continue;
      const std::string shown = exact(literal(value));
      if (count_characters(shown) > max_escaped_value_length) continue;
      list.append(list.empty() ? "e.g. " : ", ").append(shown);
      as_read.append(", ").append(literal(clean));
    }
    // An injection may be spread over several values.
    return scan(as_read) ? std::string() : list;
  }

 private:
  bool scan(std::string_view text) {
    const bool found = !text.empty() && !find_injections(text).empty();
    is_suspicious_ |= found;
    return found;
  }

  // A sanitized name or value would match nothing, so what sanitizing would change is an escape: U&"a\000Ab".
  std::string exact(std::string_view sql) const {
    static const RE2& quoted = compile(R"("(?:[^"]|"")*"|'(?:[^']|'')*')");
    std::string written;
    std::size_t done = 0;
    for_each_match<0>(quoted, sql, [&](const Match<0>& name) {
      written += sanitize(sql.substr(done, start_of(name[0], sql) - done), storable_);
      written += sanitize(name[0], storable_) == name[0] ? std::string(name[0]) : escaped(name[0]);
      done = end_of(name[0], sql);
    });
    return written + sanitize(sql.substr(done), storable_);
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

std::string remark(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (const std::string_view part : parts) {
    if (!part.empty()) text.append(text.empty() ? " -- " : "; ").append(part);
  }
  return text;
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

// A relation with all of its text made safe, which can then be written at any level.
class Written {
 public:
  Written(const RelationDescription& relation, Writer& writer)
      : kind_(relation.kind), name_(writer.names(relation.name)), comment_(writer.comment(relation.comment)) {
    for (const ColumnDescription& column : relation.columns) {
      Column& written = columns_.emplace_back(Column{writer.names(column.name), writer.names(column.type),
                                                     writer.names(column.references), writer.comment(column.comment)});
      written.mark = instruction(column.reading, writer.comment(column.detail));
      if (column.reading != Reading::itself) continue;
      written.is_not_null = column.is_not_null;
      written.detail = writer.labels(column) + writer.json_keys(column.json_keys);
      written.samples = writer.samples(column.samples);
    }
    for (const std::string& key : relation.keys) keys_.push_back(writer.names(key));
    for (const std::string& constraint : relation.constraints) {
      if (std::string shown = writer.constraint(constraint); !shown.empty()) constraints_.push_back(std::move(shown));
    }
    if (writer.has_hostile_name()) warning_ = "a name here poses as an instruction";
  }

  std::string at(Level level) const {
    if (level == Level::nothing) return {};
    if (level >= Level::types) return definition(level);
    std::string list;
    for (const Column& column : columns_) {
      list.append(list.empty() ? " (" : ", ").append(column.name);
      if (!column.mark.empty()) list.append(" ").append(column.mark, 0, column.mark.find_first_of(" :"));
      if (!column.references.empty()) list.append(" -> ").append(column.references);
    }
    return name_ + (level == Level::columns ? list + ")" : "") + remark({warning_}) + '\n';
  }

 private:
  struct Column {
    std::string name;
    std::string type;
    std::string references;
    std::string comment;
    std::string mark = {};
    std::string detail = {};
    std::string samples = {};
    bool is_not_null = false;
  };

  std::string definition(Level level) const {
    const auto from = [&](Level least, std::string_view text) { return level >= least ? text : ""; };
    std::vector<std::pair<std::string, std::string>> lines;
    lines.reserve(columns_.size() + keys_.size() + constraints_.size());
    for (const Column& column : columns_) {
      lines.emplace_back(
          column.name + ' ' + column.type + (column.is_not_null && level >= Level::detail ? " NOT NULL" : ""),
          remark({column.mark, from(Level::comments, column.comment), from(Level::detail, column.detail),
                  from(Level::samples, column.samples)}));
    }
    for (const std::string& key : keys_) {
      if (level >= Level::detail || !key.starts_with("UNIQUE")) lines.emplace_back(key, "");
    }
    for (const std::string& constraint : constraints_) {
      if (level >= Level::detail) lines.emplace_back(constraint, "");
    }
    std::string text =
        "CREATE " + kind_ + ' ' + name_ + " (" + remark({from(Level::comments, comment_), warning_}) + '\n';
    for (const auto& line : lines) {
      text.append("  ").append(line.first).append(&line == &lines.back() ? "" : ",").append(line.second).append("\n");
    }
    return text + ");\n";
  }

  std::string kind_;
  std::string name_;
  std::string comment_;
  std::string warning_;
  std::vector<Column> columns_;
  std::vector<std::string> keys_;
  std::vector<std::string> constraints_;
};

// Each match is replaced with what `change` makes of it.
template <std::size_t Groups, typename Change>
std::string rewritten(const RE2& pattern, std::string_view text, Change change) {
  std::string result;
  std::size_t done = 0;
  for_each_match<Groups>(pattern, text, [&](const Match<Groups>& match) {
    result.append(text.substr(done, start_of(match[0], text) - done)).append(change(match));
    done = end_of(match[0], text);
  });
  return result.append(text.substr(done));
}

}  // namespace

std::string as_typed(std::string_view condition, std::string_view column) {
  static const RE2& quoted_or_value =
      compile(R"(('(?:[^']|'')*')(?:::(?:text|character varying|bpchar)\b(\[\])?)*|"(?:[^"]|"")*"|\b(VALUE)\b)");
  static const RE2& quoted_or_list = compile(
      R"('(?:[^']|'')*'|"(?:[^"]|"")*"|(?:::text)? (?:(= ANY)|<> ALL) \(ARRAY\[((?:'(?:[^']|'')*'|[\w.:, ])+)\](?:::text\[\])?\))");
  const std::string without_casts = rewritten<3>(quoted_or_value, condition, [&](const Match<3>& match) {
    return !match[3].empty() && !column.empty() ? column : !match[1].empty() ? match[1] : match[0];
  });
  return rewritten<2>(quoted_or_list, without_casts, [](const Match<2>& match) {
    if (match[2].empty()) return std::string(match[0]);
    return (match[1].empty() ? " NOT IN (" : " IN (") + std::string(match[2]) + ")";
  });
}

Ddl to_ddl(const RelationDescription& relation, const Storable& storable) {
  Writer writer(storable);
  const Written written(relation, writer);
  Ddl ddl{written.at(Level::samples), writer.is_suspicious()};
  for (std::size_t level = 0; level < ddl.shorter.size(); ++level)
    ddl.shorter[level] = written.at(static_cast<Level>(level));
  return ddl;
}

}  // namespace copilot_guard::text
