// CREATE, ALTER, PAUSE, RESUME, SEEK, RESYNC, DROP and EXPLAIN JOB.
#include "jobs/definition.h"
#include "jobs/graph.h"
#include "jobs/replication/lifecycle.h"
#include "jobs/replication/replica.h"
#include "jobs/stream_source.h"
#include "jobs/sync/metadata_sync.h"
#include "jobs/transform/transformation_turn.h"
#include "session/audit.h"
#include "session/existing.h"
#include "session/listing.h"
#include "session/objects.h"
#include "session/statements.h"
#include "session/tables.h"
#include "sql/seek_targets.h"

namespace freshet::session {
namespace {

std::string job_subject(const std::string& name) { return "job " + name; }

std::string source_kind_for(const sql::ConnectionDefinition& connection) {
  for (const connectors::SourceKind& kind : connectors::source_kinds()) {
    if (kind.connection_kind == connection.kind) return kind.name;
  }
  refuse("A job cannot copy from {}, which is a connection of the kind {}.", connection.name, connection.kind);
}

// In `COPY FROM S3 LOCATION = ...` the parser takes the kind for the connection.
void require_named_connection(const Call& call, const sql::JobDefinition& job) {
  const std::string word = to_upper(job.connection);
  if (std::ranges::contains(connectors::source_kinds(), word, &connectors::SourceKind::connection_kind) &&
      !call.home.ledger.find(ledger::ObjectKind::connection, job.connection)) {
    sql::refuse_at(job.source_location,
                   "COPY FROM {0} needs a connection's name next. CREATE {0} CONNECTION my_{1} makes one that uses the "
                   "default credentials.",
                   word, job.connection);
  }
}

// SQLake gives every account this connection, so its tutorials never create it.
void provide_sample_connection(Call& call, const sql::JobDefinition& job) {
  if (job.connection != "upsolver_s3_samples" || call.home.ledger.find(ledger::ObjectKind::connection, job.connection))
    return;
  carry_out(call, sql::CreateConnection{{"S3", job.connection}});
  call.notices.push_back(
      std::format("There was no connection {}, so it is created with the default credentials.", job.connection));
}

Outcome redefine(Call& call, Verb verb, const ledger::JobRecord& job, const sql::JobDefinition& wanted) {
  const sql::JobDefinition existing = definition_of(job);
  std::vector<std::string> differences = sql::differences(existing, wanted, jobs::check_options(existing).table());
  if (differences.empty()) return unchanged(jobs::subject_of(existing), "is unchanged");
  call.notices.append_range(jobs::redefine_job(call.home, job, wanted));
  for (const sql::Expectation& earlier : existing.expectations) {
    if (!std::ranges::contains(wanted.expectations, earlier))
      call.home.ledger.forget_measure(ledger::Balance::Kind::expectation, job.name, earlier.name);
  }
  if (!wanted.is_view() && !wanted.target.empty() && !jobs::replication::reads_database(wanted) &&
      call.home.ledger.totals(job.id).counts.rows_rejected > 0) {
    call.notices.push_back(
        std::format("Earlier rejects stay rejects. To try them under this definition: REPLAY REJECTS OF JOB {}",
                    sql::to_sql(sql::Path{job.name})));
  }
  return call.did(verb, jobs::subject_of(existing), std::move(differences));
}

std::string explain_ingestion(const jobs::Job& job) {
  if (job.definition.is_metadata_sync()) return jobs::explain_sync(job);
  if (jobs::replication::reads_database(job.definition)) return jobs::replication::explain(job.home, job.record);
  const connectors::TargetState state = job.checked_state();
  const bool is_stream = job.reads_stream();
  std::string text =
      std::format("reads     {}\nwrites    {}\nmethod    Loads each new {} once. It runs no SQL.\nwaits     {}",
                  is_stream ? jobs::JobStream(job).stream->location() : job.open_source(state)->location(),
                  job.target_name, is_stream ? "message" : "file", job.record.paused ? "It is paused." : "Nothing.");
  if (!job.record.stream_position.empty()) text += "\nposition  " + job.record.stream_position;
  if (job.record.seek) text += std::format("\nseeks     {}, at its next run", describe_seek(*job.record.seek));
  return text;
}

// Those that the rest of the script adds or drops are not compared, so that it can be run again.
void forget_altered_expectations(const Call& call, sql::JobDefinition& job) {
  for (const sql::Statement& later : call.context.later) {
    const auto* alter = std::get_if<sql::AlterExpectation>(&later.body);
    if (!alter || alter->name != job.name) continue;
    std::erase_if(job.expectations, [&](const sql::Expectation& one) { return one.name == alter->expectation.name; });
  }
}

// For the statements that take IF EXISTS.
template <class Statement, class Work>
Outcome with_job(const Call& call, const Statement& statement, const Work& work) {
  if (statement.if_exists && !call.home.ledger.find_job(statement.name)) {
    return unchanged(job_subject(statement.name), "does not exist");
  }
  return work(require_job(call.home, statement.name));
}

}  // namespace

Outcome carry_out(Call& call, const sql::CreateJob& statement) {
  sql::JobDefinition wanted = statement.definition;
  if (wanted.writes_lake_table()) {
    sql::at(wanted.target_location,
            [&] { wanted.is_view() ? require_writable_name(wanted.target) : void(call.table_name(wanted.target)); });
  }
  if (wanted.is_metadata_sync() && !wanted.target.empty())
    sql::at(wanted.target_location, [&] { call.table_name(wanted.target); });
  provide_sample_connection(call, wanted);
  if (!wanted.transformation && !wanted.is_metadata_sync() && wanted.source_kind.empty()) {
    require_named_connection(call, wanted);
    wanted.source_kind = sql::at(wanted.source_location,
                                 [&] { return source_kind_for(call.home.connections.definition(wanted.connection)); });
  }
  wanted = jobs::resolve(std::move(wanted), call.context.folder, call.home.engine, call.location);
  call.note_ignored(jobs::check_options(wanted).table(), statement.definition.options);
  for (const sql::ReplicationGroup& group : statement.definition.groups)
    call.note_ignored(jobs::replication::group_options(), group.options);

  const std::string subject = jobs::subject_of(wanted);
  const std::optional<ledger::JobRecord> job = call.home.ledger.find_job(wanted.name);
  if (!job) {
    const bool had_table = wanted.is_view() || !wanted.writes_lake_table() ||
                           call.home.lake.exists(connectors::lake_table_name(wanted.target));
    call.notices.append_range(jobs::create_job(call.home, wanted));
    return call.did(Verb::create, had_table ? subject : subject + " and table " + sql::to_sql(wanted.target));
  }
  if (statement.if_exists == sql::IfExists::replace) return redefine(call, Verb::replace, *job, wanted);
  if (statement.if_exists == sql::IfExists::compare) {
    sql::JobDefinition existing = definition_of(*job);
    // It says how the job began, so a script that leaves it out still describes the job.
    const auto is_takeover = [](const sql::Option& option) { return option.name == "ON_EXISTING_ROWS"; };
    if (std::ranges::none_of(wanted.options, is_takeover)) std::erase_if(existing.options, is_takeover);
    forget_altered_expectations(call, existing);
    forget_altered_expectations(call, wanted);
    require_match<sql::AlterJob>(
        call, subject, existing, wanted, jobs::check_options(existing).table(),
        "Write CREATE OR REPLACE to change it and keep its position, or IF NOT EXISTS to keep it as it is.");
  }
  return unchanged(subject, "exists already");
}

Outcome carry_out(Call& call, const sql::AlterJob& statement) {
  return with_job(call, statement, [&](const ledger::JobRecord& job) {
    sql::JobDefinition wanted = definition_of(job);
    const sql::Options options = jobs::check_options(wanted, call.location).altered(statement.changes);
    call.note_ignored(options.table(), statement.changes);
    wanted.options = options.list();
    return redefine(call, Verb::alter, job,
                    jobs::resolve(std::move(wanted), call.context.folder, call.home.engine, call.location));
  });
}

Outcome carry_out(Call& call, const sql::AlterExpectation& statement) {
  return with_job(call, statement, [&](const ledger::JobRecord& job) {
    sql::JobDefinition wanted = definition_of(job);
    if (wanted.is_view())
      refuse("A view takes no expectations. Put them on the job that loads its table, or CREATE CHECK.");
    if (wanted.is_metadata_sync())
      refuse("A metadata sync reads no rows, and takes no expectations. CREATE CHECK instead.");
    const std::string& name = statement.expectation.name;
    const auto known = std::ranges::find(wanted.expectations, name, &sql::Expectation::name);
    const bool exists = known != wanted.expectations.end();
    const std::string subject = std::format("expectation {} of {}", name, job_subject(job.name));
    if (statement.drops) {
      if (!exists && statement.is_conditional) return unchanged(subject, "does not exist");
      const std::vector names(std::from_range, wanted.expectations | std::views::transform(&sql::Expectation::name));
      if (!exists) refuse("The job {} has no expectation named {}.{}", job.name, name, did_you_mean(name, names));
      wanted.expectations.erase(known);
    } else {
      if (exists && (statement.is_conditional || *known == statement.expectation))
        return unchanged(subject, "exists already");
      if (exists) refuse("The job {} has the expectation {}. Drop it first.", job.name, sql::to_sql(*known));
      wanted.expectations.push_back(statement.expectation);
    }
    return redefine(call, Verb::alter, job,
                    jobs::resolve(std::move(wanted), call.context.folder, call.home.engine, call.location));
  });
}

Outcome carry_out(Call& call, const sql::SetJobPaused& statement) {
  return with_job(call, statement, [&](const ledger::JobRecord& job) {
    if (job.paused == statement.paused) {
      return unchanged(job_subject(job.name), job.paused ? "is paused already" : "is not paused");
    }
    call.home.ledger.set_paused(job.id, statement.paused);
    return call.did(statement.paused ? Verb::pause : Verb::resume, job_subject(job.name));
  });
}

Outcome carry_out(Call& call, const sql::SeekJob& statement) {
  return with_job(call, statement, [&](const ledger::JobRecord& job) {
    const sql::JobDefinition definition = definition_of(job);
    if (definition.transformation || definition.is_metadata_sync() ||
        !connectors::source_kind(definition.source_kind).open_stream)
      refuse("Only a job that copies from a stream can SEEK, and {} does not.", job.name);
    // Otherwise it would accept a loss that nobody has been shown.
    if (statement.time == sql::kSeekPastGap && !job.last_error.contains("SEEK PAST GAP"))
      return unchanged(job_subject(job.name), "has reported no gap, and stays where it is");
    call.home.ledger.request_seek(job.id, statement.time.value_or(now()));
    return call.did(Verb::alter, job_subject(job.name));
  });
}

Outcome carry_out(Call& call, const sql::ResyncJob& statement) {
  return with_job(call, statement, [&](const ledger::JobRecord& job) {
    if (!jobs::replication::reads_database(definition_of(job)))
      refuse("Only a job that reads a database can RESYNC, and {} does not.", job.name);
    const std::string table = jobs::replication::request_resync(call.home, job, statement.table);
    return call.did(Verb::alter, job_subject(job.name),
                    {std::format("Its next turn copies {} again.", table.empty() ? "every table" : table)});
  });
}

Outcome carry_out(Call& call, const sql::DropJob& statement) {
  return with_job(call, statement, [&](const ledger::JobRecord& job) {
    if (definition_of(job).is_view()) refuse("{0} is a view. Write DROP MATERIALIZED VIEW {0}.", job.name);
    if (jobs::replication::reads_database(definition_of(job))) {
      call.notices.append_range(jobs::replication::drop(call.home, job));
    } else {
      call.home.ledger.drop_job(job.id);
    }
    return call.did(Verb::drop, jobs::subject_of(definition_of(job)));
  });
}

Outcome carry_out(Call& call, const sql::ExplainJob& statement) {
  const jobs::Job job(call.home, require_job(call.home, statement.name));
  Listing listing{{"explain_key"}, {"explain_value"}};
  listing.add(
      {job.record.name, job.definition.transformation ? jobs::explain_transformation(job) : explain_ingestion(job)});
  return {.rows = std::move(listing).to_result()};
}

}  // namespace freshet::session
