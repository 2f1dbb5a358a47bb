/* X.509 on OpenSSL: a device's certificate vouches for the keys that it made for Ferrule. */
#ifndef SDK_CERTIFICATE_H
#define SDK_CERTIFICATE_H

#include <openssl/x509v3.h>

#include "common/sdk/member/identity.h"

typedef STACK_OF(X509) certificate_list;

void certificate_list_free(certificate_list *certificates);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(certificate_list, certificate_list_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(X509, X509_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIO, BIO_free_all)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_PKEY, EVP_PKEY_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)

/* Every certificate in a PEM file, as DER, one after another. */
MUST_CHECK GByteArray *certificate_read_pem(const char *path, ferrule_error *error);

/* NULL unless `der` is one or more whole certificates. */
certificate_list *certificate_parse_list(bytes der);

/* "" if it has none. Free it with g_free. */
char *certificate_common_name(const X509 *certificate);
int64_t certificate_expiry_ms(const X509 *certificate);

/* Completes the application from the identity's certificate and key files, and writes it. */
MUST_CHECK bool certificate_write_application(const identity *who, join_application *application,
                                              bytes_writer *out, ferrule_error *error);

MUST_CHECK bool certificate_signed(X509 *certificate, statement claim, bytes signature);

#endif
