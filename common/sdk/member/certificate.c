#include "common/sdk/member/certificate.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "common/sdk/member/file.h"

enum { MAX_SIGNATURE = 1024, MAX_PEM_BYTES = 1 << 20 };

void certificate_list_free(certificate_list *certificates)
{
    sk_X509_pop_free(certificates, X509_free);
}

GByteArray *certificate_read_pem(const char *path, ferrule_error *error)
{
    g_autoptr(secret_bytes) text = file_read(path, MAX_PEM_BYTES, error);
    if (!text)
        return NULL;
    g_autoptr(BIO) file = BIO_new_mem_buf(text->data, (int)text->len);
    g_autoptr(GByteArray) der = g_byte_array_new();
    size_t count = 0;
    for (X509 *next; (next = PEM_read_bio_X509(file, NULL, NULL, NULL)); X509_free(next), count++) {
        uint8_t *room = buffer_extend(der, (size_t)i2d_X509(next, NULL)).data;
        i2d_X509(next, &room);
    }
    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    if (!reached_end)
        error_format(error, FERRULE_INVALID, "certificate %zu of %s is damaged; export it again",
                     count + 1, path);
    else if (count == 0)
        error_format(error, FERRULE_INVALID,
                     "%s holds no PEM certificate; convert it with: openssl x509 -in FILE", path);
    else
        return g_steal_pointer(&der);
    return NULL;
}

certificate_list *certificate_parse_list(bytes der)
{
    if (der.size == 0)
        return NULL;
    g_autoptr(certificate_list) certificates = sk_X509_new_null();
    for (const uint8_t *at = der.data, *end = at + der.size; at < end;) {
        X509 *next = d2i_X509(NULL, &at, end - at);
        if (!next) {
            ERR_clear_error();
            return NULL;
        }
        sk_X509_push(certificates, next);
    }
    return g_steal_pointer(&certificates);
}

char *certificate_common_name(const X509 *certificate)
{
    const X509_NAME *subject = X509_get_subject_name(certificate);
    const X509_NAME_ENTRY *entry =
        X509_NAME_get_entry(subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
    unsigned char *text = NULL;
    int size = entry ? ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(entry)) : 0;
    char *name =
        size > 0 ? g_utf8_make_valid((char *)text, size) : g_strdup(""); /* a NUL does not end it */
    OPENSSL_free(text);
    return name;
}

int64_t certificate_expiry_ms(const X509 *certificate)
{
    struct tm parts = {0};
    ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &parts);
    return (int64_t)timegm(&parts) * 1000;
}

/* The Edwards curves do their own hashing. */
static const EVP_MD *digest_for(const EVP_PKEY *key)
{
    return EVP_PKEY_is_a(key, "ED25519") || EVP_PKEY_is_a(key, "ED448") ? NULL : EVP_sha256();
}

bool certificate_write_application(const identity *who, join_application *application,
                                   bytes_writer *out, ferrule_error *error)
{
    if (!who->certificate_file || !who->key_file)
        return error_set(error, FERRULE_INVALID,
                         "%s enrols by certificate; run: ferrule enrol with --cert and --key",
                         who->name);
    g_autoptr(GByteArray) der = certificate_read_pem(who->certificate_file, error);
    if (!der)
        return false;
    application->certificates = bytes_of_array(der);

    g_autoptr(BIO) file = BIO_new_file(who->key_file, "r");
    g_autoptr(EVP_PKEY) key = file ? PEM_read_bio_PrivateKey(file, NULL, NULL, "") : NULL;
    g_autoptr(certificate_list) chain = certificate_parse_list(application->certificates);
    g_autoptr(EVP_MD_CTX) signing = EVP_MD_CTX_new();
    statement claim = join_application_statement(application, who->deployment);
    uint8_t signature[MAX_SIGNATURE];
    size_t size = sizeof signature;
    if (!key || X509_check_private_key(sk_X509_value(chain, 0), key) != 1 ||
        EVP_DigestSignInit(signing, NULL, digest_for(key), NULL, key) != 1 ||
        EVP_DigestSign(signing, signature, &size, claim.text, claim.size) != 1)
        return error_set(error, FERRULE_INVALID, "%s is not the unencrypted PEM private key of %s",
                         who->key_file, who->certificate_file);
    application->signature = (bytes){signature, size};
    join_application_write(application, out);
    application->signature = application->certificates = (bytes){0};
    return !out->failed ||
           error_set(error, FERRULE_INVALID, "the chain in %s is over the limit of %d bytes",
                     who->certificate_file, JOIN_MAX_APPLICATION);
}

bool certificate_signed(X509 *certificate, statement claim, bytes signature)
{
    EVP_PKEY *key = X509_get0_pubkey(certificate);
    g_autoptr(EVP_MD_CTX) verifying = EVP_MD_CTX_new();
    bool valid =
        key && EVP_DigestVerifyInit(verifying, NULL, digest_for(key), NULL, key) == 1 &&
        EVP_DigestVerify(verifying, signature.data, signature.size, claim.text, claim.size) == 1;
    ERR_clear_error();
    return valid;
}
