#include "cli/commands.h"
#include "cli/console.h"
#include "cli/row_printer.h"
#include "server/tokens.h"
#include "session/listing.h"

namespace freshet::cli {

Exit token_command(const Arguments& arguments) {
  const server::Tokens tokens(arguments.home.folder);
  const auto& [action, name, is_administrator] = arguments.token;
  if (action == TokenRequest::Action::create) {
    print_output(tokens.create(name, !is_administrator) + "\n");
    print_message(std::format("Created the {} token {}. It is shown only now.",
                              is_administrator ? "administrator's" : "read-only", name));
  } else if (action == TokenRequest::Action::revoke) {
    tokens.revoke(name);
    print_message(std::format("Revoked the token {}.", name));
  } else {
    session::Listing listing{{"name"}, {"role"}, {"created_at", Type::timestamp}};
    for (const server::Credential& token : tokens.list())
      listing.add({token.name, token.is_read_only ? "read-only" : "admin", token.created_at});
    print_rows(*std::move(listing).to_result(), arguments.format);
  }
  return Exit::success;
}

}  // namespace freshet::cli
