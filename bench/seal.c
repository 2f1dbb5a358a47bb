/* Seal plus open through libferrule's public interface, against the same work done with bare
 * OpenSSL or libsodium. The two take turns, and each gets the median of its turns.
 *
 *     bench-seal IDENTITY TOPIC SIZE group|signed
 *
 * The identity may publish and subscribe, and has its keys in its cache. */
#include <openssl/evp.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <ferrule/member.h>

enum { TURNS = 101, TURN_NS = 5 * 1000 * 1000, HEADER = 28 };

/* Counts every allocation in the process, whichever library makes it. */
static size_t allocations;

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

FERRULE_API void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

FERRULE_API void *calloc(size_t nmemb, size_t size)
{
    allocations++;
    return __libc_calloc(nmemb, size);
}

FERRULE_API void *realloc(void *ptr, size_t size)
{
    allocations++;
    return __libc_realloc(ptr, size);
}

typedef struct {
    const char *topic;
    size_t size, frame_size, opened;
    uint8_t payload[FERRULE_MAX_PAYLOAD], plain[FERRULE_MAX_PAYLOAD];
    uint8_t frame[FERRULE_MAX_PAYLOAD + FERRULE_MAX_OVERHEAD];
    ferrule_member *member;
    EVP_CIPHER_CTX *sealing, *opening;
    uint64_t counter;
    uint8_t public_key[crypto_sign_PUBLICKEYBYTES], secret_key[crypto_sign_SECRETKEYBYTES];
} bench;

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int64_t wall_ms(void)
{
    return now_ns(CLOCK_REALTIME) / 1000000;
}

static void on_message(void *context, const ferrule_message *message)
{
    bench *job = context;
    job->opened += message->size == job->size;
}

static void ask_nobody(void *transport, const uint8_t *request, size_t size)
{
    (void)transport, (void)request, (void)size;
}

static void use_ferrule(bench *job)
{
    job->frame_size = ferrule_member_seal(job->member, wall_ms(), job->topic, job->payload,
                                          job->size, job->frame, NULL);
    ferrule_member_receive(job->member, wall_ms(), job->topic, job->frame, job->frame_size, false);
}

static void run_gcm(bench *job, int header_size)
{
    uint8_t nonce[12] = {0}, tag[16], header[HEADER] = {0};
    int size;
    job->counter++;
    memcpy(nonce, &job->counter, sizeof job->counter);
    EVP_EncryptInit_ex(job->sealing, NULL, NULL, NULL, nonce);
    if (header_size)
        EVP_EncryptUpdate(job->sealing, NULL, &size, header, header_size);
    EVP_EncryptUpdate(job->sealing, job->frame, &size, job->payload, (int)job->size);
    EVP_EncryptFinal_ex(job->sealing, tag, &size);
    EVP_CIPHER_CTX_ctrl(job->sealing, EVP_CTRL_AEAD_GET_TAG, sizeof tag, tag);

    EVP_DecryptInit_ex(job->opening, NULL, NULL, NULL, nonce);
    if (header_size)
        EVP_DecryptUpdate(job->opening, NULL, &size, header, header_size);
    EVP_DecryptUpdate(job->opening, job->plain, &size, job->frame, (int)job->size);
    EVP_CIPHER_CTX_ctrl(job->opening, EVP_CTRL_AEAD_SET_TAG, sizeof tag, tag);
    job->opened += EVP_DecryptFinal_ex(job->opening, tag, &size) == 1;
}

static void use_openssl(bench *job)
{
    run_gcm(job, 0);
}

static void use_openssl_with_header(bench *job)
{
    run_gcm(job, HEADER);
}

static void use_libsodium(bench *job)
{
    crypto_sign_detached(job->frame, NULL, job->payload, job->size, job->secret_key);
    job->opened +=
        crypto_sign_verify_detached(job->frame, job->payload, job->size, job->public_key) == 0;
}

static double time_turn(bench *job, void (*round_trip)(bench *), size_t count)
{
    job->opened = 0;
    int64_t began = now_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < count; i++)
        round_trip(job);
    double each = (double)(now_ns(CLOCK_THREAD_CPUTIME_ID) - began) / (double)count;
    if (job->opened != count) {
        fputs("a frame did not open\n", stderr);
        exit(EXIT_FAILURE);
    }
    return each;
}

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) -
           (*(const double *)one < *(const double *)other);
}

static double median(double times[TURNS])
{
    qsort(times, TURNS, sizeof *times, compare);
    return times[TURNS / 2];
}

int main(int argc, char **argv)
{
    static bench job;
    if (argc != 5 || sodium_init() < 0)
        return EXIT_FAILURE;
    job.topic = argv[2];
    job.size = strtoul(argv[3], NULL, 10) % sizeof job.payload;
    bool is_signed = strcmp(argv[4], "signed") == 0;
    ferrule_error error;
    const ferrule_member_options options = {.handlers = {.on_message = on_message, .context = &job},
                                            .send_key_request = ask_nobody};
    /* Begun a while ago, so that it has stopped waiting for keyd and uses its cache. */
    if (!(job.member = ferrule_member_new(argv[1], &options, wall_ms() - 10000, &error))) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    randombytes_buf(job.payload, job.size);
    crypto_sign_keypair(job.public_key, job.secret_key);
    EVP_EncryptInit_ex(job.sealing = EVP_CIPHER_CTX_new(), EVP_aes_128_gcm(), NULL, job.secret_key,
                       NULL);
    EVP_DecryptInit_ex(job.opening = EVP_CIPHER_CTX_new(), EVP_aes_128_gcm(), NULL, job.secret_key,
                       NULL);

    time_turn(&job, use_ferrule, 10);
    size_t count = (size_t)(TURN_NS / time_turn(&job, use_ferrule, 100)) + 1, allocated = 0;
    double ours[TURNS], peer[TURNS], with_header[TURNS];
    for (size_t turn = 0; turn < TURNS; turn++) {
        size_t before = allocations;
        ours[turn] = time_turn(&job, use_ferrule, count);
        allocated += allocations - before;
        peer[turn] = time_turn(&job, is_signed ? use_libsodium : use_openssl, count);
        with_header[turn] = time_turn(&job, use_openssl_with_header, count);
    }
    printf("{\"ours_ns\": %.1f, \"peer_ns\": %.1f, \"gcm_with_header_ns\": %.1f, \"allocations\": "
           "%zu, \"frames\": %zu, \"overhead_bytes\": %zu}\n",
           median(ours), median(peer), median(with_header), allocated, count * TURNS,
           job.frame_size - job.size);
    ferrule_member_free(job.member);
    return EXIT_SUCCESS;
}
