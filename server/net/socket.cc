#include "server/net/socket.h"

#include <poll.h>

// Boost 1.74's Asio uses std::exchange without including this.
#include <utility>
//
#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <charconv>
#include <condition_variable>
#include <map>
#include <optional>
#include <thread>

#include "server/base/clock.h"
#include "server/base/log.h"

namespace carina::server {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

std::string Address::Text() const {
  return fmt::format(fmt::runtime(host.find(':') == std::string::npos ? "{}:{}" : "[{}]:{}"), host, port);
}

bool Address::IsNumeric() const {
  error_code error;
  asio::ip::make_address(host, error);
  return !error;
}

bool Address::IsLoopback() const {
  return host == "localhost" || (IsNumeric() && asio::ip::make_address(host).is_loopback());
}

Address ParseAddress(std::string_view text, int default_port) {
  const size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  Address address{std::string(text.substr(0, colon)), default_port};
  if (colon != std::string_view::npos) {
    const auto [stop, error] = std::from_chars(text.data() + colon + 1, text.data() + text.size(), address.port);
    if (error != std::errc() || stop != text.data() + text.size()) address.port = -1;
  }
  std::erase_if(address.host, [](char letter) { return letter == '[' || letter == ']'; });
  if (address.host.empty() || address.port < 0 || address.port > UINT16_MAX)
    throw InputError("'{}' is not HOST:PORT", text);
  return address;
}

namespace {

// A handshake that has failed for a reason that the operator can mend.
class TlsError : public NetworkError {
 public:
  using NetworkError::NetworkError;
};

}  // namespace

struct TlsContext {
  asio::ssl::context context{asio::ssl::context::tls};
};

std::shared_ptr<TlsContext> MakeTlsContext(const TlsFiles& files, bool for_server) try {
  auto tls = std::make_shared<TlsContext>();
  asio::ssl::context& context = tls->context;
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  // Every connection shows its certificate anew.
  SSL_CTX_set_options(context.native_handle(), SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context.native_handle(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.native_handle(), 0);
  if (for_server) {
    context.use_certificate_chain(asio::buffer(files.certificate));
    context.use_private_key(asio::buffer(files.key), asio::ssl::context::pem);
    if (SSL_CTX_check_private_key(context.native_handle()) != 1)
      throw InputError("the TLS key is not that of the certificate");
    if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context.native_handle()))) < 0)
      Log(Level::kError, "the server's certificate has expired");
  }
  if (!files.ca.empty()) context.add_certificate_authority(asio::buffer(files.ca));
  if (files.ca.empty() && !for_server) context.set_default_verify_paths();
  if (!files.ca.empty() || !for_server) context.set_verify_mode(asio::ssl::verify_peer);
  return tls;
} catch (const boost::system::system_error& error) {
  throw InputError("the TLS certificates or key cannot be used: {}", error.what());
}

struct Socket::State {
  // Runs one asynchronous operation to its end, or to the deadline. Returns the bytes that it moved.
  template <typename Start>
  size_t Await(Start start) {
    std::optional<error_code> outcome;
    size_t count = 0;
    start([&](const error_code& error, size_t bytes = 0) {
      outcome = error;
      count = bytes;
    });
    io.restart();
    io.run_until(deadline);
    if (!outcome) {
      error_code ignored;
      plain.cancel(ignored);
      ::shutdown(plain.native_handle(), SHUT_RDWR);
      io.run();
      throw NetworkError("timed out");
    }
    last_error = *outcome;
    if (*outcome) throw NetworkError("{}", outcome->message());
    return count;
  }

  void Secure(TlsContext& tls, const std::string& server_name) {
    secure.emplace(plain, tls.context);
    if (!server_name.empty()) {
      SSL_set_tlsext_host_name(secure->native_handle(), server_name.c_str());
      SSL_set1_host(secure->native_handle(), server_name.c_str());
    }
    const auto role = server_name.empty() ? asio::ssl::stream_base::server : asio::ssl::stream_base::client;
    try {
      Await([&](auto done) { secure->async_handshake(role, done); });
    } catch (const NetworkError& error) {
      const int64_t verdict = SSL_get_verify_result(secure->native_handle());
      if (verdict != X509_V_OK)
        throw TlsError("the peer's certificate is refused: {}", X509_verify_cert_error_string(verdict));
      const int reason =
          last_error.category() == asio::error::get_ssl_category() ? ERR_GET_REASON(last_error.value()) : 0;
      if (reason == SSL_R_HTTP_REQUEST) {
        constexpr std::string_view kAnswer = "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks TLS: use https://\n";
        asio::write(plain, asio::buffer(kAnswer), last_error);
      }
      if (reason == SSL_R_HTTP_REQUEST || reason == SSL_R_WRONG_VERSION_NUMBER)
        throw TlsError("the peer speaks plain text, and this side TLS");
      if (reason != 0) throw TlsError("{}", error.what());
      throw;
    }
  }

  asio::io_context io{1};
  tcp::socket plain{io};
  std::optional<asio::ssl::stream<tcp::socket&>> secure;
  Clock::time_point deadline;
  error_code last_error;
};

Socket::Socket() : state_(std::make_unique<State>()) {}
Socket::~Socket() = default;

std::unique_ptr<Socket> Socket::Connect(const Address& address, TlsContext* tls, std::chrono::milliseconds patience) {
  auto socket = std::make_unique<Socket>();
  State& state = *socket->state_;
  error_code error;
  const auto endpoints = tcp::resolver(state.io).resolve(address.host, std::to_string(address.port), error);
  if (error) throw NetworkError("{}", error.message());
  socket->ExpireAfter(patience);
  state.Await([&](auto done) {
    asio::async_connect(state.plain, endpoints,
                        [done](const error_code& outcome, const tcp::endpoint&) { done(outcome); });
  });
  state.plain.set_option(tcp::no_delay(true), error);
  if (tls != nullptr) state.Secure(*tls, address.host);
  return socket;
}

void Socket::ExpireAfter(std::chrono::milliseconds patience) { state_->deadline = Clock::now() + patience; }

size_t Socket::ReadSome(std::span<char> into) {
  const auto buffer = asio::buffer(into.data(), into.size());
  return state_->Await([&](auto done) {
    state_->secure ? state_->secure->async_read_some(buffer, done) : state_->plain.async_read_some(buffer, done);
  });
}

void Socket::Write(std::string_view bytes) {
  const auto buffer = asio::buffer(bytes.data(), bytes.size());
  state_->Await([&](auto done) {
    state_->secure ? asio::async_write(*state_->secure, buffer, done) : asio::async_write(state_->plain, buffer, done);
  });
}

bool Socket::PeerHasClosed() const {
  pollfd peer{state_->plain.native_handle(), POLLRDHUP, 0};
  return poll(&peer, 1, 0) > 0;
}

std::string Socket::PeerName() const {
  const X509* certificate = state_->secure ? SSL_get0_peer_certificate(state_->secure->native_handle()) : nullptr;
  if (certificate == nullptr) return "";
  std::string name(256, '\0');
  const int length = X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(), 256);
  return name.substr(0, std::max(length, 0));
}

struct Listener::State {
  static constexpr std::chrono::seconds kHandshakePatience{10};

  void AcceptUntilClosed() {
    std::unique_lock lock(mutex);
    while (!closing) {
      lock.unlock();
      std::shared_ptr<Socket> socket;
      try {
        socket = std::make_shared<Socket>();
        acceptor.accept(socket->state_->plain);
        socket->state_->plain.set_option(tcp::no_delay(true));
      } catch (const boost::system::system_error&) {
        socket = nullptr;
      }
      lock.lock();
      if (socket == nullptr) {
        // Out of descriptors, or closing.
        changed.wait_for(lock, std::chrono::milliseconds(100), [this] { return closing; });
      } else if (open.size() < max_connections) {
        Start(socket);
      }
    }
  }

  void Start(const std::shared_ptr<Socket>& socket) try {
    std::thread([this, borrowed = socket.get(), context = tls] { Serve(*borrowed, context.get()); }).detach();
    open[socket.get()] = socket;
  } catch (const std::system_error& error) {
    Log(Level::kWarning, "no thread for a connection", {{"reason", error.what()}});
  }

  void Serve(Socket& socket, TlsContext* context) {
    try {
      socket.ExpireAfter(kHandshakePatience);
      if (context != nullptr) socket.state_->Secure(*context, "");
      serve(socket);
    } catch (const TlsError& error) {
      Log(Level::kInfo, "TLS handshake failed", {{"reason", error.what()}});
    } catch (const std::exception& error) {
      if (dynamic_cast<const NetworkError*>(&error) == nullptr) {
        Log(Level::kError, "connection failed", {{"reason", error.what()}});
      }
    }
    const std::lock_guard lock(mutex);
    open.erase(&socket);
    changed.notify_all();
  }

  std::shared_ptr<TlsContext> tls;
  size_t max_connections = 0;
  std::function<void(Socket&)> serve;
  asio::io_context io{1};
  tcp::acceptor acceptor{io};
  std::mutex mutex;
  std::condition_variable changed;
  std::map<Socket*, std::shared_ptr<Socket>> open;
  bool closing = false;
  std::jthread accepting;
};

Listener::Listener(const Address& address, std::shared_ptr<TlsContext> tls, size_t max_connections,
                   std::function<void(Socket&)> serve)
    : state_(std::make_unique<State>()) {
  state_->tls = std::move(tls);
  state_->max_connections = max_connections;
  state_->serve = std::move(serve);
  try {
    const tcp::endpoint endpoint =
        *tcp::resolver(state_->io).resolve(address.host, std::to_string(address.port)).begin();
    state_->acceptor = tcp::acceptor(state_->io, endpoint);
  } catch (const boost::system::system_error& error) {
    throw InputError("cannot listen on {}: {}", address.Text(), error.code().message());
  }
  state_->accepting = std::jthread([this] { state_->AcceptUntilClosed(); });
}

Listener::~Listener() {
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  state_->changed.notify_all();
  lock.unlock();
  ::shutdown(state_->acceptor.native_handle(), SHUT_RDWR);
  state_->accepting.join();
  lock.lock();
  for (const auto& [key, socket] : state_->open) ::shutdown(socket->state_->plain.native_handle(), SHUT_RDWR);
  state_->changed.wait(lock, [this] { return state_->open.empty(); });
}

void Listener::ReplaceTls(std::shared_ptr<TlsContext> tls) {
  const std::lock_guard lock(state_->mutex);
  state_->tls = std::move(tls);
}

int Listener::port() const { return state_->acceptor.local_endpoint().port(); }

}  // namespace carina::server
