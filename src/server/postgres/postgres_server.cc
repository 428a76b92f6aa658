#include "server/postgres/postgres_server.h"

#include "base/log.h"
#include "base/text.h"
#include "server/digests.h"
#include "server/listener.h"
#include "server/postgres/conversation.h"
#include "server/postgres/sign_in.h"

namespace freshet::server {
namespace {

constexpr size_t kMostSessions = 100;
// With those that are signing in, or only cancel.
constexpr size_t kMostConnections = 300;
constexpr std::chrono::seconds kSignInPatience{10};
constexpr size_t kCancelKeyBytes = 8;

// In place of the protocol's version.
constexpr uint32_t kCancelRequest = 80'877'102;
constexpr uint32_t kTlsRequest = 80'877'103;
constexpr uint32_t kGssRequest = 80'877'104;
constexpr uint32_t kVersion = 3 << 16;

}  // namespace

class PostgresServer::State {
 public:
  State(Backend& backend, const Address& address, const Security& security)
      : shared_{backend, postgres::Catalog(backend.home)},
        tls_(load_tls(security)),
        allows_plain_text_(security.allows_plain_text),
        listener_(address, security, kMostConnections,
                  [this](int socket, const std::stop_token& stop) { serve(socket, stop); }) {
    log_info(std::format("SQL clients can connect at {}.", listener_.address().text()));
  }

 private:
  // While it lasts, the session counts and can be cancelled.
  class Seat {
   public:
    Seat(State& server, postgres::Canceller& canceller) : server_(server) {
      const std::scoped_lock lock(server.mutex_);
      if (server.sessions_.size() >= kMostSessions)
        postgres::refuse_as(postgres::kTooManyConnections, "The server has {} sessions already.", kMostSessions);
      server.sessions_[key] = &canceller;
    }
    Seat(const Seat&) = delete;
    ~Seat() {
      const std::scoped_lock lock(server_.mutex_);
      server_.sessions_.erase(key);
    }

    const std::string key = secret_bytes(kCancelKeyBytes);

   private:
    State& server_;
  };

  void serve(int socket, const std::stop_token& stop) {
    postgres::Messenger client(socket);
    try {
      try {
        attend(client, stop);
      } catch (const postgres::Refusal& refusal) {
        client.report("FATAL", refusal);
        client.flush();
      }
    } catch (const Hangup&) {
      return;
    } catch (const std::exception& error) {
      log_warning(std::format("A SQL client's connection has failed. {}", error.what()));
    }
  }

  // The first message that asks for no encryption.
  std::string negotiate(postgres::Messenger& client, Link::Deadline deadline) const {
    while (true) {
      std::string message = client.receive_untyped(postgres::kMostStrangerBytes, deadline);
      const auto code = postgres::FieldReader(message).number<uint32_t>();
      if (code != kTlsRequest && code != kGssRequest) return message;
      const bool agrees = code == kTlsRequest && tls_ && !client.link.has_tls();
      client.link.write(agrees ? "S" : "N");
      if (agrees) client.link.start_tls(*tls_, deadline);
      if (std::chrono::steady_clock::now() > deadline) throw Hangup();
    }
  }

  void cancel(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    if (const auto session = sessions_.find(key); session != sessions_.end()) session->second->cancel();
  }

  // Tells a client that asks for more what it gets.
  static std::map<std::string, std::string> read_startup(postgres::Messenger& client, uint32_t version,
                                                         postgres::FieldReader& fields) {
    if (version >> 16 != kVersion >> 16) postgres::refuse_as(postgres::kNotSupported, "Freshet speaks protocol 3.0.");
    std::map<std::string, std::string> wishes;
    std::vector<std::string> extensions;
    for (std::string name; !(name = fields.text()).empty();) {
      wishes[to_lower(name)] = fields.text();
      if (name.starts_with("_pq_.")) extensions.push_back(postgres::terminated(name));
    }
    if (version != kVersion || !extensions.empty()) {
      client.send('v', big_endian_bytes(kVersion) + big_endian_bytes(static_cast<int32_t>(extensions.size())) +
                           join(extensions, ""));
    }
    return wishes;
  }

  void attend(postgres::Messenger& client, const std::stop_token& stop) {
    const Link::Deadline deadline = std::chrono::steady_clock::now() + kSignInPatience;
    const std::string startup = negotiate(client, deadline);
    postgres::FieldReader fields(startup);
    const auto version = fields.number<uint32_t>();
    if (version == kCancelRequest) return cancel(std::string(fields.rest()));
    std::map<std::string, std::string> wishes = read_startup(client, version, fields);
    if (!client.link.has_tls() && !listener_.is_on_loopback() && !allows_plain_text_)
      postgres::refuse_as(postgres::kNotAuthorized, "This server needs TLS. Connect with sslmode=verify-full.");

    postgres::Canceller canceller;
    const std::stop_callback on_hangup(stop, [&] { canceller.close(); });
    const Credential credential = postgres::sign_in(client, shared_.backend.tokens, wishes["user"], deadline);
    const std::stop_callback on_revocation(shared_.backend.revocations.of(credential), [&] { canceller.close(); });
    postgres::Workbench workbench(shared_, client, canceller, credential);
    const Seat seat(*this, canceller);
    // JDBC wishes for its own time zone, and does as well with the one that is announced.
    for (const char* name : {"application_name", "client_encoding"}) {
      if (wishes.contains(name)) workbench.settings().set(name, wishes[name]);
    }
    workbench.settings().announce(client);
    client.send('K', seat.key);
    postgres::converse(client, workbench);
  }

  postgres::Shared shared_;
  std::shared_ptr<SSL_CTX> tls_;
  bool allows_plain_text_;
  std::mutex mutex_;
  std::map<std::string, postgres::Canceller*> sessions_;  // By key.
  Listener listener_;                                     // Last, so that its threads end first.
};

PostgresServer::PostgresServer(Backend& backend, const Address& address, const Security& security)
    : state_(std::make_unique<State>(backend, address, security)) {}

PostgresServer::~PostgresServer() = default;

}  // namespace freshet::server
