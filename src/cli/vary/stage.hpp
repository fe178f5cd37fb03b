// The throwaway database, as the place where one variation after another is put.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/compare/canaries.hpp"
#include "cli/vary/assumptions.hpp"

namespace copilot_guard::cli::vary {

using Dataset = std::map<std::size_t, std::vector<Row>>;  // by relation

class Stage {
 public:
  // Changes nothing yet. Throws SetupError for a mistake in the config.
  Stage(const EphemeralServer& server, Connection& reader, const Config& config);

  // Keeps a sample of the seed data, without the rows that hold a canary, and empties the tables for good.
  void take_over(const std::string& reader_role, const CanaryScanner& canaries);

  // Chooses the relations that the calls below work on, and leaves all tables empty.
  void set_scene(const std::set<std::size_t>& relations);

  void clear();

  // For each row, the error with which the server turned it down, if it did.
  std::vector<std::optional<ServerError>> insert(std::size_t relation, const std::vector<Row>& rows);

  // Deletes rows until the foreign keys and assumptions hold, and refreshes materialized views. False if they do not.
  bool settle();

  // Both replace the data and settle them. The second is for rows that were read from here, and fires no trigger.
  bool load(const Dataset& dataset);
  bool restore(const Dataset& dataset);

  std::vector<Row> rows_of(std::size_t relation);

  const Schema& schema() const { return schema_; }
  const Positions& scene() const { return scene_; }
  const std::vector<std::size_t>& tables() const { return tables_; }  // those of the scene that are varied
  bool fires_triggers() const { return fires_triggers_; }
  Writer& writer() { return writer_; }

 private:
  void apply_assumptions();
  void sample_seed(std::size_t relation, const CanaryScanner& canaries);
  std::optional<ServerError> try_change(const std::string& sql, const Connection::Parameters& parameters,
                                        const Assumption* assumption = nullptr);
  bool holds(const Assumption& assumption);
  void thin_out(const Assumption& assumption);
  bool repair();
  void silence_triggers(bool silent);

  Writer writer_;
  Schema schema_;
  std::vector<Entry> fixed_tables_;
  std::vector<Assumption> assumptions_;
  bool fires_triggers_ = true;
  Positions scene_;
  Positions tables_;
  std::map<std::size_t, std::string> insert_sql_;
  std::string clear_sql_;
  std::string repair_sql_;
};

}  // namespace copilot_guard::cli::vary
