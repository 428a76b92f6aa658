#include "session/restriction.h"

#include "base/text.h"
#include "jobs/archive/archive_table.h"
#include "session/session.h"
#include "session/tables.h"

namespace freshet::session {
namespace {

class WithoutColumn final : public engine::Table {
 public:
  WithoutColumn(std::shared_ptr<const engine::Table> table, std::string_view column)
      : table_(std::move(table)), fields_(table_->fields()) {
    if (std::erase_if(fields_, [&](const Field& field) { return field.name == column; }) == 0)
      fail(ErrorKind::internal, "There is no column {} to withhold.", column);
  }

  const Fields& fields() const override { return fields_; }
  std::vector<engine::Split> scan(const Fields& projection,
                                  std::span<const engine::Predicate> predicates) const override {
    return table_->scan(projection, predicates);
  }

 private:
  std::shared_ptr<const engine::Table> table_;
  Fields fields_;
};

bool is_audit_archive(jobs::Home& home, const sql::Path& name) {
  const auto table = home.lake.find(connectors::lake_table_name(home.lake.bind(name)));
  return table && jobs::is_archive(*table);
}

}  // namespace

void require_unrestricted_statement(const sql::Statement& statement) {
  if (!only_reads(statement) || std::holds_alternative<sql::ExplainJob>(statement.body))
    refuse("{} carry out this statement. It takes queries, SHOW and DESCRIBE.", kNeedsAdministrator);
}

std::shared_ptr<const engine::Table> restricted(jobs::Home& home, const sql::Path& name,
                                                std::shared_ptr<const engine::Table> table) {
  const std::string text = join(name, ".");
  if (text == "system.audit.rejects") return std::make_shared<WithoutColumn>(std::move(table), "raw");
  if (text == "system.audit.bad_events" || (!is_system_name(name) && is_audit_archive(home, name)))
    refuse("{} read {}, which may hold rejected records.", kNeedsAdministrator, text);
  return table;
}

}  // namespace freshet::session
