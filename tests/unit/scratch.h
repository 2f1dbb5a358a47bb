/* A temporary folder: g_autoptr(scratch) folder = scratch_new(); */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include <ftw.h>
#include <glib.h>
#include <stdio.h>

typedef char scratch;

static inline scratch *scratch_new(void)
{
    return g_dir_make_tmp("ferrule-test-XXXXXX", NULL);
}

static inline int scratch_remove(const char *path, const struct stat *status G_GNUC_UNUSED,
                                 int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

static inline void scratch_free(scratch *folder)
{
    nftw(folder, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
    g_free(folder);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(scratch, scratch_free)

#endif
