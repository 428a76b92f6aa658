// Inside this layer: one function for each kind of statement, and what they share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "iceberg/table.h"
#include "session/session.h"
#include "sql/options.h"

namespace freshet::session {

enum class Verb : uint8_t { create, replace, alter, pause, resume, drop };

// One statement on its way.
struct Call {
  jobs::Home& home;
  const Context& context;
  const sql::Location& location;
  std::string_view text;  // As written.
  Settings& settings;
  std::vector<std::string> notices;

  // Refuses the name of a system table or a view.
  iceberg::TableName table_name(const sql::Path& written);

  // Gives notice of each ignored option among `written`, which have passed the table's check.
  void note_ignored(const sql::OptionTable& table, const sql::OptionList& written);
  // And of a COMPUTE_CLUSTER that does not exist. `note_ignored` calls it.
  void note_cluster(const sql::OptionList& written);

  // A subject is the kind and name of an object: `job load_orders`.
  Outcome did(Verb verb, std::string_view subject, std::vector<std::string> differences = {}) const;
};

// `table lake.db.t`
std::string table_subject(const iceberg::TableName& name);
// `state` completes "The job x ...".
Outcome unchanged(std::string_view subject, std::string_view state);

// For checking some of an object's options, as an ALTER gives them.
sql::OptionTable without_requirements(const sql::OptionTable& table);

// Refuses to drop an object that these subjects need.
void require_unused(std::string_view subject, const std::vector<std::string>& users);

Outcome carry_out(Call& call, const sql::CreateCluster& statement);
Outcome carry_out(Call& call, const sql::AlterCluster& statement);
Outcome carry_out(Call& call, const sql::DropCluster& statement);

Outcome carry_out(Call& call, const sql::CreateConnection& statement);
Outcome carry_out(Call& call, const sql::AlterConnection& statement);
Outcome carry_out(Call& call, const sql::DropConnection& statement);
Outcome carry_out(Call& call, const sql::Crawl& statement);

Outcome carry_out(Call& call, const sql::CreateTable& statement);
Outcome carry_out(Call& call, const sql::CreateHudiTable& statement);
Outcome carry_out(Call& call, const sql::AlterTable& statement);
Outcome carry_out(Call& call, const sql::DropTable& statement);
Outcome carry_out(Call& call, const sql::AlterColumns& statement);

Outcome carry_out(Call& call, const sql::CreateTableAs& statement);
Outcome carry_out(Call& call, const sql::Insert& statement);
Outcome carry_out(Call& call, const sql::ChangeRows& statement);

Outcome carry_out(Call& call, const sql::Optimize& statement);
Outcome carry_out(Call& call, const sql::Vacuum& statement);
Outcome carry_out(Call& call, const sql::RefreshTable& statement);

Outcome carry_out(Call& call, const sql::CreateJob& statement);
Outcome carry_out(Call& call, const sql::AlterJob& statement);
Outcome carry_out(Call& call, const sql::SetJobPaused& statement);
Outcome carry_out(Call& call, const sql::SeekJob& statement);
Outcome carry_out(Call& call, const sql::ResyncJob& statement);
Outcome carry_out(Call& call, const sql::DropJob& statement);
Outcome carry_out(Call& call, const sql::AlterExpectation& statement);

Outcome carry_out(Call& call, const sql::CreateCheck& statement);
Outcome carry_out(Call& call, const sql::DropCheck& statement);
Outcome carry_out(Call& call, const sql::RunCheck& statement);

Outcome carry_out(Call& call, const sql::VerifyJob& statement);
Outcome carry_out(Call& call, const sql::DiagnoseRun& statement);
Outcome carry_out(Call& call, const sql::Repair& statement);

Outcome carry_out(Call& call, const sql::CreateEventSink& statement);
Outcome carry_out(Call& call, const sql::DropEventSink& statement);
Outcome carry_out(Call& call, const sql::Comment& statement);

Outcome carry_out(Call& call, const sql::AlterView& statement);
Outcome carry_out(Call& call, const sql::DropView& statement);
Outcome carry_out(Call& call, const sql::ExplainJob& statement);

// Refuses an unknown name, and a value that the setting does not take.
void check_setting(const sql::SetSetting& statement);
Outcome carry_out(Call& call, const sql::SetSetting& statement);
Outcome carry_out(Call& call, const sql::Show& statement);
Outcome carry_out(Call& call, const sql::ShowCreate& statement);
Outcome carry_out(Call& call, const sql::Describe& statement);
Outcome carry_out(Call& call, const sql::Query& statement);

const sql::OptionTable& drop_table_options();

}  // namespace freshet::session
