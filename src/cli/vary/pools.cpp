#include "cli/vary/pools.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/compare/tokens.hpp"
#include "cli/json.hpp"
#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {
namespace {

constexpr std::size_t invented_per_column = 24;
constexpr std::size_t max_candidates = 300;
constexpr double max_size = 120;

void add_new(Row& values, const auto& more) {
  for (const auto& value : more) {
    if (values.size() < max_candidates && !includes(values, value)) values.emplace_back(value);
  }
}

bool is_time(Kind kind) {
  return kind == Kind::date || kind == Kind::timestamp;
}

bool are_comparable(Kind a, Kind b) {
  return a == b || (is_time(a) && is_time(b)) || (a <= Kind::decimal && b <= Kind::decimal);
}

void link(std::vector<Link>& links, FieldId a, FieldId b, const Texts& distances) {
  Link merged{{a, b}, distances};
  std::erase_if(links, [&](const Link& other) {
    if (!other.fields.contains(a) && !other.fields.contains(b)) return false;
    merged.fields.insert(other.fields.begin(), other.fields.end());
    merged.distances.insert(merged.distances.end(), other.distances.begin(), other.distances.end());
    return true;
  });
  links.push_back(std::move(merged));
}

void add_size(Positions& sizes, const std::string& literal) {
  const double size = number_in(literal).value_or(0);
  if (size >= 2 && size <= max_size) sizes.push_back(static_cast<std::size_t>(size));
}

// A constant for a foreign key is one for its parent's key too.
void pass_to_parents(Aim& aim, const Stage& stage) {
  for (auto table = stage.tables().rbegin(); table != stage.tables().rend(); ++table) {
    for (const ForeignKey& key : stage.schema().relations[*table].foreign_keys) {
      for (std::size_t at = 0; at < key.fields.size(); ++at) {
        const auto parent = aim.pools.find({key.parent, key.parent_fields[at]});
        const Pool child = aim.pools.at({*table, key.fields[at]});
        if (parent == aim.pools.end()) continue;
        add_new(parent->second.edges, child.edges);
        add_new(parent->second.telling, child.telling.size() < invented_per_column ? child.telling : Row());
        if (!parent->second.passing.empty() || child.edges.empty()) continue;
        parent->second.passing = child.passing;
        parent->second.passing_edges = child.passing_edges;
      }
    }
  }
}

}  // namespace

// In the server's own spelling.
Row Pools::fitting(FieldId id, const Row& values) {
  if (values.empty()) return {};
  const Field& field = stage_.schema().at(id);
  const std::string sql = fmt::format(
      "SELECT {0}::text FROM (SELECT value::{1} AS {0} FROM json_array_elements_text($1)) offered WHERE {2}",
      field.quoted, field.type, field.checks);
  std::vector<Reply> replies = {stage_.writer().ask(sql, {json_of(values)})};
  if (replies.front().error) {
    std::vector<Connection::Parameters> each;
    for (const Cell& value : values) each.push_back({json_of(Row{value})});
    replies = stage_.writer().ask_each(sql, each);
  }
  Row fit;
  for (const Reply& reply : replies) {
    for (const Row& row : reply.table.rows) add_new(fit, row);
  }
  return fit;
}

const Pool& Pools::plain_pool(FieldId id) {
  const auto [entry, is_new] = plain_.try_emplace(id);
  Pool& pool = entry->second;
  if (!is_new) return pool;
  const Field& field = stage_.schema().at(id);
  for (const Row& row : stage_.schema().relations[id.relation].seed) {
    if (row[id.field]) add_new(pool.seen, Row{row[id.field]});
  }
  Row offers;
  if (!field.not_null) offers.emplace_back();
  for (const std::string& hint : literals_in(field.hints)) {
    add_new(offers, field.kind == Kind::text ? Texts{hint} : beside(field, hint));
  }
  const std::size_t examples = std::min<std::size_t>(pool.seen.size(), 3);
  for (std::size_t number = 0; number < invented_per_column; ++number) {
    add_new(offers, Texts{invented(field, number, examples == 0 ? Cell() : pool.seen[number % examples])});
  }
  if (pool.seen.empty() && field.kind == Kind::text)
    add_new(offers, Texts{"a@example.test", "b@example.test", "AB", "123"});
  pool.invented = fitting(id, offers);
  pool.nullable = std::erase(pool.invented, std::nullopt) > 0;
  return pool;
}

// The reader evaluates them: they come from an answer, and may hang on its settings.
std::map<std::string, Texts> Pools::evaluate_bounds(const Facts& facts) {
  std::map<std::string, Texts> values;
  for (const QueryFacts& query : facts) {
    for (const Condition& condition : query.conditions) {
      if (!condition.bound.empty()) values[condition.bound];
    }
  }
  for (auto& [bound, texts] : values) {
    const Reply reply = reader_.run(fmt::format("SELECT pg_catalog.to_jsonb({})", bound));
    const Json value = parse_json(reply.table.rows.empty() ? "" : reply.table.rows[0].at(0).value_or(""));
    if (value.is_discarded()) continue;
    for (const Json& element : value.is_array() ? value : Json::array({value})) {
      texts.push_back(element.is_string() ? element.get<std::string>() : element.dump());
    }
  }
  return values;
}

void Pools::add_edges(Aim& aim, const Facts& facts) {
  std::map<std::string, Texts> bounds = evaluate_bounds(facts);
  std::map<FieldId, Row> offers;
  Texts loose;
  for (const QueryFacts& query : facts) {
    loose.insert(loose.end(), query.loose_literals.begin(), query.loose_literals.end());
    for (const Condition& condition : query.conditions) {
      const Texts& bound = bounds[condition.bound];
      if (condition.fields.empty()) loose.insert(loose.end(), bound.begin(), bound.end());
      for (const FieldId id : condition.fields) {
        if (!aim.pools.contains(id)) continue;
        const Field& field = stage_.schema().at(id);
        const Row& seen = aim.pools[id].seen;
        if (field.kind == Kind::json) {
          add_new(offers[id], documents_with(condition.literals, seen.empty() ? Cell() : seen.front()));
        }
        for (const std::string& constant : bound) add_new(offers[id], beside(field, constant));
        for (const std::string& constant : condition.literals) {
          if (field.kind == Kind::array || !constant.starts_with('{')) add_new(offers[id], beside(field, constant));
        }
      }
    }
  }
  for (const auto& [id, values] : offers) aim.pools[id].edges = fitting(id, values);
  if (facts[0].reads_clock || facts[1].reads_clock) {
    const char* sql = "SELECT current_date - unnest('{0, 2, 9, 40, 100, 400}'::int[])";
    for (const Row& row : stage_.writer().rows(sql)) loose.push_back(row[0].value_or(""));
  }
  for (const FieldId id : aim.used) {
    if (!aim.pools.contains(id)) continue;
    const Field& field = stage_.schema().at(id);
    Row values;
    for (const std::string& constant : loose) {
      if (field.kind != Kind::text || !number_in(constant)) add_new(values, beside(field, constant));
    }
    aim.pools[id].loose = fitting(id, values);
  }
}

// For each value, how many of the query's conditions on this column it meets. Empty if there are none.
std::vector<int> Pools::count_passes(FieldId id, const Row& values, const QueryFacts& facts) {
  std::set<std::string> tests;
  for (const Condition& condition : facts.conditions) {
    if (condition.test.empty() || !includes(condition.fields, id)) continue;
    tests.insert(fmt::format("(({}) IS TRUE)::int", condition.test));
  }
  if (tests.empty() || values.empty()) return {};
  const auto query_for = [&](const Row& some) {
    return fmt::format(
        "SELECT {} FROM (SELECT value::{} AS {} FROM pg_catalog.json_array_elements_text(E'{}')) offered",
        join(tests, " + "), stage_.schema().at(id).type, tested_value,
        join(split(join(split(json_of(some), '\\'), "\\\\"), '\''), "''"));
  };
  std::vector<Row> rows = reader_.run(query_for(values)).table.rows;
  if (rows.size() != values.size()) {
    // A value may make a cast fail. It then counts for less than one that is only turned down.
    rows.clear();
    for (const Cell& value : values) {
      const Reply reply = reader_.run(query_for({value}));
      if (reply.error && !reply.error->sqlstate.starts_with("22")) return {};
      rows.push_back(reply.table.rows.empty() ? Row{"-1"} : reply.table.rows[0]);
    }
  }
  std::vector<int> counts;
  counts.reserve(rows.size());
  for (const Row& row : rows) counts.push_back(std::stoi(row.at(0).value_or("0")));
  return counts;
}

void Pools::sort_by_tests(FieldId id, Pool& pool, const Facts& facts) {
  Row values(pool.nullable ? 1 : 0);
  for (const Row* more : {&pool.edges, &pool.seen, &pool.invented, &pool.loose}) add_new(values, *more);
  const std::array counts = {count_passes(id, values, facts[0]), count_passes(id, values, facts[1])};
  if (counts[0].empty() && counts[1].empty()) return;
  const auto best = [](const std::vector<int>& all) { return all.empty() ? 0 : std::ranges::max(all); };
  const std::array most = {best(counts[0]), best(counts[1])};
  for (std::size_t at = 0; at < values.size(); ++at) {
    const auto count = [&](std::size_t side) { return counts.at(side).empty() ? 0 : counts.at(side)[at]; };
    const auto passes = [&](std::size_t side) { return !counts.at(side).empty() && count(side) == most.at(side); };
    if (count(0) < 0) {
      // The gold query would fail on it, and the variation be lost.
      for (Row* some : {&pool.edges, &pool.invented, &pool.loose}) std::erase(*some, values[at]);
      continue;
    }
    if (passes(0) || passes(1)) {
      pool.passing.push_back(values[at]);
      if (includes(pool.edges, values[at])) pool.passing_edges.push_back(values[at]);
    }
    if (most[0] - count(0) != most[1] - count(1)) pool.telling.push_back(values[at]);
  }
}

void Pools::add_links(Aim& aim, const Facts& facts) const {
  const Schema& schema = stage_.schema();
  const auto link_if_comparable = [&](FieldId a, FieldId b, const Texts& distances) {
    if (a != b && are_comparable(schema.at(a).kind, schema.at(b).kind)) link(aim.links, a, b, distances);
  };
  for (const QueryFacts& query : facts) {
    for (const Condition& condition : query.conditions) {
      if (!condition.joins) continue;
      for (const FieldId field : condition.fields) link_if_comparable(condition.fields[0], field, condition.literals);
    }
  }
  for (const std::size_t table : stage_.tables()) {
    for (const ForeignKey& key : schema.relations[table].foreign_keys) {
      for (std::size_t at = 0; at < key.fields.size(); ++at) {
        link_if_comparable({table, key.fields[at]}, {key.parent, key.parent_fields[at]}, {});
      }
    }
  }
  for (const FieldId a : aim.used) {
    for (const FieldId b : aim.used) {
      if (a.relation >= b.relation || !aim.pools.contains(a) || !aim.pools.contains(b)) continue;
      const Row& seen = aim.pools[a].seen;
      const bool may_be_joined = (facts[0].hides_joins || facts[1].hides_joins) &&
                                 std::ranges::find_first_of(seen, aim.pools[b].seen) != seen.end();
      if (may_be_joined) link_if_comparable(a, b, {});
    }
  }
}

Aim Pools::aim_at(const std::array<std::string, 2>& queries, const std::set<FieldId>& used) {
  const Schema& schema = stage_.schema();
  Aim aim;
  aim.used = used;
  for (const std::size_t table : stage_.tables()) {
    for (std::size_t field = 0; field < schema.relations[table].fields.size(); ++field) {
      aim.pools[{table, field}] = plain_pool({table, field});
    }
  }
  const Facts facts = {read_facts(reader_, schema, stage_.scene(), queries[0]),
                       read_facts(reader_, schema, stage_.scene(), queries[1])};
  aim.shown = used;
  for (const QueryFacts& query : facts) aim.shown.insert(query.filtered.begin(), query.filtered.end());
  add_edges(aim, facts);
  for (auto& [id, pool] : aim.pools) sort_by_tests(id, pool, facts);
  pass_to_parents(aim, stage_);
  add_links(aim, facts);
  for (std::size_t side = 0; side < queries.size(); ++side) {
    for (const Condition& condition : facts.at(side).conditions) {
      for (const std::string& literal : condition.counts ? condition.literals : Texts()) add_size(aim.sizes, literal);
    }
    const std::vector<SqlToken> tokens = sql_tokens(queries.at(side));
    for (std::size_t at = 1; at < tokens.size(); ++at) {
      if (is_one_of(tokens[at - 1].text, {"limit", "offset", "first", "next"})) add_size(aim.sizes, tokens[at].text);
    }
  }
  return aim;
}

}  // namespace copilot_guard::cli::vary
