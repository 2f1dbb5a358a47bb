/* Short conversations with servers, on OpenSSL, so that `ferrule` need not load libcurl. */
#include <openssl/http.h>
#include <openssl/ssl.h>

#include "common/sdk/member/certificate.h"
#include "common/sdk/member/clock.h"
#include "services/cli/doctor.h"

enum { HTTP_PORT = 80, NAP_MS = 10, MAX_TEXT = 1 << 20 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SSL_CTX, SSL_CTX_free)

/* Up to the end, or up to the read that brings `terminator`, if that is not NULL. */
static char *read_text(BIO *source, const char *terminator)
{
    GString *text = g_string_new(NULL);
    int64_t deadline_ms = clock_steady_ms() + DOCTOR_WAIT_SECONDS * 1000;
    while (source && text->len < MAX_TEXT && clock_steady_ms() < deadline_ms &&
           !(terminator && strstr(text->str, terminator))) {
        char piece[4096];
        int size = BIO_read(source, piece, sizeof piece);
        if (size > 0)
            g_string_append_len(text, piece, size);
        else if (BIO_should_retry(source))
            g_usleep(NAP_MS * 1000);
        else
            break;
    }
    return g_string_free(text, text->len == 0);
}

/* With `tls`, the handshake is attempted too. The result is for the caller to judge. */
static BIO *dial(const char *url, int usual_port, SSL_CTX *tls)
{
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    const char *host = parts ? g_uri_get_host(parts) : NULL;
    if (!host)
        return NULL;
    g_autofree char *address =
        g_strdup_printf(strchr(host, ':') ? "[%s]:%d" : "%s:%d", host,
                        g_uri_get_port(parts) > 0 ? g_uri_get_port(parts) : usual_port);
    BIO *peer = tls ? BIO_new_ssl_connect(tls) : BIO_new(BIO_s_connect());
    SSL *session = NULL;
    if (tls && BIO_get_ssl(peer, &session) && !g_hostname_is_ip_address(host))
        SSL_set_tlsext_host_name(session, (char *)host);
    BIO_set_conn_hostname(peer, address);
    BIO_set_nbio(peer, 1);
    int64_t deadline_ms = clock_steady_ms() + DOCTOR_WAIT_SECONDS * 1000;
    while (BIO_do_connect(peer) <= 0 && BIO_should_retry(peer) && clock_steady_ms() < deadline_ms)
        g_usleep(NAP_MS * 1000);
    return peer;
}

/* OpenSSL would try a refused connection again until its time ran out. */
char *doctor_fetch_page(const char *url)
{
    g_autoptr(BIO) trial = dial(url, HTTP_PORT, NULL);
    g_autoptr(BIO) body = trial && BIO_do_connect(trial) > 0
                              ? OSSL_HTTP_get(url, "", NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL,
                                              0, MAX_TEXT, DOCTOR_WAIT_SECONDS)
                              : NULL;
    return read_text(body, NULL);
}

char *doctor_read_greeting(const char *url, int usual_port)
{
    g_autoptr(BIO) peer = dial(url, usual_port, NULL);
    return read_text(peer, "\r\n");
}

static int note_expiry(X509_STORE_CTX *chain, void *expiry_ms)
{
    *(int64_t *)expiry_ms = certificate_expiry_ms(X509_STORE_CTX_get0_cert(chain));
    return 1;
}

/* Nothing is sent on the connection, so the certificate need not be trusted, only read; and a
 * server that wants a client's certificate has shown its own by then. */
int64_t doctor_read_tls_expiry(const char *url, int usual_port)
{
    int64_t expiry_ms = 0;
    g_autoptr(SSL_CTX) tls = SSL_CTX_new(TLS_client_method());
    if (tls) {
        SSL_CTX_set_cert_verify_callback(tls, note_expiry, &expiry_ms);
        BIO_free_all(dial(url, usual_port, tls));
    }
    return expiry_ms;
}
