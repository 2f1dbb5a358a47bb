#include "common/runtime/jobs/sandbox.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/runtime/jobs/job.h"
#include "common/sdk/member/file.h"

#define READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define ON_FILES                                                                                   \
    (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_FILE)
#define EVERYTHING ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1) /* that Linux 5.13 knows */

bool sandbox_can_limit_files(void)
{
    return syscall(__NR_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;
}

/* A path that does not exist needs no rule. */
static bool allow(file_descriptor rules, const char *path, uint64_t access)
{
    g_auto(file_descriptor) beneath = open(path, O_PATH | O_CLOEXEC);
    const struct landlock_path_beneath_attr rule = {
        g_file_test(path, G_FILE_TEST_IS_DIR) ? access : access & ON_FILES, beneath};
    return beneath < 0 ||
           syscall(__NR_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool sandbox_limit_files(const json_t *readable, const char *scratch, ferrule_error *error)
{
    static const char *const system_paths[] = {"/usr/bin",
                                               "/usr/lib",
                                               "/usr/share",
                                               "/proc",
                                               "/sys/devices/system/cpu",
                                               "/etc/ssl/openssl.cnf",
                                               "/etc/ld.so.cache",
                                               "/dev/urandom",
                                               "/proc/self/exe"};
    if (!sandbox_can_limit_files())
        return true;
    const struct landlock_ruleset_attr governed = {.handled_access_fs = EVERYTHING};
    g_auto(file_descriptor) rules =
        (int)syscall(__NR_landlock_create_ruleset, &governed, sizeof governed, 0);
    bool made = allow(rules, scratch, EVERYTHING & ~LANDLOCK_ACCESS_FS_EXECUTE) &&
                allow(rules, "/dev/null", ON_FILES);
    for (size_t i = 0; made && i < G_N_ELEMENTS(system_paths); i++)
        made = allow(rules, system_paths[i], READ | LANDLOCK_ACCESS_FS_EXECUTE);
    for (size_t i = 0; made && i < json_array_size(readable); i++)
        made = allow(rules, json_string_value(json_array_get(readable, i)), READ);
    return (made && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            syscall(__NR_landlock_restrict_self, rules, 0) == 0) ||
           file_fail(error, "confine a job to", scratch);
}

static bool limit(int resource, uint64_t most)
{
    struct rlimit now;
    getrlimit((__rlimit_resource_t)resource, &now);
    now.rlim_cur = now.rlim_max = MIN(now.rlim_max, most);
    return setrlimit((__rlimit_resource_t)resource, &now) == 0;
}

/* The sixth number in statm is the pages of data. */
static bool limit_memory(uint32_t megabytes)
{
    g_autofree char *statm = NULL;
    if (!g_file_get_contents("/proc/self/statm", &statm, NULL, NULL))
        return false;
    g_auto(GStrv) pages = g_strsplit(statm, " ", -1);
    uint64_t held = g_ascii_strtoull(pages[5], NULL, 10) * (uint64_t)getpagesize();
    return limit(RLIMIT_DATA, held + ((uint64_t)megabytes << 20));
}

static bool filter_calls(void)
{
    static const int refused[] = {SCMP_SYS(socket),
                                  SCMP_SYS(ptrace),
                                  SCMP_SYS(process_vm_readv),
                                  SCMP_SYS(process_vm_writev),
                                  SCMP_SYS(kill),
                                  SCMP_SYS(tkill),
                                  SCMP_SYS(rt_sigqueueinfo),
                                  SCMP_SYS(rt_tgsigqueueinfo),
                                  SCMP_SYS(pidfd_open),
                                  SCMP_SYS(pidfd_send_signal),
                                  SCMP_SYS(setsid),
                                  SCMP_SYS(setpgid),
                                  SCMP_SYS(io_uring_setup),
                                  SCMP_SYS(truncate),
                                  SCMP_SYS(chmod),
                                  SCMP_SYS(fchmodat)};
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    bool made = filter && !seccomp_rule_add(filter, refuse, SCMP_SYS(tgkill), 1,
                                            SCMP_A0(SCMP_CMP_NE, (scmp_datum_t)getpid(), 0));
    for (size_t i = 0; made && i < G_N_ELEMENTS(refused); i++)
        made = !seccomp_rule_add(filter, refuse, refused[i], 0);
    made = made && !seccomp_load(filter);
    seccomp_release(filter);
    return made;
}

/* Root's would let it read the service's memory. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(__NR_capset, &header, none) == 0;
}

bool sandbox_limit_process(uint32_t megabytes, ferrule_error *error)
{
    return (drop_capabilities() && limit_memory(megabytes) && limit(RLIMIT_FSIZE, JOB_MAX_BYTES) &&
            limit(RLIMIT_CORE, 0) && filter_calls()) ||
           file_fail(error, "limit", "the job's process");
}
