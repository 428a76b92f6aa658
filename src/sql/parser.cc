#include "sql/parser.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/change_parser.h"
#include "sql/control_parser.h"
#include "sql/option_parser.h"
#include "sql/seek_targets.h"
#include "sql/table_parser.h"
#include "sql/token_reader.h"

namespace freshet::sql {
namespace {

constexpr auto kQueryStarts = std::to_array<std::string_view>(
    {"SELECT", "WITH", "FROM", "VALUES", "(", "SUMMARIZE", "EXPLAIN", "PIVOT", "UNPIVOT", "UNNEST"});

// Parts of the dialect that get a plain answer instead of a syntax error.
constexpr auto kUnavailableStatements =
    std::to_array<std::string_view>({"TRUNCATE", "COPY", "START CLUSTER", "STOP CLUSTER", "ROLL CLUSTER"});
constexpr auto kUnavailableObjects =
    std::to_array<std::string_view>({"VIEW", "EXTERNAL TABLE", "EXTERNAL ICEBERG TABLE", "MIRROR TABLE"});

class Parser {
 public:
  explicit Parser(std::shared_ptr<const Source> source) : reader_(std::move(source)) {}

  std::vector<Statement> script() {
    std::vector<Statement> statements;
    while (reader_.peek().kind != Token::Kind::end) {
      if (!reader_.at(";")) {
        Location start = reader_.location();
        const Token first = reader_.peek();
        statements.push_back({statement(), std::move(start), reader_.text_from(first)});
        if (!reader_.at_statement_end()) reader_.unexpected(";");
      }
      reader_.take();
    }
    return statements;
  }

 private:
  Statement::Body statement() {
    if (reader_.at("EXPLAIN JOB")) {
      reader_.expect("EXPLAIN JOB");
      return ExplainJob{job_name()};
    }
    if (at_query()) return reader_.query();
    refuse_any(kUnavailableStatements, "");
    reader_.could_be("SELECT");
    if (reader_.accept("CREATE")) return create();
    if (reader_.accept("ALTER")) return alter();
    if (reader_.accept("DROP")) return drop();
    if (reader_.accept("SHOW")) return show();
    if (reader_.accept("INSERT INTO")) return parse_insert(reader_);
    if (reader_.accept("INSERT OVERWRITE")) return parse_overwrite(reader_);
    if (reader_.accept("SET")) return setting();
    if (reader_.accept("UPDATE")) return parse_update(reader_);
    if (reader_.accept("DELETE FROM")) return parse_delete(reader_);
    if (reader_.accept("MERGE INTO")) return parse_merge(reader_);
    if (reader_.accept("OPTIMIZE")) return Optimize{table_name(), parse_options(reader_)};
    if (reader_.accept("VACUUM")) return Vacuum{table_name(), parse_options(reader_), reader_.accept("DRY RUN")};
    if (reader_.accept("CRAWL")) return crawl();
    if (reader_.accept("COMMENT ON")) return comment();
    if (reader_.accept("VERIFY JOB")) return VerifyJob{job_name()};
    if (reader_.accept("DIAGNOSE RUN")) return DiagnoseRun{parse_run_id(reader_)};
    if (reader_.accept("REPLAY")) return parse_replay(reader_);
    if (reader_.accept("UNDO RUN")) return parse_undo(reader_);
    if (reader_.accept("RUN CHECKS")) return RunCheck{};
    if (reader_.accept("RUN CHECK")) return RunCheck{one_part_name("a check's name")};
    if (reader_.accept("REFRESH")) return RefreshTable{table_name()};
    if (reader_.accept("DESCRIBE") || reader_.accept("DESC")) return Describe{table_name()};
    const bool paused = reader_.accept("PAUSE JOB");
    if (!paused && !reader_.accept("RESUME JOB")) reader_.unexpected();
    const bool if_exists = reader_.accept("IF EXISTS");
    return SetJobPaused{job_name(), if_exists, paused};
  }

  SetSetting setting() {
    const Token first = reader_.peek();
    const Path name = reader_.path("the name of a setting");
    SetSetting setting{first.kind == Token::Kind::word ? reader_.text_from(first) : join(name, ".")};
    reader_.expect("=");
    if (reader_.at_statement_end()) reader_.unexpected("a value");
    setting.value = reader_.take().value;
    return setting;
  }

  Comment comment() {
    Comment comment{.is_on_column = reader_.accept("COLUMN")};
    if (!comment.is_on_column) reader_.expect("TABLE");
    comment.name = comment.is_on_column ? reader_.path("a column's name") : parse_table_name(reader_);
    reader_.expect("IS");
    if (!reader_.accept("NULL")) comment.text = reader_.string("the comment in quotes");
    return comment;
  }

  Crawl crawl() {
    reader_.accept("CONNECTION");
    Crawl crawl{connection_name(), parse_options(reader_)};
    if (!reader_.accept("INTO")) return crawl;
    const Location start = reader_.location();
    crawl.into = reader_.path("the name of a Glue catalog");
    if (crawl.into.size() > 2) refuse_at(start, "Expected a Glue catalog, or catalog.database.");
    crawl.options.append_range(parse_options(reader_));
    return crawl;
  }

  bool at_query() const {
    const Token& first = reader_.peek(reader_.at("DESCRIBE") || reader_.at("DESC") ? 1 : 0);
    return std::ranges::any_of(kQueryStarts, [&](std::string_view start) { return first.is(start); });
  }

  void refuse_any(std::span<const std::string_view> phrases, std::string_view verb) const {
    for (const std::string_view phrase : phrases) {
      if (reader_.at(phrase)) reader_.unavailable(std::format("{}{} statements", verb, phrase));
    }
  }

  Path table_name() {
    if (reader_.peek(1).is_name()) reader_.accept("TABLE");
    return parse_table_name(reader_);
  }

  std::string job_name() { return one_part_name("a job name"); }
  std::string cluster_name() { return one_part_name("a cluster's name"); }
  std::string connection_name() { return one_part_name("a connection name"); }

  std::string one_part_name(std::string_view what) {
    const Location start = reader_.location();
    Path name = reader_.path(what);
    if (name.size() > 1) refuse_at(start, "Expected {}, which has no dots.", what);
    return std::move(name.front());
  }

  bool accept_cluster() { return reader_.accept("COMPUTE CLUSTER") || reader_.accept("CLUSTER"); }
  bool accept_table() { return reader_.accept("TABLE") || reader_.accept("ICEBERG TABLE"); }

  // Reads `[kind] CONNECTION`. Call it last: it refuses anything else.
  std::string connection_kind(bool required) {
    if (reader_.accept("OBSERVED LAKE")) return std::string(kObservedLake);
    if (reader_.at("CONNECTION")) {
      if (required) refuse_at(reader_.location(), "Name the connection's kind, as in CREATE S3 CONNECTION.");
      reader_.take();
      return "";
    }
    const std::vector<std::string> keyword{"CONNECTION"};
    const Token& second = reader_.peek(1);
    const bool near = second.kind == Token::Kind::word && !did_you_mean(second.value, keyword).empty();
    if (reader_.peek().kind != Token::Kind::word || !near) reader_.unexpected("a kind of CONNECTION");
    std::string kind = to_upper(reader_.take().value);
    reader_.expect("CONNECTION");
    return kind;
  }

  Statement::Body create() {
    const bool replace = reader_.accept("OR REPLACE");
    refuse_any(kUnavailableObjects, "CREATE ");
    if (reader_.at("DATABASE") || reader_.at("SCHEMA")) {
      refuse_at(reader_.location(), "A database is created with its first table. Leave this statement out.");
    }
    const auto if_exists = [&] {
      if (replace && reader_.at("IF NOT EXISTS")) {
        refuse_at(reader_.location(), "Write either OR REPLACE or IF NOT EXISTS, not both.");
      }
      if (replace) return IfExists::replace;
      if (!reader_.at("IF NOT") && !reader_.at("IF EXISTS")) return IfExists::compare;
      reader_.expect("IF NOT EXISTS");
      return IfExists::keep;
    };
    const Location start = reader_.location();
    if (const bool is_hudi = reader_.at("HUDI"); accept_table() || reader_.accept("HUDI TABLE")) {
      if (replace) refuse_at(start, "A table cannot be replaced, as that would lose its rows. Drop it first.");
      const IfExists mode = if_exists();
      CreateTable create{parse_table(reader_), mode};
      if (is_hudi && reader_.at("AS"))
        refuse_at(reader_.location(), "Create the Hudi table first, and then INSERT into it.");
      if (is_hudi) return CreateHudiTable{std::move(create)};
      if (reader_.accept("AS")) return CreateTableAs{std::move(create), parse_query(reader_)};
      return create;
    }
    if (const bool sync = reader_.at("SYNC"); accept_view()) {
      const IfExists mode = if_exists();
      return CreateJob{parse_view(reader_, sync), mode};
    }
    if (const bool sync = reader_.at("SYNC"); accept_replication_job()) {
      const IfExists mode = if_exists();
      return CreateJob{with_expectations(replication_job(sync)), mode};
    }
    const bool sync = reader_.accept("SYNC JOB");
    if (sync || reader_.accept("JOB")) {
      const IfExists mode = if_exists();
      return CreateJob{with_expectations(job(sync)), mode};
    }
    if (reader_.accept("METADATA SYNC")) {
      const IfExists mode = if_exists();
      return CreateJob{metadata_sync(), mode};
    }
    if (reader_.accept("EVENT SINK")) {
      const IfExists mode = if_exists();
      return CreateEventSink{event_sink(), mode};
    }
    if (reader_.accept("CHECK")) {
      const IfExists mode = if_exists();
      return CreateCheck{parse_check(reader_), mode};
    }
    if (accept_cluster()) {
      const IfExists mode = if_exists();
      return CreateCluster{{cluster_name(), parse_options(reader_)}, mode};
    }
    std::string kind = connection_kind(true);
    const IfExists mode = if_exists();
    return CreateConnection{{std::move(kind), connection_name(), parse_options(reader_)}, mode};
  }

  EventSinkDefinition event_sink() {
    EventSinkDefinition sink{.name = one_part_name("a name for the sink"), .options = parse_options(reader_)};
    reader_.expect("INTO");
    if (reader_.peek(1).is("=")) reader_.unexpected("a kind of sink, such as SQS or FILE");
    sink.kind = to_upper(reader_.name("a kind of sink, such as SQS or FILE"));
    if (reader_.peek().is_name() && !reader_.peek(1).is("=")) sink.connection = connection_name();
    sink.options.append_range(parse_options(reader_));
    return sink;
  }

  JobDefinition job(bool sync) {
    JobDefinition job{.name = job_name(), .sync = sync, .options = parse_options(reader_)};
    reader_.expect("AS");
    if (accept_transformation(reader_, job)) return job;
    reader_.expect("COPY FROM");
    source(job);
    reader_.expect("INTO");
    job.target_location = reader_.location();
    if (reader_.peek().kind == Token::Kind::word && reader_.peek(1).is_name() && reader_.peek(2).is(".")) {
      job.target_kind = to_upper(reader_.take().value);
    }
    job.target = parse_table_name(reader_);
    return job;
  }

  JobDefinition metadata_sync() {
    JobDefinition sync{.name = job_name(), .options = parse_options(reader_)};
    reader_.expect("FROM");
    sync.source_location = reader_.location();
    sync.synced_table = parse_table_name(reader_);
    reader_.expect("INTO");
    sync.target_location = reader_.location();
    sync.target_kind = reader_.accept("DELTA") ? "DELTA" : "ICEBERG";
    if (sync.target_kind == "ICEBERG") {
      reader_.expect("ICEBERG");
      sync.target = parse_table_name(reader_);
    }
    sync.options.append_range(parse_options(reader_));
    return sync;
  }

  JobDefinition with_expectations(JobDefinition job) {
    job.expectations = parse_expectations(reader_);
    return job;
  }

  JobDefinition replication_job(bool sync) {
    JobDefinition job{.name = job_name(), .sync = sync, .options = parse_options(reader_)};
    reader_.expect("FROM");
    source(job);
    reader_.expect("WITH REPLICATION GROUP");
    do {
      const Location start = reader_.location();
      std::string name = one_part_name("a group name");
      if (std::ranges::contains(job.groups, name, &ReplicationGroup::name))
        refuse_at(start, "The job has two groups named {}.", name);
      job.groups.push_back({std::move(name), parse_options(reader_), start});
    } while (reader_.accept("WITH REPLICATION GROUP"));
    return job;
  }

  void source(JobDefinition& job) {
    const auto is_name = [&](size_t ahead) {
      return reader_.peek(ahead).is_name() && !reader_.peek(ahead).is("INTO") &&
             !(reader_.peek(ahead).is("WITH") && reader_.peek(ahead + 2).is("GROUP")) &&
             !reader_.peek(ahead + 1).is("=") && reader_.peek(ahead + 1).kind != Token::Kind::string;
    };
    job.source_location = reader_.location();
    if (reader_.accept("FILES")) {
      job.source_kind = "FILES";
    } else {
      if (!is_name(0)) reader_.unexpected("a source such as S3 my_connection");
      if (reader_.peek().kind == Token::Kind::word && is_name(1)) job.source_kind = to_upper(reader_.take().value);
      job.connection = connection_name();
    }
    for (Option& option : parse_options(reader_)) {
      option.in_source_clause = true;
      job.options.push_back(std::move(option));
    }
  }

  bool accept_view() { return reader_.accept("MATERIALIZED VIEW") || reader_.accept("SYNC MATERIALIZED VIEW"); }

  bool accept_replication_job() { return reader_.accept("REPLICATION JOB") || reader_.accept("SYNC REPLICATION JOB"); }

  bool accept_job() {
    if (reader_.at("REPLICATION JOB")) reader_.take();
    if (reader_.at("SYNC JOB")) reader_.take();
    return reader_.accept("JOB") || reader_.accept("METADATA SYNC");
  }

  Statement::Body alter() {
    refuse_any(kUnavailableObjects, "ALTER ");
    if (reader_.at("EVENT SINK"))
      refuse_at(reader_.location(), "To change a sink, write CREATE OR REPLACE EVENT SINK.");
    if (accept_table()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      Path name = parse_table_name(reader_);
      refuse_any(std::to_array<std::string_view>({"ALTER"}), "ALTER TABLE ... ");
      if (!reader_.at("ADD") && !reader_.at("DROP") && !reader_.at("RENAME")) {
        return AlterTable{std::move(name), if_exists, parse_changes(reader_)};
      }
      AlterColumns alter = parse_column_changes(reader_);
      alter.table = std::move(name);
      alter.if_exists = if_exists;
      return alter;
    }
    if (accept_view()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return AlterView{parse_table_name(reader_), if_exists, parse_changes(reader_)};
    }
    if (accept_job()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      std::string name = job_name();
      if (reader_.accept("ADD EXPECTATION"))
        return AlterExpectation{std::move(name), if_exists, false, reader_.accept("IF NOT EXISTS"),
                                parse_expectation(reader_)};
      if (reader_.accept("DROP EXPECTATION")) {
        return AlterExpectation{std::move(name),
                                if_exists,
                                true,
                                reader_.accept("IF EXISTS"),
                                {.name = reader_.name("the name of an expectation")}};
      }
      if (reader_.accept("SEEK")) return SeekJob{std::move(name), if_exists, seek_time()};
      if (reader_.accept("RESYNC"))
        return ResyncJob{std::move(name), if_exists, reader_.accept("TABLE") ? source_table() : ""};
      const bool paused = reader_.accept("PAUSE");
      if (paused || reader_.accept("RESUME")) return SetJobPaused{std::move(name), if_exists, paused};
      return AlterJob{std::move(name), if_exists, parse_changes(reader_)};
    }
    if (accept_cluster()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return AlterCluster{cluster_name(), if_exists, parse_changes(reader_)};
    }
    std::string kind = connection_kind(false);
    const bool if_exists = reader_.accept("IF EXISTS");
    return AlterConnection{std::move(kind), connection_name(), if_exists, parse_changes(reader_)};
  }

  std::string source_table() {
    return reader_.peek().kind == Token::Kind::string ? reader_.string("a table") : join(reader_.path("a table"), ".");
  }

  std::optional<Timestamp> seek_time() {
    if (reader_.accept("PAST GAP")) return kSeekPastGap;
    reader_.expect("TO");
    if (reader_.accept("NOW")) return std::nullopt;
    if (reader_.accept("BEGINNING")) return kSeekToBeginning;
    return parse_time(reader_);
  }

  Statement::Body drop() {
    refuse_any(kUnavailableObjects, "DROP ");
    if (accept_table()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return DropTable{parse_table_name(reader_), if_exists, parse_options(reader_)};
    }
    if (accept_view()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return DropView{parse_table_name(reader_), if_exists};
    }
    if (accept_job()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return DropJob{job_name(), if_exists};
    }
    if (reader_.accept("EVENT SINK")) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return DropEventSink{one_part_name("a sink's name"), if_exists};
    }
    if (reader_.accept("CHECK")) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return DropCheck{one_part_name("a check's name"), if_exists};
    }
    if (accept_cluster()) {
      const bool if_exists = reader_.accept("IF EXISTS");
      return DropCluster{cluster_name(), if_exists};
    }
    std::string kind = connection_kind(false);
    const bool if_exists = reader_.accept("IF EXISTS");
    return DropConnection{std::move(kind), connection_name(), if_exists};
  }

  Path scope(std::string_view what, size_t most_parts) {
    if (!reader_.accept("IN") && !reader_.accept("FROM")) return {};
    const Location start = reader_.location();
    Path name = parse_table_name(reader_);
    if (name.size() > most_parts) refuse_at(start, "Expected the name of {}.", what);
    return name;
  }

  Statement::Body show() {
    if (reader_.accept("JOBS")) return Show{Show::What::jobs};
    if (reader_.accept("TABLES")) return Show{Show::What::tables, scope("a database", 2)};
    if (reader_.accept("CONNECTIONS")) return Show{Show::What::connections};
    if (reader_.accept("CLUSTERS") || reader_.accept("COMPUTE CLUSTERS")) return Show{Show::What::clusters};
    if (reader_.accept("VIEWS") || reader_.accept("MATERIALIZED VIEWS")) return Show{Show::What::views};
    if (reader_.accept("DATABASES") || reader_.accept("SCHEMAS")) {
      return Show{Show::What::databases, scope("a catalog", 1)};
    }
    reader_.expect("CREATE");
    if (accept_table()) return ShowCreate{ShowCreate::What::table, parse_table_name(reader_)};
    if (accept_view()) return ShowCreate{ShowCreate::What::view, parse_table_name(reader_)};
    if (accept_job()) return ShowCreate{ShowCreate::What::job, {job_name()}};
    if (reader_.accept("CHECK")) return ShowCreate{ShowCreate::What::check, {one_part_name("a check's name")}};
    if (accept_cluster()) return ShowCreate{ShowCreate::What::cluster, {cluster_name()}};
    connection_kind(false);
    return ShowCreate{ShowCreate::What::connection, {connection_name()}};
  }

  TokenReader reader_;
};

}  // namespace

std::vector<Statement> parse_script(std::string_view text, std::string file, const Variables& variables) {
  return Parser(std::make_shared<Source>(text, std::move(file), variables)).script();
}

bool ends_statement(std::string_view text) {
  bool ended = false;
  for (size_t offset = 0; offset < text.size();) {
    const std::optional<Enclosure> enclosure = enclosure_at(text, offset);
    if (enclosure && !enclosure->closed) return false;
    if (enclosure ? !enclosure->is_comment() : !is_space(text[offset])) ended = text[offset] == ';';
    offset = enclosure ? enclosure->end : offset + 1;
  }
  return ended;
}

}  // namespace freshet::sql
