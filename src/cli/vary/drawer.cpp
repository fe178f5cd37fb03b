#include "cli/vary/drawer.hpp"

#include "cli/strings.hpp"

namespace copilot_guard::cli::vary {

Cell Drawer::plain(const Pool& pool) {
  if (!pool.loose.empty() && dice_.chance(25)) return dice_.pick(pool.loose);
  if (!pool.seen.empty() && (pool.invented.empty() || dice_.chance(55))) return dice_.pick(pool.seen);
  if (!pool.invented.empty()) return dice_.pick(pool.invented);
  return pool.edges.empty() ? Cell() : dice_.pick(pool.edges);
}

// Most values pass the queries' conditions, or no row would get through several of them. The others miss narrowly.
const Drawer::Choices& Drawer::choices_of(FieldId id) {
  const auto [entry, is_new] = choices_.try_emplace(id);
  Choices& choices = entry->second;
  if (!is_new) return choices;
  const Pool& pool = aim_.pools.at(id);
  const auto from = [&](const Row& values, std::size_t percent) { return !values.empty() && dice_.chance(percent); };
  for (std::size_t count = dice_.one_of({style_.choices, style_.choices, 2, style_.rows * 2}); count > 0; --count) {
    if (!pool.passing.empty()) {
      choices.passing.push_back(dice_.pick(from(pool.passing_edges, 50) ? pool.passing_edges : pool.passing));
    }
    choices.others.push_back(from(pool.telling, 60) ? dice_.pick(pool.telling)
                             : from(pool.edges, 60) ? dice_.pick(pool.edges)
                                                    : plain(pool));
  }
  choices.passing_share = pool.passing.empty()   ? 0
                          : pool.telling.empty() ? dice_.one_of({60, 80, 90, 100})
                                                 : dice_.one_of({30, 50, 70});
  choices.linked_share = dice_.one_of({70, 85, 100});
  choices.null_share = pool.nullable && dice_.chance(60) ? style_.nulls : 0;
  return choices;
}

Cell Drawer::linked(FieldId id, const Row& row) {
  const auto link = std::ranges::find_if(aim_.links, [&](const Link& some) { return some.fields.contains(id); });
  if (link == aim_.links.end() || !dice_.chance(choices_of(id).linked_share)) return std::nullopt;
  Row partners;
  for (const FieldId other : link->fields) {
    if (other == id || drawn_[other].empty() || (aim_.secret.contains(other) && !aim_.secret.contains(id))) continue;
    const bool is_in_row = other.relation == id.relation && other.field < id.field && other.field < row.size();
    // Two columns of one row are only equal now and then.
    if (is_in_row) {
      if (dice_.chance(40)) partners.push_back(row[other.field]);
    } else {
      partners.push_back(dice_.pick(drawn_[other]));
    }
  }
  Cell value = partners.empty() ? Cell() : dice_.pick(partners);
  if (!value || link->distances.empty() || dice_.chance(40)) return value;
  return shifted(*value, dice_.pick(link->distances), dice_.chance(50) ? 1 : -1);
}

bool Drawer::wants_null(FieldId id) {
  const Choices& choices = choices_of(id);
  const Row& passing = aim_.pools.at(id).passing;
  return dice_.chance(choices.null_share) || (passing.size() == 1 && !passing[0] && dice_.chance(40));
}

Cell Drawer::usual(FieldId id, const Row& row) {
  const Choices& choices = choices_of(id);
  const Pool& pool = aim_.pools.at(id);
  if (dice_.chance(choices.null_share)) return std::nullopt;
  if (Cell value = linked(id, row);
      value && (pool.passing.empty() || includes(pool.passing, value) || dice_.chance(50))) {
    return value;
  }
  const Row& values = dice_.chance(choices.passing_share) ? choices.passing : choices.others;
  // The lesser of two draws, so that groups differ in size.
  const std::size_t first = dice_.below(values.size());
  return values[dice_.chance(50) ? first : std::min(first, dice_.below(values.size()))];
}

Cell Drawer::unusual(FieldId id, std::size_t urgency) {
  const Pool& pool = aim_.pools.at(id);
  if (urgency < 2) return usual(id, {});
  if (urgency == 2 && !pool.passing.empty()) return dice_.pick(pool.passing);
  if (urgency == 3 && !pool.edges.empty()) return dice_.pick(pool.edges);
  if (urgency < 7) return plain(pool);
  return invented(schema_.at(id), ++next_fresh_, pool.seen.empty() ? Cell() : pool.seen.front());
}

void Drawer::note(FieldId id, const Cell& value) {
  if (value) drawn_[id].push_back(value);
}

}  // namespace copilot_guard::cli::vary
