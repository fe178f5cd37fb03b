#include "api/events_rows.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "api/events_plan.hpp"
#include "events/read_line.hpp"
#include "pg/datum.hpp"
#include "pg/result_rows.hpp"
#include "pg/transcode.hpp"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/execnodes.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"
}

namespace copilot_guard::api {
namespace {

using events::kServerEpoch;

pg::Field array_from(std::string_view json) {
  std::optional<std::vector<std::string>> texts = events::texts_in(json);
  if (!texts) return std::nullopt;
  for (std::string& text : *texts) text = pg::transcode_from_utf8(text);
  return pg::text_array_datum(*texts);
}

bool holds_zero_byte(std::string_view json) {
  for (std::size_t at = json.find('\\'); at != std::string_view::npos; at = json.find('\\', at + 2)) {
    if (json.substr(at).starts_with("\\u0000")) return true;
  }
  return false;
}

pg::Field jsonb_from(std::string_view json) {
  // No name holds a zero byte, and jsonb cannot.
  if (!json.starts_with('{') || holds_zero_byte(json)) return std::nullopt;
  // Without escapes, a character that this database lacks becomes "?" and is no error.
  const std::string text = pg::transcode_from_utf8(nlohmann::json::parse(json).dump());
  return pg::call([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(text.c_str())); });
}

class StoredColumn {
 public:
  StoredColumn(int position, std::size_t member, Oid type) : position(position), member_(member), type_(type) {}

  pg::Field of(const events::StoredEvent& line) {
    if (type_ == TEXTOID) return pg::utf8_field(line.text(member_));
    if (type_ == TEXTARRAYOID || type_ == JSONBOID) return decoded_once(line.json(member_));
    if (type_ == TIMESTAMPTZOID) return line.time() ? pg::bigint_field(*line.time() - kServerEpoch) : std::nullopt;
    const std::optional<std::int64_t> number = line.number(member_);
    if (number && type_ == INT4OID) return Int32GetDatum(static_cast<int32>(*number));
    return number && type_ == INT8OID ? pg::bigint_field(*number) : std::nullopt;
  }

  int position;

 private:
  // Most reads name the same as many others.
  pg::Field decoded_once(std::string_view json) {
    constexpr std::size_t kMostBytesKept = 4 * 1024 * 1024;
    key_ = json;
    if (const auto known = decoded_.find(key_); known != decoded_.end()) return PointerGetDatum(known->second.data());
    const pg::Field value = type_ == JSONBOID ? jsonb_from(json) : array_from(json);
    if (!value) return std::nullopt;
    if (bytes_kept_ > kMostBytesKept) {
      decoded_.clear();
      bytes_kept_ = 0;
    }
    const char* bytes = DatumGetPointer(*value);
    decoded_.try_emplace(key_, bytes, bytes + VARSIZE(bytes));
    bytes_kept_ += key_.size() + VARSIZE(bytes);
    return value;
  }

  std::size_t member_;
  Oid type_;
  std::string key_;
  std::unordered_map<std::string, std::vector<char>> decoded_;
  std::size_t bytes_kept_ = 0;
};

std::vector<StoredColumn> columns_used(FunctionCallInfo fcinfo, TupleDesc layout, events::Members members) {
  const std::int32_t used = PG_NARGS() > kColumnsArgument ? PG_GETARG_INT32(kColumnsArgument) : kEveryColumn;
  std::vector<StoredColumn> columns;
  for (int position = 0; position < std::min(layout->natts, kMostColumns); ++position) {
    const Form_pg_attribute column = TupleDescAttr(layout, position);
    const std::size_t member = events::member_named(members, NameStr(column->attname));
    if ((used & (1 << position)) != 0 && member < members.size())
      columns.emplace_back(position, member, column->atttypid);
  }
  return columns;
}

}  // namespace

void return_lines(FunctionCallInfo fcinfo, const events::Stream& stream) {
  pg::ResultRows rows(fcinfo);
  TupleDesc const layout = reinterpret_cast<const ReturnSetInfo*>(fcinfo->resultinfo)->setDesc;
  std::vector<StoredColumn> columns = columns_used(fcinfo, layout, stream.members);
  const events::Span all;
  const events::Span span{
      std::max(time_argument(fcinfo, kSinceArgument, all.first), time_argument(fcinfo, kEarliestArgument, all.first)),
      time_argument(fcinfo, kLatestArgument, all.last)};
  visit_lines(stream, span, [&](const events::StoredEvent& line) {
    rows.add([&] {
      pg::Row row(layout->natts);
      for (StoredColumn& column : columns) row[column.position] = column.of(line);
      return row;
    });
  });
}

std::int64_t time_argument(FunctionCallInfo fcinfo, int argument, std::int64_t unbounded) {
  if (argument >= PG_NARGS() || PG_ARGISNULL(argument)) return unbounded;
  const TimestampTz time = PG_GETARG_TIMESTAMPTZ(argument);
  return time == DT_NOBEGIN ? time : std::min(time, DT_NOEND - kServerEpoch) + kServerEpoch;
}

void visit_lines(const events::Stream& stream, const events::Span& span,
                 const std::function<void(const events::StoredEvent&)>& visit) {
  const std::size_t unreadable = events::read_lines(stream, span, visit);
  if (unreadable == 0) return;
  pg::call([&] {
    ereport(WARNING, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("lines of the event store that are not JSON were skipped: %zu", unreadable),
            errhint("copilot_guard.verify_%ss() says where.", stream.noun));
  });
}

}  // namespace copilot_guard::api
