// What the other end of each connection says. The files of this folder are linked in place of the code that would
// reach it, so that no target opens a socket.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>

namespace freshet::fuzz {

// With their headers and checksums. MySQL ends the stream after the last.
inline std::deque<std::string> binlog_events;

struct RegistryReplies {
  std::string_view to_id;
  std::string_view to_subject;
};
inline RegistryReplies registry_replies;

struct SqlClient {
  // Whenever the server waits, the next is shown all that it has sent, and gives bytes for it. Then the client leaves.
  std::deque<std::function<std::string(std::string_view received)>> steps;
  std::string unread;
  std::string received;
};
inline SqlClient sql_client;
// Has the server serve that client to the end.
inline std::function<void()> accept_sql_client;

}  // namespace freshet::fuzz
