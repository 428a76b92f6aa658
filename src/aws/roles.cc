#include "aws/roles.h"

#include "aws/credentials.h"

namespace freshet::aws {

void try_role(const Settings& settings) {
  if (!settings.role_arn.empty()) Credentials(settings).refresh();
}

}  // namespace freshet::aws
