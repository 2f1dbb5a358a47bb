/* The child that runs a worker's jobs, and what the two say to each other.
 *
 * They share two files in memory, one for each direction, and a socket on which each says when it
 * has written. The worker writes a brief, and the child answers with each kind's edition. After
 * that the worker writes a JobRequest, and the child answers with a JobResult and how the job's
 * process ended. */
#ifndef JOBS_CHILD_H
#define JOBS_CHILD_H

#include "common/runtime/jobs/job.h"

#define CHILD_OPTION "--job-child"

enum { CHILD_SOCKET = 3, CHILD_INPUT, CHILD_OUTPUT };

/* Besides these, the status that waitpid gave. */
enum { CHILD_DONE = 0, CHILD_OUT_OF_TIME = -1 };

int child_main(const job_service *service);

/* Replaces the content of a shared file. */
MUST_CHECK bool child_write(int file, bytes content);
GBytes *child_read(int file);

static inline bytes bytes_of_shared(GBytes *content)
{
    return (bytes){g_bytes_get_data(content, NULL), g_bytes_get_size(content)};
}

/* The position of the kind with that name, or -1. */
int child_find_kind(const job_service *service, const char *name);

#endif
