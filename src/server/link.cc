#include "server/link.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"

namespace freshet::server {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes kWritePatience{1};
// Memory is taken as bytes come, and not as they are announced.
constexpr size_t kMostBytesAtOnce = 1 << 20;

}  // namespace

std::shared_ptr<SSL_CTX> load_tls(const Security& security) {
  if (security.certificate.empty()) return nullptr;
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), security.certificate.c_str()) != 1)
    refuse("Cannot read a certificate in PEM from {}.", security.certificate.string());
  if (SSL_CTX_use_PrivateKey_file(context.get(), security.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1)
    refuse("Cannot read the certificate's private key, in PEM and with no passphrase, from {}.", security.key.string());
  return context;
}

template <class Call>
size_t Link::persist(short event, Deadline deadline, const Call& call) {
  while (true) {
    ERR_clear_error();
    const auto count = static_cast<int>(call());
    if (count > 0) return count;
    if (tls_) {
      const int cause = SSL_get_error(tls_.get(), count);
      if (cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE) throw Hangup();
      event = cause == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      throw Hangup();
    }
    const int64_t left = deadline ? std::chrono::ceil<std::chrono::milliseconds>(*deadline - Clock::now()).count() : -1;
    pollfd watched{.fd = socket_, .events = event};
    if ((deadline && left <= 0) || poll(&watched, 1, static_cast<int>(left)) == 0) throw Hangup();
  }
}

std::string Link::read(size_t bytes, Deadline deadline) {
  std::string text;
  while (text.size() < bytes) read_some(text, std::min(bytes - text.size(), kMostBytesAtOnce), deadline);
  return text;
}

void Link::read_some(std::string& text, size_t most_bytes, Deadline deadline) {
  const size_t have = text.size();
  text.resize(have + most_bytes);
  const size_t count = persist(POLLIN, deadline, [&]() -> ssize_t {
    return tls_ ? SSL_read(tls_.get(), &text[have], static_cast<int>(most_bytes))
                : recv(socket_, &text[have], most_bytes, 0);
  });
  text.resize(have + count);
}

void Link::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kMostBytesAtOnce);
    bytes.remove_prefix(persist(POLLOUT, Clock::now() + kWritePatience, [&]() -> ssize_t {
      return tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(size))
                  : send(socket_, bytes.data(), size, MSG_NOSIGNAL);
    }));
  }
}

void Link::end_writing() const { shutdown(socket_, SHUT_WR); }

void Link::start_tls(SSL_CTX& context, Deadline deadline) {
  tls_.reset(SSL_new(&context), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), socket_) != 1) throw Hangup();
  persist(POLLIN, deadline, [&] { return SSL_accept(tls_.get()); });
}

}  // namespace freshet::server
