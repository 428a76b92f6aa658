// The commands. Each may throw, which means the status `failure`.
#pragma once

#include "cli/arguments.h"

namespace freshet::cli {

Exit run_command(const Arguments& arguments);
Exit serve_command(const Arguments& arguments);
Exit audit_command(const Arguments& arguments);
Exit sql_command(const Arguments& arguments);
Exit check_command(const Arguments& arguments);
Exit status_command(const Arguments& arguments);
Exit token_command(const Arguments& arguments);
Exit backup_command(const Arguments& arguments);
Exit restore_command(const Arguments& arguments);

// What `sql` does at a terminal when it is given no text.
Exit run_shell(const Arguments& arguments);

}  // namespace freshet::cli
