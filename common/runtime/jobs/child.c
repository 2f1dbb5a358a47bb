#include "common/runtime/jobs/child.h"

#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/runtime/command.h"
#include "common/runtime/jobs/sandbox.h"
#include "common/sdk/member/file.h"

typedef struct {
    const job_kind *kind;
    void *settings, *state;
    ferrule_error trouble;
} opened_kind;

typedef struct {
    const job_service *service;
    opened_kind kinds[JOB_MAX_KINDS];
    int seconds, megabytes;
    const char *folder; /* which the worker empties for each job */
} child;

bool child_write(int file, bytes content)
{
    return ftruncate(file, 0) == 0 &&
           pwrite(file, content.data, content.size, 0) == (ssize_t)content.size;
}

/* A copy, since the other side could change a mapping under its reader. */
GBytes *child_read(int file)
{
    struct stat about = {0};
    fstat(file, &about);
    size_t size = MIN((size_t)about.st_size, JOB_MAX_BYTES);
    void *data = g_malloc(size + 1);
    ssize_t got = pread(file, data, size, 0);
    return g_bytes_new_take(data, got < 0 ? 0 : (size_t)got);
}

int child_find_kind(const job_service *service, const char *name)
{
    for (int i = 0; service->kinds[i]; i++)
        if (strcmp(service->kinds[i]->name, name) == 0)
            return i;
    return -1;
}

static bool attempt(const child *self, pb_job_result *result, ferrule_error *error)
{
    GBytes *input = child_read(CHILD_INPUT);
    g_autoptr(pb_job_request) request = pb_job_request_unpack(bytes_of_shared(input));
    g_bytes_unref(input);
    const opened_kind *opened = &self->kinds[child_find_kind(self->service, request->kind)];
    *error = opened->trouble;
    return error->status == FERRULE_OK &&
           (chdir(self->folder) == 0 || file_fail(error, "enter", self->folder)) &&
           sandbox_limit_process((uint32_t)self->megabytes, error) &&
           opened->kind->run(opened->settings, opened->state, request, result, error);
}

static G_NORETURN void be_job(const child *self)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    close(CHILD_SOCKET);
    pb_job_result *result = pb_job_result_new();
    ferrule_error error;
    if (!attempt(self, result, &error)) {
        result = pb_job_result_new();
        result->status = error.status == FERRULE_OK ? FERRULE_SYSTEM : error.status;
        result->message = error.message;
    }
    _exit(child_write(CHILD_OUTPUT, bytes_of_array(message_pack(result))) ? CHILD_DONE : 1);
}

static int run_job(const child *self)
{
    pid_t job = fork();
    if (job == 0)
        be_job(self);
    if (job < 0)
        return W_EXITCODE(1, 0);
    g_auto(file_descriptor) ended = pidfd_open(job, 0);
    bool in_time = poll(&(struct pollfd){ended, POLLIN, 0}, 1, self->seconds * 1000) > 0;
    int status;
    kill(-job, SIGKILL); /* and whatever it started */
    kill(job, SIGKILL);
    waitpid(job, &status, 0);
    return in_time ? status : CHILD_OUT_OF_TIME;
}

static json_t *open_kind(opened_kind *opened, const json_t *section)
{
    const job_kind *kind = opened->kind;
    g_autofree char *text = json_dumps(section, 0), *edition = NULL;
    ferrule_error error;
    opened->settings = g_malloc0(kind->settings_size);
    if (!config_parse((config_source){.fields = kind->fields}, bytes_of_text(text),
                      opened->settings, &error) ||
        (kind->open && !(opened->state = kind->open(opened->settings, &edition, &error))))
        opened->trouble = error;
    return json_string(edition ? edition : "");
}

static bool hear(void)
{
    return recv(CHILD_SOCKET, &(char){0}, 1, 0) == 1;
}

static bool say(int status)
{
    return send(CHILD_SOCKET, &status, sizeof status, MSG_NOSIGNAL) == sizeof status;
}

static bool prepare(child *self, json_t *brief, ferrule_error *error)
{
    json_t *paths, *settings;
    const char *scratch;
    if (json_unpack(brief, "{si si ss ss so so}", "seconds", &self->seconds, "megabytes",
                    &self->megabytes, "scratch", &scratch, "folder", &self->folder, "paths", &paths,
                    "settings", &settings))
        return error_set(error, FERRULE_INVALID, CHILD_OPTION " is for the service's own use");
    if (!crypto_ensure(error) || !sandbox_limit_files(paths, scratch, error))
        return false;
    g_setenv("TMPDIR", self->folder, TRUE);
    g_autoptr(json_t) editions = json_array();
    for (size_t i = 0; self->service->kinds[i]; i++) {
        self->kinds[i].kind = self->service->kinds[i];
        json_array_append_new(editions, open_kind(&self->kinds[i], json_array_get(settings, i)));
    }
    g_autofree char *text = json_dumps(editions, 0);
    return child_write(CHILD_OUTPUT, bytes_of_text(text)) || file_fail(error, "write", "memory");
}

int child_main(const job_service *service)
{
    child self = {.service = service};
    g_autoptr(GBytes) text = child_read(CHILD_INPUT);
    json_t *brief = json_loadb(g_bytes_get_data(text, NULL), g_bytes_get_size(text), 0, NULL);
    ferrule_error error;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0); /* a terminal's interrupt is for the service, which hands the job back */
    if (!prepare(&self, brief, &error))
        _exit(command_fail(&error));
    for (int status = CHILD_DONE; say(status) && hear();)
        status = run_job(&self);
    _exit(EXIT_FINE);
}
