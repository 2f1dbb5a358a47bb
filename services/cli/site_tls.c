#include <openssl/pem.h>

#include "common/sdk/member/certificate.h"
#include "common/sdk/member/file.h"
#include "services/cli/site.h"

enum { DAY = 24 * 60 * 60, VALID_DAYS = 20 * 365 };

static bool extend(X509 *certificate, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context = {0};
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    bool added = extension && X509_add_ext(certificate, extension, -1) == 1;
    X509_EXTENSION_free(extension);
    return added;
}

/* With no `host`, it is the authority's own. */
static X509 *issue(const char *host, EVP_PKEY *key, X509 *authority, EVP_PKEY *authority_key)
{
    g_autoptr(X509) certificate = X509_new();
    X509 *issuer = host ? authority : certificate;
    g_autofree char *names =
        host ? g_strconcat(g_hostname_is_ip_address(host) ? "IP:" : "DNS:", host, NULL) : NULL;
    uint64_t serial;
    crypto_random(&serial, sizeof serial);
    bool made =
        key && X509_set_version(certificate, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
        X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
        X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
        X509_NAME_add_entry_by_txt(
            X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
            (const uint8_t *)(host ? "Ferrule broker" : "Ferrule broker authority"), -1, -1, 0) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        X509_set_pubkey(certificate, key) &&
        extend(certificate, issuer, NID_subject_key_identifier, "hash") &&
        extend(certificate, issuer, NID_basic_constraints,
               host ? "critical,CA:FALSE" : "critical,CA:TRUE") &&
        extend(certificate, issuer, NID_key_usage,
               host ? "critical,digitalSignature" : "critical,keyCertSign") &&
        (!host || (extend(certificate, issuer, NID_subject_alt_name, names) &&
                   extend(certificate, issuer, NID_authority_key_identifier, "keyid"))) &&
        X509_sign(certificate, authority_key, EVP_sha256());
    return made ? g_steal_pointer(&certificate) : NULL;
}

static bool save_pem(const site *home, const char *stem, const char *suffix, BIO *pem,
                     ferrule_error *error)
{
    g_autofree char *path = g_strconcat(home->directory, "/secrets/", stem, suffix, NULL);
    char *text;
    long size = BIO_get_mem_data(pem, &text);
    return file_write(path, (bytes){(uint8_t *)text, (size_t)size}, error);
}

/* The key first: a certificate on disk says that its key is there. */
static bool issue_and_save(const site *home, const char *stem, const char *host, X509 *authority,
                           EVP_PKEY *authority_key, ferrule_error *error)
{
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = issue(host, key, authority, host ? authority_key : key);
    g_autoptr(BIO) key_pem = BIO_new(BIO_s_secmem()), certificate_pem = BIO_new(BIO_s_mem());
    if (!certificate || !PEM_write_bio_PrivateKey(key_pem, key, NULL, NULL, 0, NULL, NULL) ||
        !PEM_write_bio_X509(certificate_pem, certificate))
        return error_set(error, FERRULE_SYSTEM,
                         "OpenSSL could not make a certificate for the broker");
    return save_pem(home, stem, ".key", key_pem, error) &&
           save_pem(home, stem, ".pem", certificate_pem, error);
}

bool site_issue_certificate(const site *home, const char *host, ferrule_error *error)
{
    g_autofree char *path = site_path(home, "secrets/broker-ca.pem"),
                    *key_path = site_path(home, "secrets/broker-ca.key");
    if (!g_file_test(path, G_FILE_TEST_EXISTS) &&
        !issue_and_save(home, "broker-ca", NULL, NULL, NULL, error))
        return false;
    g_autoptr(BIO) file = BIO_new_file(path, "r"), key_file = BIO_new_file(key_path, "r");
    g_autoptr(X509) authority = file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;
    g_autoptr(EVP_PKEY) key = key_file ? PEM_read_bio_PrivateKey(key_file, NULL, NULL, "") : NULL;
    if (!authority || !key)
        return error_set(error, FERRULE_INVALID,
                         "%s or its key is damaged; restore them from a backup", path);
    return issue_and_save(home, "broker", host, authority, key, error);
}
