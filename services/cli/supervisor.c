#include "services/cli/supervisor.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/sdk/member/clock.h"
#include "common/sdk/member/file.h"
#include "common/sdk/member/json.h"

enum {
    FIRST_DELAY_MS = 100,
    LAST_DELAY_MS = 5000,
    STEADY_MS = 2000,
    DRAIN_MS = 20 * 1000,
    MAX_LOG_BYTES = 16 << 20
};

typedef struct {
    char *name, *log_path, *pid_path;
    char **argv;
    GPid pid; /* 0 while it is not running */
    int64_t started_ms, restart_ms, delay_ms;
    unsigned deaths;
    GSpawnChildSetupFunc prepare;
} child;

struct supervisor {
    char *directory;
    GPtrArray *children;
    sigset_t signals;
    bool told_to_stop;
};

supervisor *supervisor_new(const char *directory)
{
    supervisor *keeper = g_new(supervisor, 1);
    *keeper = (supervisor){.directory = g_strdup(directory), .children = g_ptr_array_new()};
    sigemptyset(&keeper->signals);
    const int numbers[] = {SIGTERM, SIGINT, SIGCHLD};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&keeper->signals, numbers[i]);
    struct sigaction hangup; /* a blocked signal is queued even if nohup has had it ignored */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&keeper->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &keeper->signals, NULL);
    return keeper;
}

/* A group of its own keeps a terminal's Ctrl-C from stopping the programs out of order. */
static void prepare_child(void *signals)
{
    sigprocmask(SIG_UNBLOCK, signals, NULL);
    setpgid(0, 0);
    umask(077);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* A broker is one thread that every device waits for. Left alone, the programs that it wakes
 * interrupt it on its own core, which costs it a sixth of its throughput. */
static void prepare_yielding_child(void *signals)
{
    enum { NICENESS = 5 };
    prepare_child(signals);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
}

static bool launch(supervisor *keeper, child *program, ferrule_error *error)
{
    g_auto(file_descriptor) log =
        open(program->log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    g_autoptr(GError) failure = NULL;
    program->started_ms = clock_steady_ms();
    program->restart_ms = program->started_ms + LAST_DELAY_MS;
    if (log < 0)
        return file_fail(error, "open", program->log_path);
    if (!g_spawn_async_with_fds(keeper->directory, program->argv, NULL, G_SPAWN_DO_NOT_REAP_CHILD,
                                program->prepare, &keeper->signals, &program->pid, -1, log, log,
                                &failure))
        return error_set(error, FERRULE_SYSTEM, "cannot start %s: %s", program->name,
                         failure->message);
    g_autofree char *number = g_strdup_printf("%d\n", program->pid);
    g_file_set_contents_full(program->pid_path, number, -1,
                             G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                             0600, NULL);
    return true;
}

bool supervisor_start(supervisor *keeper, const char *name, char **argv, bool goes_first,
                      ferrule_error *error)
{
    child *program = g_new(child, 1);
    *program = (child){.name = g_strdup(name),
                       .log_path = g_strdup_printf("%s/logs/%s.log", keeper->directory, name),
                       .pid_path = g_strdup_printf("%s/run/%s.pid", keeper->directory, name),
                       .argv = g_strdupv(argv),
                       .prepare = goes_first ? prepare_child : prepare_yielding_child};
    g_ptr_array_add(keeper->children, program);
    return launch(keeper, program, error);
}

static bool has_ended(child *program, int *status)
{
    if (waitpid(program->pid, status, WNOHANG) != program->pid)
        return false;
    program->pid = 0;
    unlink(program->pid_path);
    return true;
}

/* The program appends, so its file can be emptied under it. */
static void trim_log(const child *program)
{
    struct stat about;
    if (stat(program->log_path, &about) != 0 || about.st_size < MAX_LOG_BYTES)
        return;
    g_autofree char *older = g_strconcat(program->log_path, ".1", NULL);
    g_autoptr(secret_bytes) content = file_read(program->log_path, 16 * MAX_LOG_BYTES, NULL);
    bool kept = !content || file_write(older, bytes_of_array(content), NULL);
    if (truncate(program->log_path, 0) != 0 || !kept)
        fprintf(stderr, "cannot keep the older part of %s\n", program->log_path);
}

static void look_after(supervisor *keeper, child *program)
{
    int64_t now_ms = clock_steady_ms();
    int status;
    ferrule_error error;
    if (program->pid && has_ended(program, &status)) {
        program->deaths++;
        program->delay_ms = now_ms - program->started_ms > STEADY_MS
                                ? FIRST_DELAY_MS
                                : CLAMP(2 * program->delay_ms, FIRST_DELAY_MS, LAST_DELAY_MS);
        program->restart_ms = now_ms + program->delay_ms;
        fprintf(stderr, "%s ended with %s %d; starting it again. Its log is %s\n", program->name,
                WIFSIGNALED(status) ? "signal" : "status",
                WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), program->log_path);
    }
    if (!program->pid && now_ms >= program->restart_ms && !launch(keeper, program, &error))
        fprintf(stderr, "%s\n", error.message);
    trim_log(program);
}

static void await_signal(supervisor *keeper, int milliseconds)
{
    int number =
        sigtimedwait(&keeper->signals, NULL,
                     &(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L});
    keeper->told_to_stop |= number > 0 && number != SIGCHLD;
}

bool supervisor_attend(supervisor *keeper, int milliseconds)
{
    await_signal(keeper, milliseconds);
    for (guint i = 0; i < keeper->children->len && !keeper->told_to_stop; i++)
        look_after(keeper, keeper->children->pdata[i]);
    return !keeper->told_to_stop;
}

bool supervisor_check(const supervisor *keeper, ferrule_error *error)
{
    for (guint i = 0; i < keeper->children->len; i++) {
        const child *program = keeper->children->pdata[i];
        g_autofree char *log = NULL;
        if (!program->deaths || !g_file_get_contents(program->log_path, &log, NULL, NULL))
            continue;
        const char *newline = strrchr(g_strchomp(log), '\n'), *last = newline ? newline + 1 : log;
        g_autoptr(json_t) entry = json_loads(last, 0, NULL);
        const char *reason = json_string_value(json_object_get(entry, "reason"));
        return error_set(error, FERRULE_INVALID, "%s did not start: %s", program->name,
                         reason ? reason : last);
    }
    return true;
}

static void stop(supervisor *keeper, child *program)
{
    int status;
    if (program->pid)
        kill(program->pid, SIGTERM);
    for (int64_t deadline_ms = clock_steady_ms() + DRAIN_MS;
         program->pid && !has_ended(program, &status); await_signal(keeper, 50))
        if (clock_steady_ms() > deadline_ms)
            kill(program->pid, SIGKILL);
    g_strfreev(program->argv);
    g_free(program->pid_path);
    g_free(program->log_path);
    g_free(program->name);
    g_free(program);
}

void supervisor_free(supervisor *keeper)
{
    for (guint i = keeper->children->len; i-- > 0;)
        stop(keeper, keeper->children->pdata[i]);
    g_ptr_array_unref(keeper->children);
    g_free(keeper->directory);
    g_free(keeper);
}
