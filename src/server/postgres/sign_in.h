// SCRAM-SHA-256, in which the user is a token's name and the password is the token.
#pragma once

#include "server/postgres/messages.h"
#include "server/tokens.h"

namespace freshet::server::postgres {

// For any message of a client that has not signed in.
constexpr size_t kMostStrangerBytes = 10'000;

// An unknown user is refused just as a wrong password is.
Credential sign_in(Messenger& client, const Tokens& tokens, const std::string& user, Link::Deadline deadline);

}  // namespace freshet::server::postgres
