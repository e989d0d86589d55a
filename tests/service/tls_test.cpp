#include "support/daemons.hpp"

namespace kiln::test {
namespace {

/// Writes NAME.pem and NAME.key.
void make_certificate(const Sandbox& box, const std::string& name, const std::string& hosts) {
  const Outcome made = box.shell(
      kiln::format("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={0} -out {0}.pem "
                   "-keyout {0}.key -addext subjectAltName={1}",
                   name, hosts));
  REQUIRE_MESSAGE(made.code == 0, made.errors);
}

}  // namespace

TEST_CASE("a client of a TLS service sends nothing until it trusts the certificate") {
  Sandbox box;
  make_certificate(box, "named", "DNS:localhost");
  make_certificate(box, "numbered", "IP:127.0.0.1");
  box.variables = {"KILN_TOKEN=0123456789abcdef"};
  const Service named(box, "--tls-cert named.pem --tls-key named.key");
  const Service numbered(box, "--tls-cert numbered.pem --tls-key numbered.key");
  const auto verdict = [&](const std::string& url, const std::string& trusted) {
    const ScopedVariable authorities("SSL_CERT_FILE", box.path(trusted));
    return box.ask("compile", "softmax --server " + url).verdict();
  };
  const auto by_name = [](const Service& service) { return replace_all(service.url, "127.0.0.1", "localhost"); };
  CHECK(verdict(by_name(named), "named.pem") == "ok");
  CHECK(verdict(numbered.url, "numbered.pem") == "ok");
  CHECK_HAS(verdict(named.url, "named.pem"), "IP address mismatch");
  CHECK_HAS(verdict(by_name(numbered), "numbered.pem"), "hostname mismatch");
  CHECK_HAS(verdict(numbered.url, "named.pem"), "no trusted authority");
  CHECK_HAS(verdict(numbered.url, "named.key"), "SSL_CERT_FILE: this file must hold certificates");
  CHECK_HAS(verdict(replace_all(numbered.url, "https", "http"), "named.pem"), "starts with https://");
  CHECK_HAS(verdict(replace_all(Service(box).url, "http", "https"), "named.pem"), "does not speak TLS");
}

TEST_CASE("TLS carries large bodies, and keeps the service's limits") {
  const Sandbox box;
  make_certificate(box, "own", "IP:127.0.0.1");
  box.write("both.pem", read_file(box.path("own.key")) + read_file(box.path("own.pem")));
  const ScopedVariable authorities("SSL_CERT_FILE", box.path("own.pem"));
  const Service service(box, "--tls-cert both.pem --max-body-bytes 2MiB");
  const Outcome large = service.post("run", {{"spec", doubling_spec(doubles, any_size)},
                                             {"dims", {{"N", 50'000}}},
                                             {"output_dir", "out"},
                                             {"files", {{"unused", std::string(1 << 20, 'x')}}}});
  CHECK(large["status"] == "ok");
  CHECK(large.output.size() > 200'000);
  CHECK(service.send("POST", "/v1/run", std::string(3 << 20, ' ')).code == 413);
  CHECK(service.get("https://localhost/healthz").code == 200);

  const Service single(box, "--tls-cert both.pem --max-connections 1 --read-timeout 600");
  const Socket holder = single.connect();
  // A handshake that is held up gets no answer, so it is tried again.
  CHECK(eventually([&] {
    int code = 0;
    attempt([&] { code = single.get("/healthz").code; });
    return code == 503;
  }));

  const Service hasty(box, "--tls-cert both.pem --read-timeout 0.3");
  const Socket unfinished = hasty.connect();
  std::ignore = unfinished.send("\x16\x03\x01", Deadline(10));
  CHECK(unfinished.hangs_up(Deadline(60)));
}

TEST_CASE("serve names a TLS file that it cannot use, and warns of a token without TLS") {
  Sandbox box;
  make_certificate(box, "one", "DNS:localhost");
  make_certificate(box, "other", "DNS:localhost");
  REQUIRE(box.shell("openssl pkey -in one.key -aes128 -passout pass:word -out locked.key && "
                    "openssl genpkey -algorithm ed25519 -out edwards.key")
              .code == 0);
  for (const auto& [flags, cause] :
       std::vector<Named<std::string>>{{"--tls-key one.key", "--tls-cert"},
                                       {"--tls-cert absent.pem", "absent.pem"},
                                       {"--tls-cert one.key", "one.key: this file must hold a certificate"},
                                       {"--tls-cert one.pem", "--tls-key"},
                                       {"--tls-cert one.pem --tls-key other.key", "mismatch"},
                                       {"--tls-cert one.pem --tls-key edwards.key", "the certificate's private key"},
                                       {"--tls-cert one.pem --tls-key locked.key", "no passphrase"}}) {
    CHECK_HAS(box.kiln("serve --port 0 " + flags).errors, cause);
  }

  // Kiln does not know this short form of 127.0.0.1 for a loopback address.
  box.variables = {"KILN_TOKEN=0123456789abcdef"};
  box.launcher = {"sh", "-c", R"(exec "$0" "$@" 2>&1)"};
  CHECK_HAS(Daemon(box.command(Sandbox::kiln_words("serve --port 0 --host 127.1"))).read_line(), "without --tls-cert");
}

}  // namespace kiln::test
