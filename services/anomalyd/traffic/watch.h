/* Watches one broker's traffic for floods, covert channels, counterfeit topics and bursts of
 * refusals. It needs no key and no payload: only topics, sizes, times and, where known, senders.
 *
 * It does no I/O and has no clock, so anomalyd and `ferrule traffic scan` run the same code. Times
 * are microseconds since 1970. Not thread-safe. */
#ifndef TRAFFIC_WATCH_H
#define TRAFFIC_WATCH_H

#include <glib.h>

#include "common/ml/text/word_vectors.h"

enum {
    TRAFFIC_DEFAULT_TOPICS = 100 * 1000,
    TRAFFIC_DEFAULT_LEARN_SECONDS = 5,
    TRAFFIC_MAX_BROKERS = 64,       /* that one process watches */
    TRAFFIC_MAX_WORDS = 200 * 1000, /* that are read from a file of word vectors */
    TRAFFIC_MAX_NAMED = 10,         /* topics, and senders, in one incident */
    TRAFFIC_MAX_NAME = 1024,        /* a longer topic or sender is known by this much of it */
};

typedef enum {
    TRAFFIC_FLOOD,
    TRAFFIC_CASE_CHANNEL,
    TRAFFIC_SUFFIX_CHANNEL,
    TRAFFIC_TIMING_CHANNEL,
    TRAFFIC_COUNTERFEIT,
    TRAFFIC_REFUSED_FRAMES,
    TRAFFIC_DENIED_JOINS,
    TRAFFIC_KIND_COUNT,
} traffic_kind;

const char *traffic_kind_name(traffic_kind kind);

/* Told once as it opens and once as it closes. All text is valid UTF-8, and lasts for the call. */
typedef struct {
    uint64_t id;
    traffic_kind kind;
    const char *measure; /* of a flood: "rate", "size" or "new-topics"; else "" */
    const char *topic;   /* the chief one, or a filter that covers them */
    char **topics, **senders;
    const char *reason;
    uint64_t messages;
    double bit_rate; /* of a channel, in bits a second */
    int64_t began_us, opened_us;
    int64_t closed_us; /* 0 while it is open */
} traffic_incident;

/* Which new topic names are incidents. They count from 1, as a configuration's choices do. */
typedef enum {
    TRAFFIC_NAMES_CERTAIN = 1, /* those that are next to never honest; the default */
    TRAFFIC_NAMES_SUSPECT,     /* all that `ferrule topics check` suspects */
    TRAFFIC_NAMES_COSINE,      /* by the cosine test alone, at the broker's tenth percentile */
    TRAFFIC_NAMES_NONE,
} traffic_names;

extern const char *const traffic_names_choices[];

typedef struct {
    uint32_t max_topics;    /* in the baseline; 0 for the default */
    uint32_t learn_seconds; /* 0 for the default */
    void (*on_incident)(void *context, const traffic_incident *incident);
    void *context;
    const word_vectors *meanings; /* by which a synonym is not counterfeit; borrowed, or NULL */
    traffic_names names;          /* 0 for the default */
} traffic_options;

typedef struct traffic_watch traffic_watch;

traffic_watch *traffic_watch_new(const traffic_options *options);
void traffic_watch_free(traffic_watch *watch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(traffic_watch, traffic_watch_free)

typedef struct {
    int64_t time_us;
    const char *topic;
    const char *sender; /* NULL if unknown */
    size_t size;
} traffic_sighting;

/* In the order of arrival. A clock that is set back is taken to have stood still. */
void traffic_watch_see(traffic_watch *watch, const traffic_sighting *message);

typedef struct {
    int64_t time_us;
    traffic_kind kind;          /* TRAFFIC_REFUSED_FRAMES or TRAFFIC_DENIED_JOINS */
    const char *topic, *sender; /* either may be NULL */
    const char *reason;
    uint32_t count;
} traffic_refusal;

void traffic_watch_refuse(traffic_watch *watch, const traffic_refusal *refusal);

/* Closes what has been quiet for long enough, if nothing more arrives before that time. */
void traffic_watch_advance(traffic_watch *watch, int64_t time_us);

typedef struct {
    uint64_t messages;
    uint64_t baseline_topics, newcomer_topics;
    uint64_t forgotten_topics; /* newcomers that were pushed out by others */
    uint64_t open_incidents;
    uint64_t withheld_incidents; /* not opened, since too many of their kind were */
    bool learning;
} traffic_totals;

traffic_totals traffic_watch_totals(const traffic_watch *watch);

/* The baseline and the open incidents, as records to be restored in order into a new watch. The
 * evidence against a channel that has not yet been reported is left out. */
typedef bool (*traffic_record_writer)(void *context, const uint8_t *record, size_t size);
MUST_CHECK bool traffic_watch_save(traffic_watch *watch, traffic_record_writer write,
                                   void *context);
MUST_CHECK bool traffic_watch_restore(traffic_watch *watch, bytes stored, ferrule_error *error);

#endif
