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

static char *list_names(const char *const *hosts)
{
    GString *names = g_string_new(NULL);
    for (; *hosts; hosts++)
        g_string_append_printf(names, "%s%s:%s", names->len ? "," : "",
                               g_hostname_is_ip_address(*hosts) ? "IP" : "DNS", *hosts);
    return g_string_free(names, FALSE);
}

/* With no `hosts`, it is the authority's own. */
static X509 *issue(const char *stem, const char *const *hosts, EVP_PKEY *key, X509 *authority,
                   EVP_PKEY *authority_key)
{
    g_autoptr(X509) certificate = X509_new();
    X509 *issuer = hosts ? authority : certificate;
    g_autofree char *names = hosts ? list_names(hosts) : NULL,
                    *title = g_strconcat("Ferrule ", stem, NULL);
    uint64_t serial;
    crypto_random(&serial, sizeof serial);
    bool made = key && X509_set_version(certificate, X509_VERSION_3) &&
                ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) &&
                X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY) &&
                X509_time_adj_ex(X509_getm_notAfter(certificate), VALID_DAYS, 0, NULL) &&
                X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                           (const uint8_t *)title, -1, -1, 0) &&
                X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
                X509_set_pubkey(certificate, key) &&
                extend(certificate, issuer, NID_subject_key_identifier, "hash") &&
                extend(certificate, issuer, NID_basic_constraints,
                       hosts ? "critical,CA:FALSE" : "critical,CA:TRUE") &&
                extend(certificate, issuer, NID_key_usage,
                       hosts ? "critical,digitalSignature" : "critical,keyCertSign") &&
                (!hosts || (extend(certificate, issuer, NID_subject_alt_name, names) &&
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
static bool issue_and_save(const site *home, const char *stem, const char *const *hosts,
                           X509 *authority, EVP_PKEY *authority_key, ferrule_error *error)
{
    g_autoptr(EVP_PKEY) key = EVP_EC_gen("P-256");
    g_autoptr(X509) certificate = issue(stem, hosts, key, authority, hosts ? authority_key : key);
    g_autoptr(BIO) key_pem = BIO_new(BIO_s_secmem()), certificate_pem = BIO_new(BIO_s_mem());
    if (!certificate || !PEM_write_bio_PrivateKey(key_pem, key, NULL, NULL, 0, NULL, NULL) ||
        !PEM_write_bio_X509(certificate_pem, certificate))
        return error_set(error, FERRULE_SYSTEM, "OpenSSL could not make a certificate for the %s",
                         stem);
    return save_pem(home, stem, ".key", key_pem, error) &&
           save_pem(home, stem, ".pem", certificate_pem, error);
}

bool site_issue_certificate(const site *home, const char *stem, const char *const *hosts,
                            ferrule_error *error)
{
    g_autofree char *issuer = g_strconcat(stem, "-ca", NULL),
                    *path = g_strconcat(home->directory, "/secrets/", issuer, ".pem", NULL),
                    *key_path = g_strconcat(home->directory, "/secrets/", issuer, ".key", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) &&
        !issue_and_save(home, issuer, NULL, NULL, NULL, error))
        return false;
    g_autoptr(BIO) file = BIO_new_file(path, "r"), key_file = BIO_new_file(key_path, "r");
    g_autoptr(X509) authority = file ? PEM_read_bio_X509(file, NULL, NULL, NULL) : NULL;
    g_autoptr(EVP_PKEY) key = key_file ? PEM_read_bio_PrivateKey(key_file, NULL, NULL, "") : NULL;
    if (!authority || !key)
        return error_set(error, FERRULE_INVALID,
                         "%s or its key is damaged; restore them from a backup", path);
    return issue_and_save(home, stem, hosts, authority, key, error);
}

/* As mosquitto_passwd would write it. The passwords are random, so few rounds are needed. */
static char *spell_login(const char *user, const char *password)
{
    enum { ROUNDS = 101 };
    uint8_t salt[12], hash[64];
    crypto_random(salt, sizeof salt);
    PKCS5_PBKDF2_HMAC(password, -1, salt, sizeof salt, ROUNDS, EVP_sha512(), sizeof hash, hash);
    g_autofree char *salt_text = g_base64_encode(salt, sizeof salt),
                    *hash_text = g_base64_encode(hash, sizeof hash);
    return g_strdup_printf("%s:$7$%d$%s$%s\n", user, ROUNDS, salt_text, hash_text);
}

char *site_broker_logins(const site *home)
{
    g_autofree char *bridge = spell_login("bridge", site_password(home, "broker-bridge")),
                    *member = spell_login("member", site_password(home, "broker-member"));
    return g_strconcat(bridge, member, NULL);
}
