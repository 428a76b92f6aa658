// A MySQL server with a collation for each way to tell a character's length.
#include <mariadb/mysql.h>

#include <array>

#include "connectors/mysql/client.h"
#include "peers.h"

unsigned long mysql_net_read_packet(MYSQL* session) {
  auto& events = freshet::fuzz::binlog_events;
  static std::vector<unsigned char> packet;
  if (events.empty()) return packet_error;
  // Of the exact size, so that reading past it shows.
  packet = std::vector<unsigned char>(1 + events.front().size());
  std::ranges::copy(events.front(), packet.begin() + 1);
  events.pop_front();
  session->net.read_pos = packet.data();
  return packet.size();
}

namespace freshet::connectors::mysql {

Client::Client(const Settings& /*settings*/, unsigned /*patience_seconds*/)
    : session_(new MYSQL(), [](MYSQL* session) { delete session; }) {
  static st_mariadb_methods methods{
      .db_command = [](MYSQL*, enum_server_command, const char*, size_t, my_bool, void*) { return 0; }};
  session_->methods = &methods;
}

std::vector<Row> Client::run(const std::string& sql) {
  constexpr std::array kCharsets = {"utf8mb4", "latin1", "gbk",   "sjis",    "ujis",
                                    "gb18030", "ucs2",   "utf16", "utf16le", "utf32"};
  if (!sql.contains("COLLATIONS")) return {{"é"}};
  const std::string name = kCharsets[sql.back() - '0'];
  return {{name, name == "latin1" ? "1" : "4"}};
}

void Client::raise() const { refuse("The stream has ended."); }

Client& KeptClient::get() { return client_ ? *client_ : client_.emplace(settings_); }

std::string quoted_name(std::string_view name) { return std::string(name); }
std::string bytes_literal(std::string_view /*bytes*/) { return ""; }

}  // namespace freshet::connectors::mysql
