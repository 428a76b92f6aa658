#include "jobs/cluster/cluster_options.h"

#include <re2/re2.h>

#include "base/text.h"
#include "connectors/locations.h"
#include "jobs/home.h"
#include "sql/ignored_option.h"
#include "storage/url.h"

namespace freshet::jobs {
namespace {

using sql::OptionType;

const sql::OptionTable& spark_options() {
  static const sql::OptionTable table{
      {.name = "MASTER",
       .is_mutable = true,
       .description = "Spark's master: `spark://host:7077`, `yarn`, `k8s://https://host` or `local[4]`."},
      {.name = "SPARK_SETTINGS",
       .type = OptionType::map,
       .is_mutable = true,
       .secret_keys = {"secret", "password", "token", "key", "credential"},
       .description = "Spark's own, as in ('spark.executor.cores' = '8')."},
      {.name = "SPARK_SUBMIT",
       .is_mutable = true,
       .description = "The path of spark-submit. Else it is looked for in SPARK_HOME, and then in PATH."},
      {.name = "EXECUTOR_PROGRAM",
       .is_mutable = true,
       .description = "The path of this same `freshet` on the executors. Else Spark ships it to them."},
      {.name = "SHARED_LOCATION",
       .is_mutable = true,
       .description = "A folder for rows on their way between tasks: `s3://`, or a path that all machines share. Else "
                      "it is in the home."},
      {.name = "STORAGE_CONNECTION",
       .type = OptionType::identifier,
       .is_mutable = true,
       .description = "The S3 connection for SHARED_LOCATION. Else the AWS default chain is used."},
      {.name = "BYTES_PER_TASK",
       .type = OptionType::integer,
       .minimum = 1,
       .default_value = "536870912",
       .is_mutable = true,
       .description = "About the most stored bytes that one task reads. A file is never divided."},
      {.name = "ROWS_PER_TASK",
       .type = OptionType::integer,
       .minimum = 1,
       .maximum = 1'000'000'000,
       .default_value = "4000000",
       .is_mutable = true,
       .description = "About the most rows that one task transforms, matches by key or verifies."},
      {.name = "EXECUTOR_TIMEOUT",
       .type = OptionType::duration,
       .minimum = 1,
       .maximum = 86'400,
       .default_value = "5 MINUTES",
       .is_mutable = true,
       .description = "How long to wait while Spark has no executor, before the run fails."},
  };
  return table;
}

// Null if the option is absent, or a reference.
std::string* written_text(sql::OptionList& options, std::string_view name) {
  const auto option = std::ranges::find(options, name, &sql::Option::name);
  return option == options.end() ? nullptr : std::get_if<std::string>(&option->value.data);
}

void check_spark_settings(const sql::Options& options) {
  const auto option = std::ranges::find(options.list(), "SPARK_SETTINGS", &sql::Option::name);
  const auto* entries = option == options.list().end() ? nullptr : std::get_if<sql::Map>(&option->value.data);
  if (!entries) return;
  const sql::OptionList shown = options.table().redact({*option});
  for (const auto& [entry, redacted] : std::views::zip(*entries, std::get<sql::Map>(shown[0].value.data))) {
    const std::string& key = entry.key;
    if (!key.starts_with("spark."))
      sql::refuse_at(option->location, "{} is not a setting of Spark's, which all start with `spark.`.", key);
    if (key == "spark.master") sql::refuse_at(option->location, "Write MASTER in place of spark.master.");
    if (key == "spark.submit.deployMode")
      sql::refuse_at(option->location, "The driver always runs beside Freshet. Leave {} out.", key);
    static const RE2 secret_property(R"((?i)-D\S*(secret|password|token|credential)\S*=)");
    const auto* text = std::get_if<std::string>(&entry.value.data);
    const bool is_secret = entry != redacted || std::holds_alternative<sql::Reference>(entry.value.data) ||
                           (text && RE2::PartialMatch(*text, secret_property));
    if (is_secret && (is_launch_setting(key) || key.ends_with("JavaOptions")) && !key.ends_with("keytab"))
      sql::refuse_at(option->location, "{} goes on a command line, so it cannot hold a secret.", key);
  }
}

void check_spark(const sql::Options& options) {
  static const RE2 masters(R"(local(\[[\d*]+(, *\d+)?\])?|local-cluster\[.*\]|yarn|(spark|k8s)://[^\s@]+)");
  sql::OptionList list = options.list();
  const std::string* master = written_text(list, "MASTER");
  if (!options.has("MASTER") || (master && !RE2::FullMatch(*master, masters))) {
    sql::refuse_at(
        options.location("MASTER"),
        "TYPE = SPARK needs a MASTER such as 'spark://host:7077', 'yarn', 'k8s://https://host' or 'local[4]'.");
  }
  if (options.has("THREADS"))
    sql::refuse_at(options.location("THREADS"), "THREADS is for TYPE = LOCAL. Set spark.cores.max or spark.task.cpus.");
  const std::string* shared = written_text(list, "SHARED_LOCATION");
  if (options.has("STORAGE_CONNECTION") &&
      (!options.has("SHARED_LOCATION") || (shared && !storage::is_s3_url(*shared)))) {
    sql::refuse_at(options.location("STORAGE_CONNECTION"),
                   "STORAGE_CONNECTION needs a SHARED_LOCATION that starts with s3://.");
  }
  check_spark_settings(options);
}

}  // namespace

const sql::OptionTable& cluster_options() {
  static const sql::OptionTable table = [] {
    const auto sizing = [](std::string name, OptionType type) {
      return sql::ignored_option(std::move(name), type, "Sizes a cluster of Upsolver's.",
                                 "It sizes Upsolver's machines. To scale out, write TYPE = SPARK and a MASTER.");
    };
    return sql::OptionTable{
               {.name = "TYPE",
                .type = OptionType::keyword,
                .keywords = {"LOCAL", "SPARK"},
                .default_value = "LOCAL",
                .description = "A share of this process, or an application on Spark."},
               {.name = "THREADS",
                .type = OptionType::integer,
                .minimum = 1,
                .maximum = 4096,
                .is_mutable = true,
                .description = "For LOCAL: the most of --threads that its jobs use together. Else all."},
               {.name = "MEMORY_LIMIT",
                .is_mutable = true,
                .description =
                    "As --memory-limit: for the jobs of a LOCAL cluster together, or for each task on Spark."},
               {.name = "COMMENT", .is_mutable = true, .description = "Free text."}} +
           spark_options() +
           sql::OptionTable{
               sizing("MIN_INSTANCES", OptionType::integer),        sizing("MAX_INSTANCES", OptionType::integer),
               sizing("MAX_REPLAY_INSTANCES", OptionType::integer), sizing("INSTANCE_FAMILY", OptionType::identifier),
               sizing("INSTANCE_SIZE", OptionType::identifier),     sizing("SCALING_STRATEGY", OptionType::identifier)};
  }();
  return table;
}

sql::Options check_options(const sql::ClusterDefinition& cluster, const sql::Location& location) {
  if (equals_ignoring_case(cluster.name, kDefaultCluster))
    sql::refuse_at(location, "\"{}\" is this process, and is sized by --threads and --memory-limit.", kDefaultCluster);
  sql::Options options = cluster_options().check(cluster.options, "a compute cluster", location);
  if (sql::OptionList list = options.list(); written_text(list, "MEMORY_LIMIT")) memory_limit_of(options);
  if (options.keyword("TYPE") == "SPARK") {
    check_spark(options);
    return options;
  }
  for (const sql::OptionSpec& spec : spark_options().specs()) {
    if (options.is_written(spec.name)) sql::refuse_at(options.location(spec.name), "{} needs TYPE = SPARK.", spec.name);
  }
  return options;
}

sql::ClusterDefinition resolve(sql::ClusterDefinition cluster, const std::filesystem::path& folder,
                               const sql::Location& location) {
  cluster.options = check_options(cluster, location).list();
  if (std::string* shared = written_text(cluster.options, "SHARED_LOCATION"); shared && !storage::is_s3_url(*shared))
    *shared = connectors::absolute_location(*shared, folder);
  if (std::string* submit = written_text(cluster.options, "SPARK_SUBMIT"); submit && submit->contains('/'))
    *submit = connectors::absolute_location(*submit, folder);
  return cluster;
}

int64_t memory_limit_of(const sql::Options& cluster) {
  if (!cluster.has("MEMORY_LIMIT")) return 0;
  const std::optional<int64_t> bytes = parse_memory_limit(cluster.string("MEMORY_LIMIT"));
  if (!bytes)
    sql::refuse_at(cluster.location("MEMORY_LIMIT"), "MEMORY_LIMIT takes a size of 16MB or more, such as '1.5GiB'.");
  return *bytes;
}

bool is_launch_setting(std::string_view key) {
  static const RE2 keys(R"(spark\.(driver\.(memory|(extra|default)\w+)|jars(\..*)?|pyspark\..*|kerberos\..*))");
  return RE2::FullMatch(key, keys);
}

sql::OptionSpec compute_cluster_option() {
  return {.name = "COMPUTE_CLUSTER",
          .type = OptionType::identifier,
          .is_mutable = true,
          .description = "The cluster that executes its runs. Else this process does."};
}

std::string cluster_named_in(const sql::OptionList& options) {
  static const sql::OptionTable table{compute_cluster_option()};
  const auto option = std::ranges::find(options, "COMPUTE_CLUSTER", &sql::Option::name);
  return option == options.end() ? "" : table.check({*option}, "a job").identifier("COMPUTE_CLUSTER");
}

}  // namespace freshet::jobs
