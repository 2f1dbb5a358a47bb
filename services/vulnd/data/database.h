/* SQLite with statements that are prepared once, and one place to look for failure: after the first
 * error every query gives no rows, so a caller checks once, when it is done. */
#ifndef DATA_DATABASE_H
#define DATA_DATABASE_H

#include <glib.h>
#include <sqlite3.h>

#include "common/sdk/member/error.h"

typedef struct {
    sqlite3 *handle;
    GHashTable *statements;
    char *failure;
} database;

/* Never NULL. `flags` are sqlite3_open_v2's. */
database *database_open(const char *path, int flags);
void database_close(database *base);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(database, database_close)

/* Runs statements that take no values. */
void database_script(database *base, const char *sql);

/* `sql` is a literal. `types` has a letter for each value: s a string, which must outlast the rows,
 * i an int, l an int64_t, d a double. Running the same SQL again ends its earlier rows. */
sqlite3_stmt *database_query(database *base, const char *sql, const char *types, ...);
bool database_next(database *base, sqlite3_stmt *query);

/* The same, for a statement without rows. */
#define database_run(base, ...) (void)database_next(base, database_query(base, __VA_ARGS__))

/* Valid UTF-8 that lasts until the next row; never NULL. */
const char *database_text(sqlite3_stmt *query, int column);

/* Replaces all that `base` holds. */
void database_copy(database *base, const database *source);

/* Records a failure, unless there was one before. */
void database_fail(database *base, const char *cause);

#endif
