#include "cli/replica/inventory.hpp"

#include "cli/replica/inventory_queries.hpp"
#include "cli/replica/serial.hpp"

namespace copilot_guard::cli::replica {
namespace {

Relation relation_from(const Json& json) {
  auto relation = json.get<Relation>();
  for (std::size_t index = 0; index < relation.columns.size(); ++index) {
    json.at("columns").at(index).at("inherited").get_to(relation.columns[index].inherited);
    json.at("columns").at(index).at("fill").get_to(relation.columns[index].fill);
  }
  return relation;
}

Object object_from(Json json) {
  json.emplace("schema", "");
  json.emplace("short_name", "");
  json.emplace("values", Json::array());
  auto object = json.get<Object>();
  object.entries = json.value("entries", object.entries);
  object.is_key = json.value("is_key", false);
  object.needs_search_path = json.value("needs_search_path", false);
  json.at("create").get_to(object.create);
  json.at("drop").get_to(object.drop);
  return object;
}

}  // namespace

std::string Place::sql() const {
  return identifier(schema) + "." + identifier(relation) + (column.empty() ? "" : "." + identifier(column));
}

const Attribute* Relation::column(int number) const {
  const auto found = std::ranges::find(columns, number, &Attribute::number);
  return found == columns.end() ? nullptr : &*found;
}

const Attribute* Relation::column(const std::string& wanted) const {
  const auto found = std::ranges::find(columns, wanted, &Attribute::name);
  return found == columns.end() ? nullptr : &*found;
}

const Relation* Inventory::relation(const Oid& oid) const {
  const auto found = relations.find(oid);
  return found == relations.end() ? nullptr : &found->second;
}

std::map<Place, const Relation*> Inventory::by_place() const {
  std::map<Place, const Relation*> index;
  for (const auto& [oid, each] : relations) index[each.place()] = &each;
  return index;
}

std::map<std::string, const Object*> Inventory::by_title() const {
  std::map<std::string, const Object*> index;
  for (const Object& object : objects) index[object.title()] = &object;
  return index;
}

std::map<std::string, const Object*> Inventory::by_handle() const {
  std::map<std::string, const Object*> index;
  for (const Object& object : objects) index[object.handle] = &object;
  return index;
}

Oids Inventory::leaves() const {
  Oids found;
  for (const auto& [oid, each] : relations) {
    if (each.holds_rows()) found.insert(oid);
  }
  return found;
}

std::vector<const Relation*> Inventory::ancestry(const Relation& start) const {
  std::vector<const Relation*> found = {&start};
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (const Oid& oid : found[index]->parents) {
      if (const Relation* parent = relation(oid)) found.push_back(parent);
    }
  }
  return found;
}

Inventory read_inventory(Session& session, const RoleNames& roles, const std::set<std::string>& left_out) {
  const Session::Parameters parameters = {as_parameter(left_out), Json(roles).dump()};
  const auto read = [&](const char* query) { return session.rows(std::string(carried_objects) + query, parameters); };
  Inventory inventory;
  // Which words need quotes depends on the version.
  session.run("SET quote_all_identifiers = on");
  for (const Row& row : read(relations_query)) {
    Relation relation = relation_from(Json::parse(*row[0]));
    inventory.relations[relation.oid] = relation;
  }
  for (const char* query : {dumped_objects_query, attached_objects_query}) {
    for (const Row& row : read(query)) inventory.objects.push_back(object_from(Json::parse(*row[0])));
  }
  session.run("SET quote_all_identifiers = off");
  return inventory;
}

std::string as_parameter(const std::set<std::string>& texts) {
  return Json(texts).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace copilot_guard::cli::replica
