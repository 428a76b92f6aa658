#include "cli/arguments.h"

#include <re2/re2.h>

#include <CLI/CLI.hpp>

#include "base/environment.h"
#include "base/http.h"
#include "base/text.h"
#include "cli/console.h"
#include "cli/flag_values.h"

namespace freshet::cli {
namespace {

constexpr const char* kOverview = R"(Examples:
  freshet run orders.sql
  freshet sql "SELECT count(*) FROM shop.orders"
  freshet status

`freshet COMMAND --help` describes one command.
Exit status: 0 success, 1 a statement or job failed, 2 wrong usage.)";

constexpr const char* kRunExamples = R"(Examples:
  freshet run orders.sql
  freshet run pipeline.sql --var bucket=events-dev
  freshet run --job load_orders --fail-on-rejects --summary last-run.json)";

constexpr const char* kServeExamples = R"(Examples:
  freshet sql < pipeline.sql && freshet serve
  freshet serve --home /srv/freshet --memory-limit 2GB --log-format json
  freshet serve --http 0.0.0.0:8443 --tls-cert cert.pem --tls-key key.pem)";

constexpr const char* kTokenExamples = R"(Examples:
  freshet token create dashboard
  freshet token create deploy --admin
  freshet token list
  freshet token revoke dashboard)";

constexpr const char* kAuditExamples = R"(Examples:
  freshet audit --home auditor --sqs pipeline-events
  freshet audit --kafka runs --connection my_kafka --silence 5m --silence 'airflow/*=2d'
  freshet audit --sqs pipeline-events --once)";
constexpr const char* kSqlExamples = R"(Examples:
  freshet sql
  freshet sql "ALTER JOB load_orders PAUSE"
  freshet sql --format csv "SELECT * FROM system.audit.rejects" > rejects.csv)";

constexpr const char* kCheckExamples = R"(Examples:
  freshet check orders.sql
  freshet check --syntax-only pipelines/*.sql)";

constexpr const char* kStatusExamples = R"(Examples:
  freshet status
  freshet status --home production --format json
  FRESHET_TOKEN=... freshet status --server https://freshet.example.com:8740)";

constexpr const char* kBackupExamples = R"(Examples:
  freshet --home /var/lib/freshet backup /backups/freshet-monday
  freshet --home /var/lib/freshet restore /backups/freshet-monday)";

bool is_script_name(const std::string& text) { return text.ends_with(".sql") && std::ranges::none_of(text, is_space); }

bool is_private_way(const std::string& url) {
  static const RE2 form(R"(https://.*|http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?)");
  return RE2::FullMatch(http::origin_of(url), form);
}

class Parser {
 public:
  Parser() {
    app_.get_formatter()->enable_footer_formatting(false);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.get_formatter()->long_option_alignment_ratio(0.2F);
    app_.footer(kOverview)->require_subcommand(0, 1)->allow_extras();
    app_.set_version_flag("--version", "freshet " FRESHET_VERSION, "Print the version and exit");
    add_home(app_);
    if (const std::string home = environment_text("FRESHET_HOME"); !home.empty()) arguments_.home.folder = home;

    CLI::App& run =
        add_command(Command::run, "run", "Carry out scripts, and run jobs until they catch up", kRunExamples);
    add_files(run, "Scripts, or - for standard input. With none, jobs only catch up");
    add_format(run);
    add_script_options(run);
    add_value(run, "--job", "NAME", arguments_.job, read_name, "a job's name")
        ->description("Run this job and those it depends on");
    run.add_flag("--fail-on-rejects", arguments_.fail_on_rejects, "Exit with 1 if any record is rejected");
    add_value(run, "--summary", "FILE", arguments_.summary_file, read_summary_file,
              "the name of a file to write, not of a script")
        ->description("Write the outcome as JSON, also on failure");
    run.add_flag("--flush", arguments_.flush, "Close open windows now");

    CLI::App& serve = add_command(Command::serve, "serve", "Run jobs and upkeep continuously", kServeExamples);
    add_resources(serve);
    add_value(serve, "--log-format", "FORMAT", arguments_.log_format, read_log_format, "text or json")
        ->description("Log to standard error as text (default) or json");
    add_listeners(serve);

    CLI::App& sql = add_command(Command::sql, "sql", "Carry out statements or open a shell; run no jobs", kSqlExamples);
    sql.add_option_function<std::string>(
           "TEXT", [this](const std::string& text) { arguments_.text = text; },
           "Statements, or - for standard input. With none, a shell")
        ->type_name("");
    add_format(sql);
    add_server(sql);
    add_script_options(sql);

    CLI::App& check = add_command(Command::check, "check", "Show what scripts would do; write nothing", kCheckExamples);
    add_files(check, "Scripts, or - for standard input")->required();
    add_script_options(check);
    check.add_flag("--syntax-only", arguments_.syntax_only, "Check syntax and options alone, without the home");

    CLI::App& status = add_command(Command::status, "status", "Show how each job is doing", kStatusExamples);
    add_format(status);
    add_server(status);
    add_folder(add_command(Command::backup, "backup", "Copy the home, also while it is served", kBackupExamples),
               "A new folder");
    add_folder(add_command(Command::restore, "restore", "Make an empty home from a backup", kBackupExamples),
               "The backup");
    add_audit();
    add_token();
    add_command(Command::option_reference, "option-reference", "Print docs/options.md", "").group("");
    add_resources(add_command(Command::executor, "executor", "Execute tasks for Spark", ""));
    app_.get_subcommand("executor")->group("");
  }

  std::expected<Arguments, Exit> parse(int argc, const char* const* argv) {
    try {
      std::vector<const char*> words(argv, argv + argc);
      if (argc > 1 && std::string_view(words[1]) == "help") words[1] = argc > 2 ? std::exchange(words[2], "-h") : "-h";
      app_.parse(argc, words.data());
      refuse_extras();
      if (arguments_.text && is_script_name(*arguments_.text)) {
        refuse("`sql` takes statements. For a script write `freshet run {0}`, or `freshet sql < {0}` to run no jobs.",
               *arguments_.text);
      }
      if (arguments_.command == Command::audit) check_bus();
      if (arguments_.token.action != TokenRequest::Action::list && arguments_.token.name.empty())
        refuse("Name the token.");
      read_state_variable();
      choose_server();
      if (arguments_.command == Command::restore && !arguments_.home.state_url.empty())
        refuse("`restore` takes no --state or FRESHET_STATE: an empty home restores itself from that.");
      arguments_.home.only_reads = arguments_.command == Command::status;
      if (!app_.get_subcommands().empty()) return arguments_;
      print_message(app_.help());
    } catch (const CLI::Success& request) {
      std::ostringstream text;
      app_.exit(request, text, text);
      print_output(text.str());
      return std::unexpected(Exit::success);
    } catch (const CLI::ParseError& error) {
      print_usage_error(std::format("{}.", error.what()));
    } catch (const Error& error) {
      print_usage_error(error.what());
    }
    return std::unexpected(Exit::usage);
  }

 private:
  // `accepted` completes "--name takes ...".
  template <class Target, class Read>
  static CLI::Option* add_value(CLI::App& app, const char* name, const char* type, Target& target, Read read,
                                const char* accepted) {
    const auto store = [=, &target](const std::string& text) {
      const auto value = read(text);
      if (!value) refuse("{} takes {}.", name, accepted);
      target = *value;
    };
    return app.add_option_function<std::string>(name, store)->type_name(type)->take_last();
  }

  CLI::App& add_command(Command command, const char* name, const char* description, const char* examples) {
    CLI::App* app = app_.add_subcommand(name, description)->footer(examples)->group("COMMANDS");
    app->callback([this, command] { arguments_.command = command; });
    add_home(*app);
    return *app;
  }

  void add_audit() {
    CLI::App& app =
        add_command(Command::audit, "audit", "Take in the events of pipelines, and raise alerts", kAuditExamples);
    jobs::AuditSettings& audit = arguments_.audit;
    add_value(app, "--sqs", "QUEUE", audit.queue, read_name, "a queue's name or URL")
        ->description("Read this SQS queue");
    add_value(app, "--kafka", "TOPIC", audit.topic, read_name, "a topic's name")->description("Read this Kafka topic");
    add_value(app, "--connection", "NAME", audit.connection, read_name, "a connection's name")
        ->description("A connection of this home; optional for SQS");
    add_value(app, "--group", "NAME", audit.group, read_name, "a group's name")
        ->description("Kafka's consumer group (default: freshet-audit)");
    const auto add_rules = [&audit](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) audit.silence_rules.push_back(read_silence_rule(text));
    };
    app.add_option_function<std::vector<std::string>>("--silence", add_rules,
                                                      "Alert after this long without an event: 90s, 10m, 25h, never")
        ->option_text("[JOBS=]TIME")
        ->allow_extra_args(false);
    app.add_flag("--once", audit.stops_when_drained, "Stop when caught up; exit with 1 on a new alert");
    add_value(app, "--log-format", "FORMAT", arguments_.log_format, read_log_format, "text or json")
        ->description("Print alerts and the log as text (default) or json");
  }

  void add_listeners(CLI::App& serve) {
    server::Security& security = arguments_.security;
    add_value(serve, "--http", "HOST:PORT", arguments_.http, read_listening,
              "an address such as 127.0.0.1:8080, or off")
        ->description("Console, API and metrics (default: 127.0.0.1:8740), or off");
    add_value(serve, "--postgres", "HOST:PORT", arguments_.postgres, read_listening,
              "an address such as 127.0.0.1:5432, or off")
        ->description("PostgreSQL's clients (default: 127.0.0.1:5740), or off");
    CLI::Option* certificate = add_value(serve, "--tls-cert", "FILE", security.certificate, read_name, "a file")
                                   ->description("The server's certificate and its chain, in PEM");
    CLI::Option* key = add_value(serve, "--tls-key", "FILE", security.key, read_name, "a file")
                           ->description("The certificate's private key, in PEM");
    certificate->needs(key);
    key->needs(certificate);
    serve.add_flag("--insecure", security.allows_plain_text, "Allow clients without TLS beyond loopback");
  }

  void add_server(CLI::App& app) {
    add_value(app, "--server", "URL", arguments_.server_url, read_server_url, kServerUrls)
        ->description("Use this server, with $FRESHET_TOKEN (default: $FRESHET_SERVER)");
    app.add_flag("--insecure", arguments_.security.allows_plain_text, "Allow http:// beyond loopback");
  }

  // The user would take ./.freshet for the server.
  void refuse_unnamed_home() const {
    using enum Command;
    const bool uses_home = std::ranges::contains(std::array{run, check, token, backup, restore}, arguments_.command);
    if (uses_home && !app_.get_subcommands().empty() && !arguments_.syntax_only &&
        environment_text("FRESHET_HOME").empty())
      refuse("FRESHET_SERVER is set, but `{}` works on a home and not on a server. Name one with --home.",
             chosen().get_name());
  }

  // Flags win over the environment.
  void choose_server() {
    const auto is_given = [&](const char* flag) { return app_.count(flag) + chosen().count(flag) > 0; };
    std::string& url = arguments_.server_url;
    const bool is_home_given = is_given("--home") || is_given("--state");
    if (is_home_given && !url.empty()) refuse("--server stands in place of --home and --state.");
    const std::string text = environment_text("FRESHET_SERVER");
    if (!is_home_given && url.empty() && !text.empty()) {
      if (!chosen().get_option_no_throw("--server")) return refuse_unnamed_home();
      url = read_server_url(text).value_or("");
      if (url.empty()) refuse("FRESHET_SERVER takes {}.", kServerUrls);
    }
    if (!url.empty() && !is_private_way(url) && !arguments_.security.allows_plain_text)
      refuse("The token would travel to {} in the clear. Use https://, or add --insecure.", url);
  }

  void add_folder(CLI::App& app, const char* description) {
    add_value(app, "DIR", "", arguments_.backup_folder, read_name, "a folder")->description(description)->required();
  }

  void add_token() {
    using Action = TokenRequest::Action;
    CLI::App& app = add_command(Command::token, "token", "Create, list or revoke a server's tokens", kTokenExamples);
    const auto read_action = [](const std::string& text) -> std::optional<Action> {
      for (const auto& [name, action] :
           {std::pair("create", Action::create), {"list", Action::list}, {"revoke", Action::revoke}}) {
        if (text == name) return action;
      }
      return std::nullopt;
    };
    add_value(app, "ACTION", "", arguments_.token.action, read_action, "create, list or revoke")
        ->description("create, list or revoke")
        ->required();
    app.add_option("NAME", arguments_.token.name, "The token's name, which is its user")->type_name("");
    app.add_flag("--admin", arguments_.token.is_administrator, "Let it do everything; else it is read-only");
    add_format(app);
  }

  void check_bus() const {
    const jobs::AuditSettings& audit = arguments_.audit;
    if (audit.queue.empty() == audit.topic.empty()) refuse("Name one bus: --sqs QUEUE or --kafka TOPIC.");
    if (!audit.topic.empty() && audit.connection.empty())
      refuse("--kafka needs --connection, which names a KAFKA connection of this home.");
  }

  void add_home(CLI::App& app) {
    add_value(app, "--home", "DIR", arguments_.home.folder, read_name, "a folder")
        ->description("Holds state and tables (default: $FRESHET_HOME, else ./.freshet)");
    add_value(app, "--state", "URL", arguments_.home.state_url, read_state_url, kStateUrls)
        ->description("Keep the ledger in S3 (default: $FRESHET_STATE)");
  }

  void read_state_variable() {
    const std::string text = environment_text("FRESHET_STATE");
    if (!arguments_.home.state_url.empty() || text.empty()) return;
    const std::optional<std::string> url = read_state_url(text);
    if (!url) refuse("FRESHET_STATE takes {}.", kStateUrls);
    arguments_.home.state_url = *url;
  }

  CLI::Option* add_files(CLI::App& app, const char* description) {
    return app.add_option("FILE", arguments_.files, description)->type_name("");
  }

  void add_format(CLI::App& app) {
    add_value(app, "--format", "FORMAT", arguments_.format, read_format, "table, csv or json")
        ->description("Print rows as table (default), csv or json");
  }

  void add_script_options(CLI::App& app) {
    app.add_option_function<std::vector<std::string>>(
           "--var", [this](const std::vector<std::string>& texts) { set_variables(texts); },
           "Fill ${NAME} in the statements")
        ->option_text("NAME=VALUE")
        ->allow_extra_args(false);
    add_resources(app);
  }

  void add_resources(CLI::App& app) {
    add_value(app, "--threads", "N", arguments_.home.threads, read_threads, "a number from 1 to 1024")
        ->description("Threads to use (default: one per core)");
    add_value(app, "--memory-limit", "SIZE", arguments_.home.memory_limit, parse_memory_limit,
              "a size of 16MB or more, such as 512MB or 1.5GiB")
        ->description("Memory for buffers and queries: 512MB, 2GiB");
  }

  void set_variables(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.find('=');
      if (equals == 0 || equals == std::string::npos) refuse("--var takes NAME=VALUE.");
      arguments_.variables[text.substr(0, equals)] = text.substr(equals + 1);
    }
  }

  const CLI::App& chosen() const { return app_.get_subcommands().empty() ? app_ : *app_.get_subcommands()[0]; }

  // No value is repeated, since it may be a secret.
  void refuse_extras() const {
    std::vector<std::string> extras = app_.remaining(/*recurse=*/true);
    std::erase(extras, "--");
    if (extras.empty()) return;
    const std::string word = extras[0].substr(0, extras[0].find('='));
    std::vector<std::string> names;
    for (const CLI::Option* option : chosen().get_options()) names.push_back(option->get_name());
    if (std::ranges::contains(names, word)) refuse("Write {} after the command.", word);
    if (word.starts_with('-')) refuse("There is no option {}.{}", word, did_you_mean(word, names));
    if (&chosen() == &app_) {
      if (is_script_name(word)) refuse("A command comes first, as in `freshet run {}`.", word);
      names = {"run", "serve", "sql", "check", "status", "audit", "token", "backup", "restore"};
      refuse("There is no command {}.{}", word, did_you_mean(word, names));
    }
    refuse("There are too many arguments.{}", arguments_.text ? " Put the statements in one pair of quotes." : "");
  }

  void print_usage_error(std::string_view message) const {
    print_error(
        std::format("{} See `freshet {}--help`.", message, &chosen() == &app_ ? "" : chosen().get_name() + " "));
  }

  CLI::App app_{"Freshet runs data pipelines that are declared in SQL, and loads each record exactly once.", "freshet"};
  Arguments arguments_;
};

}  // namespace

std::string missing_home_message(const Arguments& arguments) {
  if (!arguments.home.state_url.empty()) {
    return std::format("The home is empty, so there are only the jobs of {}, if any.", arguments.home.state_url);
  }
  return std::format("There is no home at {}, so there are no tables or jobs. To use another, add --home.",
                     std::filesystem::absolute(arguments.home.folder).lexically_normal().string());
}

std::expected<Arguments, Exit> parse_arguments(int argc, const char* const* argv) { return Parser().parse(argc, argv); }

}  // namespace freshet::cli
