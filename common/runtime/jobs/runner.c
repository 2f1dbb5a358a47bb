#include "common/runtime/jobs/runner.h"

#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/runtime/jobs/child.h"
#include "common/runtime/times.h"
#include "common/sdk/member/file.h"

enum { ATTEND_MS = 200 };

struct runner {
    const runner_orders *orders;
    bool (*attend)(void *context);
    void *context;

    GPid child; /* 0 while there is none */
    file_descriptor socket, input, output;
    char *scratch, *folder;
    char *stamp; /* of the paths, when the child was started */
    json_t *editions;
};

runner *runner_new(const runner_orders *orders, bool (*attend)(void *context), void *context)
{
    runner *self = g_new(runner, 1);
    *self = (runner){orders, attend, context, .socket = -1, .input = -1, .output = -1};
    return self;
}

static int remove_entry(const char *path, const struct stat *about G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *place G_GNUC_UNUSED)
{
    return remove(path);
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void dismiss(runner *self)
{
    if (self->child) {
        kill(self->child, SIGKILL);
        waitpid(self->child, NULL, 0);
    }
    if (self->scratch)
        remove_tree(self->scratch);
    file_close(self->socket);
    file_close(self->input);
    file_close(self->output);
    g_free(self->scratch);
    g_free(self->folder);
    g_free(self->stamp);
    json_decref(self->editions);
    *self = (runner){self->orders, self->attend, self->context,
                     .socket = -1, .input = -1,  .output = -1};
}

void runner_free(runner *self)
{
    dismiss(self);
    g_free(self);
}

static char *stamp_paths(const json_t *paths)
{
    GString *stamp = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        struct stat about = {0};
        stat(json_string_value(json_array_get(paths, i)), &about);
        g_string_append_printf(stamp, "%ju %jd.%ld ", (uintmax_t)about.st_ino,
                               (intmax_t)about.st_ctim.tv_sec, about.st_ctim.tv_nsec);
    }
    return g_string_free(stamp, FALSE);
}

/* The service's own environment may hold its password. */
static char **choose_environment(void)
{
    static const char *const kept[] = {"ASAN_OPTIONS", "UBSAN_OPTIONS", "OPENBLAS_CORETYPE"};
    char **environment = g_environ_setenv(NULL, "PATH", "/usr/bin", TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
        if (g_getenv(kept[i]))
            environment = g_environ_setenv(environment, kept[i], g_getenv(kept[i]), TRUE);
    return environment;
}

static bool write_brief(const runner *self)
{
    const runner_orders *orders = self->orders;
    g_autoptr(json_t) brief = json_pack(
        "{si si ss ss so so}", "seconds", (int)orders->limits->time_limit, "megabytes",
        (int)orders->limits->memory_megabytes, "scratch", self->scratch, "folder", self->folder,
        "paths", json_deep_copy(orders->paths), "settings", json_deep_copy(orders->settings));
    g_autofree char *text = json_dumps(brief, 0);
    return text && child_write(self->input, bytes_of_text(text));
}

static bool spawn(runner *self, ferrule_error *error)
{
    g_autoptr(GError) failure = NULL;
    int ends[2];
    if (!(self->scratch = g_dir_make_tmp("ferrule-job-XXXXXX", &failure)))
        return error_set(error, FERRULE_UNREACHABLE, "%s", failure->message);
    self->folder = g_build_filename(self->scratch, "job", NULL);
    self->input = memfd_create("request", MFD_CLOEXEC);
    self->output = memfd_create("result", MFD_CLOEXEC);
    if (!write_brief(self) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, FERRULE_UNREACHABLE, "cannot start a child: %s", g_strerror(errno));
    self->socket = ends[0];
    g_auto(file_descriptor) theirs = ends[1];
    g_auto(GStrv) environment = choose_environment();
    const char *argv[] = {"/proc/self/exe", self->orders->service->name, CHILD_OPTION, NULL};
    return g_spawn_async_with_pipes_and_fds(
               NULL, argv, (const char **)environment,
               G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL,
               NULL, NULL, -1, -1, -1, (int[]){theirs, self->input, self->output},
               (int[]){CHILD_SOCKET, CHILD_INPUT, CHILD_OUTPUT}, 3, &self->child, NULL, NULL, NULL,
               &failure) ||
           error_set(error, FERRULE_UNREACHABLE, "%s", failure->message);
}

/* Takes what the child wrote. */
static GBytes *await_child(runner *self, int *status, ferrule_error *error)
{
    bool wanted = true;
    while (wanted && poll(&(struct pollfd){self->socket, POLLIN, 0}, 1, ATTEND_MS) <= 0)
        wanted = self->attend(self->context);
    if (wanted && recv(self->socket, status, sizeof *status, 0) == sizeof *status) {
        GBytes *output = child_read(self->output);
        if (child_write(self->input, (bytes){0}) && child_write(self->output, (bytes){0}))
            return output;
        g_bytes_unref(output);
    }
    dismiss(self);
    error_format(error, FERRULE_UNREACHABLE, "the worker's child ended; see the service's log");
    return NULL;
}

const char *runner_prepare(runner *self, int kind, ferrule_error *error)
{
    g_autofree char *stamp = stamp_paths(self->orders->paths);
    if (!self->editions || strcmp(stamp, self->stamp) != 0) {
        dismiss(self);
        g_autoptr(GBytes) output = spawn(self, error) ? await_child(self, &(int){0}, error) : NULL;
        if (!output)
            return NULL;
        self->stamp = g_steal_pointer(&stamp);
        self->editions =
            json_loadb(g_bytes_get_data(output, NULL), g_bytes_get_size(output), 0, NULL);
    }
    const char *edition = json_string_value(json_array_get(self->editions, (size_t)kind));
    return edition ? edition : "";
}

static void explain_end(const job_limits *limits, int status, ferrule_error *error)
{
    if (status == CHILD_OUT_OF_TIME)
        error_format(error, FERRULE_SYSTEM,
                     "the job ran past its limit of %s; send less, or raise jobs.time_limit",
                     times_format_period(limits->time_limit).text);
    else
        error_format(error, FERRULE_UNREACHABLE,
                     "it crashed (%s), perhaps at its limit of %u MB, which is "
                     "jobs.memory_megabytes",
                     WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "no result",
                     limits->memory_megabytes);
}

pb_job_result *runner_run(runner *self, const pb_job_request *request, ferrule_error *error)
{
    g_autoptr(GByteArray) packed = message_pack(request);
    if (mkdir(self->folder, 0700) != 0 || !child_write(self->input, bytes_of_array(packed)) ||
        send(self->socket, "", 1, MSG_NOSIGNAL) != 1) {
        error_format(error, FERRULE_UNREACHABLE, "cannot start it: %s", g_strerror(errno));
        dismiss(self);
        return NULL;
    }
    g_clear_pointer(&packed, g_byte_array_unref);
    int status;
    g_autoptr(GBytes) output = await_child(self, &status, error);
    if (!output)
        return NULL;
    remove_tree(self->folder);
    pb_job_result *result =
        status == CHILD_DONE ? pb_job_result_unpack(bytes_of_shared(output)) : NULL;
    if (!result)
        explain_end(self->orders->limits, status, error);
    return result;
}
