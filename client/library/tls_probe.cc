#include "client/library/tls_probe.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <thread>

#include "os/files.h"

namespace carina::client {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, std::function<void(T*)>>;

Owned<BIO> ReaderOf(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

Owned<X509> NextCertificate(BIO* pem) { return {PEM_read_bio_X509(pem, nullptr, nullptr, nullptr), X509_free}; }

Owned<SSL_CTX> ContextFor(const Connection& connection) {
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (connection.tls_ca.empty()) SSL_CTX_set_default_verify_paths(context.get());
  const Owned<BIO> authorities = ReaderOf(connection.tls_ca);
  while (const Owned<X509> authority = NextCertificate(authorities.get()))
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get());
  const Owned<BIO> chain = ReaderOf(connection.tls_certificate);
  if (const Owned<X509> own = NextCertificate(chain.get())) {
    SSL_CTX_use_certificate(context.get(), own.get());
    while (const Owned<X509> next = NextCertificate(chain.get())) SSL_CTX_add1_chain_cert(context.get(), next.get());
    const Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(ReaderOf(connection.tls_key).get(), nullptr, nullptr, nullptr),
                              EVP_PKEY_free);
    SSL_CTX_use_PrivateKey(context.get(), key.get());
  }
  constexpr std::string_view kHttp2 = "\2h2";
  SSL_CTX_set_alpn_protos(context.get(), ViewOf(kHttp2).data(), kHttp2.size());
  return context;
}

// Repeats a step on a socket that does not block, until it succeeds, fails or takes too long.
bool Complete(BIO* socket, const std::function<int64_t()>& step) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  while (step() <= 0) {
    if (!BIO_should_retry(socket) || std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

std::string CertificateFault(int64_t verdict, const std::string& host) {
  switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return fmt::format("its certificate is for another name than '{}'", host);
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "its certificate has expired";
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
      return "its certificate is from an unknown authority; CARINA_TLS_CA names the one to trust";
    default:
      return fmt::format("its certificate is refused: {}", X509_verify_cert_error_string(verdict));
  }
}

}  // namespace

std::string TlsFaultAt(const std::string& address, const Connection& connection) {
  const Owned<SSL_CTX> context = ContextFor(connection);
  const X509* own = SSL_CTX_get0_certificate(context.get());
  if (!connection.tls_certificate.empty() && SSL_CTX_check_private_key(context.get()) != 1)
    return "the client's certificate and key cannot be read, or do not belong together";
  if (own != nullptr && X509_cmp_current_time(X509_get0_notAfter(own)) < 0)
    return "the client's certificate has expired";

  const Owned<BIO> socket(BIO_new_connect(address.c_str()), BIO_free_all);
  BIO_set_nbio(socket.get(), 1);
  if (BIO_do_connect_retry(socket.get(), 2, 5) != 1) return "";
  const std::string host = BIO_get_conn_hostname(socket.get());
  const Owned<BIO> secure(BIO_new_ssl(context.get(), 1), BIO_free);
  SSL* session = nullptr;
  BIO_get_ssl(secure.get(), &session);
  BIO_up_ref(socket.get());
  SSL_set_bio(session, socket.get(), socket.get());
  SSL_set_quiet_shutdown(session, 1);
  SSL_set_tlsext_host_name(session, host.c_str());
  SSL_set1_host(session, host.c_str());
  ERR_clear_error();
  const bool has_shaken_hands = Complete(secure.get(), [&] { return BIO_do_handshake(secure.get()); });
  if (SSL_get0_peer_certificate(session) == nullptr) {
    const bool is_plain = ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER;
    return connection.uses_tls() && is_plain
               ? "it speaks plain text, and this client uses TLS; unset CARINA_TLS and CARINA_TLS_CA"
               : "";
  }
  if (!connection.uses_tls()) return "it speaks TLS, and this client plain text; set CARINA_TLS=1 or CARINA_TLS_CA";
  if (const int64_t verdict = SSL_get_verify_result(session); verdict != X509_V_OK)
    return CertificateFault(verdict, host);
  // A server refuses a client's certificate only after the handshake, by closing the connection.
  char first = 0;
  const bool is_accepted =
      has_shaken_hands &&
      (Complete(secure.get(), [&] { return BIO_read(secure.get(), &first, 1); }) || BIO_should_retry(secure.get()));
  return own != nullptr && !is_accepted ? "it refuses the client's certificate, whose authority it may not know" : "";
}

}  // namespace carina::client
