/* A service's three streams, and messages of any size in them. A job's key is CLIENT.ID. */
#ifndef JOBS_QUEUE_H
#define JOBS_QUEUE_H

#include "common/runtime/jobs/job.h"
#include "common/runtime/stream.h"

MESSAGE_TYPE(JobRollCall, job_roll_call)
MESSAGE_TYPE(Parcel, parcel)

typedef struct {
    char *name;
    char *prefix; /* of its subjects, with the dot */
} job_stream;

typedef struct {
    bus *link;
    const char *service;
    job_stream jobs, uploads, results;
    char *workers; /* the subject on which any replica answers */
} job_queue;

job_queue *job_queue_new(bus *link, const char *service);
void job_queue_free(job_queue *queue);

/* Makes the streams, and the consumer that workers share. A job is given to another worker when its
 * own has been silent for `lease_seconds`. */
MUST_CHECK bool job_queue_ensure(const job_queue *queue, uint32_t lease_seconds,
                                 ferrule_error *error);

/* Jobs that are waiting or running. */
MUST_CHECK bool job_queue_depth(const job_queue *queue, uint64_t *depth, ferrule_error *error);

/* What job_queue_sweep remembers. It starts as zeros. */
typedef struct {
    uint64_t last;
    int64_t since_ms;
} job_sweep;

/* Removes the pieces that a client left when it died in the middle of an upload. Call it now and
 * then, while the queue is empty: they go once none has been added for `quiet_ms`. */
void job_queue_sweep(const job_queue *queue, job_sweep *seen, int64_t now_ms, int64_t quiet_ms);

MUST_CHECK bool job_check_request(const pb_job_request *request, ferrule_error *error);

MUST_CHECK bool job_queue_put_request(const job_queue *queue, const char *key,
                                      const pb_job_request *request, ferrule_error *error);
/* FERRULE_UNREACHABLE means that another attempt may do better. */
MUST_CHECK pb_job_request *job_queue_get_request(const job_queue *queue, const char *key,
                                                 const natsMsg *job, ferrule_error *error);
void job_queue_drop_upload(const job_queue *queue, const char *key, const natsMsg *job);

MUST_CHECK bool job_queue_put_result(const job_queue *queue, const char *key,
                                     const pb_job_result *result, ferrule_error *error);
/* NULL if there is none to be had now. `heard` is its parcel, if the caller has that already. */
pb_job_result *job_queue_get_result(const job_queue *queue, const char *key, const natsMsg *heard);

#endif
