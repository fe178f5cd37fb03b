// What the views and the audit ask about one object. No object's fault or disappearance may fail the other rows.
#include "pg/datum.hpp"
#include "pg/encoding.hpp"
#include "pg/result_rows.hpp"
#include "pg/transcode.hpp"
#include "policy/labels.hpp"

extern "C" {
#include "catalog/objectaddress.h"
#include "utils/builtins.h"
}

namespace copilot_guard::api {
namespace {

// Roles belong to the whole server, so a policy can hold characters that this database lacks. They show as "?".
Datum policy_datum(std::string_view label) {
  std::string json = pg::transcode_from_utf8(policy::effective_policy_json(label));
  constexpr std::string_view kNul = "\\u0000";
  for (std::size_t at = 0; (at = json.find('\\', at)) != std::string::npos; at += 2) {
    if (json.compare(at, kNul.size(), kNul) == 0) std::string_view("3f").copy(&json[at + 4], 2);
  }
  return pg::call([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.c_str())); });
}

pg::Row read_policy(std::string_view label) {
  try {
    policy::parse_policy(label);
  } catch (const policy::InvalidPolicy& error) {
    return {std::nullopt, pg::utf8_field(error.what())};
  }
  return {policy_datum(label), std::nullopt};
}

// Nothing unless the label restricts its object, and this release can read it.
std::optional<policy::Restriction> read_restriction(const char* text) {
  try {
    const policy::DataLabel label = policy::read_data_label(text);
    return label.word == policy::Label::restricted ? std::optional(label.restriction) : std::nullopt;
  } catch (const pg::Error&) {
    return std::nullopt;
  }
}

struct Identity {
  const char* type;
  const char* name;  // null if the object is gone
};

// The server looks an object up piece by piece, and fails if it goes in between. By the second try it is simply gone.
Identity identify(const ObjectAddress& object) {
  Identity identity{};
  const auto look_up = [&] {
    identity = pg::call([&] {
      return Identity{getObjectTypeDescription(&object, true), getObjectIdentity(&object, true)};
    });
  };
  if (pg::attempt(look_up) != nullptr) look_up();
  return identity;
}

}  // namespace

COPILOT_GUARD_FUNCTION(copilot_guard_read_policy) {
  return pg::single_row(fcinfo, api::read_policy(pg::to_utf8(pg::text_of(PG_GETARG_DATUM(0)))));
}

COPILOT_GUARD_FUNCTION(copilot_guard_read_restriction) {
  const auto restriction = api::read_restriction(pg::text_of(PG_GETARG_DATUM(0)));
  if (!restriction) PG_RETURN_NULL();
  return pg::single_row(fcinfo, {pg::utf8_field(restriction->class_name), pg::utf8_field(restriction->mask),
                                 BoolGetDatum(restriction->mask_is_free)});
}

COPILOT_GUARD_FUNCTION(copilot_guard_identify) {
  const api::Identity identity = api::identify({PG_GETARG_OID(0), PG_GETARG_OID(1), PG_GETARG_INT32(2)});
  if (identity.name == nullptr) PG_RETURN_NULL();
  return pg::single_row(fcinfo, {pg::text_datum(identity.type), pg::text_datum(identity.name)});
}

}  // namespace copilot_guard::api
