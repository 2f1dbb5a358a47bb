/* Describes Authenticode signatures (PKCS #7, RFC 2315), with their nested signatures and time
 * stamps (RFC 3161). It walks the DER and decodes no key, since nothing is verified. */
#include "services/malxd/pe/reader.h"

#include <openssl/asn1.h>
#include <openssl/err.h>
#include <time.h>

enum { INTEGER = 0x02, OCTETS = 0x04, IDENTIFIER = 0x06, GENERALIZED_TIME = 0x18 };
enum { SEQUENCE = 0x30, SET = 0x31, FIELD_0 = 0xa0, FIELD_1 = 0xa1 };
enum { DEEPEST_NESTING = 8, REVISION = 0x200, TYPE_PKCS7 = 2 };

#define PKCS "\x2a\x86\x48\x86\xf7\x0d\x01"
#define MICROSOFT "\x2b\x06\x01\x04\x01\x82\x37"
#define SIGNED_DATA PKCS "\x07\x02"
#define CONTENT_TYPE PKCS "\x09\x03"
#define MESSAGE_DIGEST PKCS "\x09\x04"
#define SIGNING_TIME PKCS "\x09\x05"
#define COUNTERSIGNATURE PKCS "\x09\x06"
#define TIME_STAMP_INFO PKCS "\x09\x10\x01\x04"
#define INDIRECT_DATA MICROSOFT "\x02\x01\x04"
#define PROGRAM_INFO MICROSOFT "\x02\x01\x0c"
#define IMAGE_DATA MICROSOFT "\x02\x01\x0f"
#define NESTED_SIGNATURE MICROSOFT "\x02\x04\x01"
#define TIME_STAMP_TOKEN MICROSOFT "\x03\x03\x01"

/* A run of elements. A fault empties the run and sets a flag that all runs of a signature share. */
typedef struct {
    bytes rest;
    bool *failed;
} der;

static void require(const der *run, bool condition)
{
    *run->failed |= !condition;
}

static bool next_is(const der *run, uint8_t tag)
{
    return run->rest.size && run->rest.data[0] == tag;
}

/* The content of the next element. */
static der take_any(der *run)
{
    const uint8_t *content = run->rest.data;
    long size = 0;
    int tag, class;
    if (run->rest.size == 0 ||
        ASN1_get_object(&content, &size, &tag, &class, (long)run->rest.size) &
            ~V_ASN1_CONSTRUCTED) {
        *run->failed = true;
        run->rest.size = 0;
        return *run;
    }
    run->rest = pe_slice(run->rest, content + size - run->rest.data, INT64_MAX);
    return (der){{content, (size_t)size}, run->failed};
}

static der take(der *run, uint8_t tag)
{
    require(run, next_is(run, tag));
    return take_any(run);
}

static der take_optional(der *run, uint8_t tag)
{
    return next_is(run, tag) ? take_any(run) : (der){{run->rest.data, 0}, run->failed};
}

static der take_only(der run, uint8_t tag)
{
    der content = take(&run, tag);
    require(&run, run.rest.size == 0);
    return content;
}

static bool same(bytes one, bytes other)
{
    return one.size == other.size && memcmp(one.data, other.data, one.size) == 0;
}

static bool take_identifier(der *run, const char *expected)
{
    return same(take(run, IDENTIFIER).rest, bytes_of_text(expected));
}

/* The attribute's values: none if it is absent. */
static der attribute(der attributes, const char *type)
{
    while (attributes.rest.size) {
        der entry = take(&attributes, SEQUENCE);
        if (take_identifier(&entry, type))
            return take(&entry, SET);
    }
    return attributes;
}

static double take_time(der *run)
{
    const uint8_t *start = run->rest.data;
    bytes text = take_any(run).rest;
    ASN1_TIME *time = d2i_ASN1_TIME(NULL, &start, text.data + text.size - start);
    struct tm parts = {0};
    require(run, time && ASN1_TIME_to_tm(time, &parts));
    ASN1_TIME_free(time);
    double fraction = 0, unit = 1;
    for (size_t at = 15; at < text.size && text.data[14] == '.' && g_ascii_isdigit(text.data[at]);
         at++)
        fraction += (text.data[at] - '0') * (unit /= 10);
    return (double)timegm(&parts) + fraction;
}

typedef struct {
    der signed_attributes, other_attributes;
} signer_info;

static signer_info read_signer(der signer)
{
    take(&signer, INTEGER);
    take(&signer, SEQUENCE); /* issuer and serial number */
    take(&signer, SEQUENCE); /* digest algorithm */
    signer_info info = {.signed_attributes = take(&signer, FIELD_0)};
    take(&signer, SEQUENCE); /* signature algorithm */
    take(&signer, OCTETS);
    info.other_attributes = take_optional(&signer, FIELD_1);
    take_only(attribute(info.signed_attributes, CONTENT_TYPE), IDENTIFIER);
    take_only(attribute(info.signed_attributes, MESSAGE_DIGEST), OCTETS);
    return info;
}

typedef struct {
    der content, certificates;
    signer_info signer;
} signed_data;

static signed_data read_signed_data(der envelope, const char *content_type)
{
    require(&envelope, take_identifier(&envelope, SIGNED_DATA));
    der fields = take_only(take(&envelope, FIELD_0), SEQUENCE);
    take(&fields, INTEGER);
    take_only(take(&fields, SET), SEQUENCE); /* one digest algorithm */
    der wrapper = take(&fields, SEQUENCE);
    require(&wrapper, take_identifier(&wrapper, content_type));
    signed_data data = {.content = take(&wrapper, FIELD_0)};
    data.certificates = take_optional(&fields, FIELD_0);
    take_optional(&fields, FIELD_1); /* revocation lists */
    data.signer = read_signer(take_only(take(&fields, SET), SEQUENCE));
    return data;
}

static double read_token_time(der token)
{
    der content = read_signed_data(token, TIME_STAMP_INFO).content;
    der info = take_only(take(&content, OCTETS), SEQUENCE);
    take(&info, INTEGER);
    take(&info, IDENTIFIER);
    take(&info, SEQUENCE);
    take(&info, INTEGER);
    require(&info, next_is(&info, GENERALIZED_TIME));
    return take_time(&info);
}

static void note_countersignature(const pe_file *pe, der attributes, pe_signatures *found)
{
    der older = attribute(attributes, COUNTERSIGNATURE);
    der token = attribute(attributes, TIME_STAMP_TOKEN);
    require(&attributes, older.rest.size == 0 || token.rest.size == 0);
    double time;
    if (older.rest.size) {
        signer_info signer = read_signer(take_only(older, SEQUENCE));
        der value = attribute(signer.signed_attributes, SIGNING_TIME);
        time = take_time(&value);
    } else if (token.rest.size) {
        time = read_token_time(take_only(token, SEQUENCE));
    } else {
        found->lacks_countersigner = true;
        return;
    }
    found->latest_time = MAX(found->latest_time, time);
    found->time_to_sign = time - pe_u32(pe->coff_header + 4);
}

static bool is_self_signed(der certificate)
{
    der fields = take(&certificate, SEQUENCE);
    take_optional(&fields, FIELD_0);
    take(&fields, INTEGER);
    take(&fields, SEQUENCE);
    bytes issuer = take(&fields, SEQUENCE).rest;
    take(&fields, SEQUENCE);
    return same(issuer, take(&fields, SEQUENCE).rest);
}

/* EMBER does not ask whether the last certificate is self-signed. */
static void note_certificates(der certificates, pe_signatures *found)
{
    size_t count = 0;
    bool previous = false;
    while (certificates.rest.size) {
        bool is_x509 = next_is(&certificates, SEQUENCE);
        der certificate = take_any(&certificates);
        if (is_x509) {
            found->self_signed |= previous;
            previous = is_self_signed(certificate);
            count++;
        }
    }
    found->most_certificates = MAX(found->most_certificates, count);
}

static void note_signature(const pe_file *pe, der envelope, unsigned depth, pe_signatures *found)
{
    signed_data data = read_signed_data(envelope, INDIRECT_DATA);
    der indirect = take(&data.content, SEQUENCE), subject = take(&indirect, SEQUENCE);
    require(&subject, take_identifier(&subject, IMAGE_DATA) && depth < DEEPEST_NESTING);
    found->count++;
    der program = attribute(data.signer.signed_attributes, PROGRAM_INFO);
    if (program.rest.size)
        program = take_only(program, SEQUENCE);
    found->lacks_program_name |= !next_is(&program, FIELD_0);
    note_countersignature(pe, data.signer.other_attributes, found);
    note_certificates(data.certificates, found);
    der nested = attribute(data.signer.other_attributes, NESTED_SIGNATURE);
    while (nested.rest.size && !*nested.failed)
        note_signature(pe, take(&nested, SEQUENCE), depth + 1, found);
}

/* An entry counts whole or not at all. */
static bool read_entry(pe_file *pe, bytes content)
{
    pe_signatures found = pe->signatures;
    der run = {content, &pe->signatures.unreadable};
    note_signature(pe, take(&run, SEQUENCE), 0, &found);
    if (pe->signatures.unreadable) {
        ERR_clear_error();
        return false;
    }
    pe->signatures = found;
    return true;
}

void pe_read_signatures(pe_file *pe)
{
    pe_directory directory = pe->directories[PE_CERTIFICATES];
    int64_t start = directory.address, header_size = pe_u16(pe->coff_header + 16);
    if (directory.size == 0 || pe->warnings[PE_MAGIC] || header_size < (pe->wide ? 152 : 136) ||
        start < pe->optional_offset + header_size)
        return;
    bytes table = pe_slice(pe->file, start, start + directory.size);
    if (table.size < directory.size) {
        pe_damage(pe, "it is truncated: the signature runs past its end");
        return;
    }
    while (table.size > 8) {
        int64_t length = pe_u32(table.data);
        if (length <= 8 || length > (int64_t)table.size || pe_u16(table.data + 4) != REVISION)
            return;
        if (pe_u16(table.data + 6) == TYPE_PKCS7 && !read_entry(pe, pe_slice(table, 8, length)))
            return;
        table = pe_slice(table, (length + 7) & ~7, INT64_MAX);
    }
}
