// Answers the messages of a client that has signed in, by the simple and the extended protocol.
#pragma once

#include "server/postgres/workbench.h"

namespace freshet::server::postgres {

// Returns when the client says goodbye. Throws a Hangup, or a Refusal that is to end the connection.
void converse(Messenger& client, Workbench& workbench);

}  // namespace freshet::server::postgres
