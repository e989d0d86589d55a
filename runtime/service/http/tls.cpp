#include "service/http/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

constexpr int64_t most_pem_bytes = 4 << 20;

/// The first in this thread's list is the cause of the others.
std::string openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? reason : "";
}

void require_openssl(bool has_worked) {
  if (!has_worked) fail(Status::environment_error, {}, "OpenSSL failed: {}", openssl_reason());
}

void load_pem(const std::string& path, std::string_view wanted, const std::function<int(const char*)>& load) {
  const InputFile file(path);
  if (file.size() > most_pem_bytes) reject({path}, "a PEM file may have at most {}", format_bytes(most_pem_bytes));
  ERR_clear_error();
  if (load(file.own_path().c_str()) != 1)
    reject({path}, "this file must hold {}, in PEM form (OpenSSL: {})", wanted, openssl_reason());
}

}  // namespace

TlsContext::TlsContext() : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  require_openssl(context_ && SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION) == 1);
  SSL_CTX_set_options(context_.get(), SSL_OP_NO_RENEGOTIATION);
}

TlsContext TlsContext::for_server(const std::string& certificate_file, const std::string& key_file) {
  TlsContext tls;
  SSL_CTX* context = tls.context_.get();
  // OpenSSL would otherwise ask at the terminal, and a service has nobody there.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  load_pem(certificate_file, "a certificate",
           [&](const char* path) { return SSL_CTX_use_certificate_chain_file(context, path); });
  load_pem(key_file, "the certificate's private key (--tls-key), with no passphrase", [&](const char* path) {
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1 ? SSL_CTX_check_private_key(context) : 0;
  });
  return tls;
}

TlsContext TlsContext::for_client() {
  TlsContext tls;
  SSL_CTX* context = tls.context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  require_openssl(SSL_CTX_set_default_verify_paths(context) == 1);
  // That has read the file already, but says nothing if it could not.
  if (const auto file = environment("SSL_CERT_FILE")) {
    with_error_prefix("SSL_CERT_FILE: ", [&] {
      load_pem(*file, "certificates", [&](const char* path) { return SSL_CTX_load_verify_file(context, path); });
    });
  }
  return tls;
}

TlsSession TlsContext::new_session() const {
  TlsSession session(SSL_new(context_.get()), SSL_free);
  SSL* ssl = session.get();
  require_openssl(ssl != nullptr);
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  require_openssl(SSL_get_rbio(ssl) != nullptr && SSL_get_wbio(ssl) != nullptr);
  return session;
}

TlsSession TlsContext::accept() const {
  TlsSession session = new_session();
  SSL_set_accept_state(session.get());
  return session;
}

TlsSession TlsContext::connect(const std::string& host) const {
  TlsSession session = new_session();
  SSL* ssl = session.get();
  SSL_set_connect_state(ssl);
  // Only a name may be announced to the server.
  const bool is_address = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1;
  if (!is_address)
    require_openssl(SSL_set1_host(ssl, host.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, host.c_str()) == 1);
  return session;
}

std::string why_no_handshake(const TlsSession& session) {
  switch (const long verdict = SSL_get_verify_result(session.get())) {
    case X509_V_OK:
      return ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER ? "it does not speak TLS; try http://"
                                                                            : openssl_reason();
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
      return "no trusted authority signed its certificate; to trust it, name its file in SSL_CERT_FILE";
    default: return kiln::format("its certificate is not valid: {}", X509_verify_cert_error_string(verdict));
  }
}

}  // namespace kiln
