#include "services/vulnd/data/database.h"

void database_fail(database *base, const char *cause)
{
    if (!base->failure)
        base->failure = g_strdup(cause);
}

static void check(database *base, int status)
{
    if (status != SQLITE_OK && status != SQLITE_ROW && status != SQLITE_DONE)
        database_fail(base, sqlite3_errmsg(base->handle));
}

static void finalise(void *statement)
{
    sqlite3_finalize(statement);
}

database *database_open(const char *path, int flags)
{
    database *base = g_new0(database, 1);
    base->statements = g_hash_table_new_full(NULL, NULL, NULL, finalise);
    check(base, sqlite3_open_v2(path, &base->handle, flags | SQLITE_OPEN_NOMUTEX, NULL));
    /* A bundle was made elsewhere, so nothing in a schema gets to run. */
    sqlite3_db_config(base->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(base->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(base->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    return base;
}

void database_close(database *base)
{
    if (!base)
        return;
    g_hash_table_unref(base->statements);
    sqlite3_close(base->handle);
    g_free(base->failure);
    g_free(base);
}

void database_script(database *base, const char *sql)
{
    if (!base->failure)
        check(base, sqlite3_exec(base->handle, sql, NULL, NULL, NULL));
}

static void bind(sqlite3_stmt *query, const char *types, va_list values)
{
    for (int place = 1; types[place - 1]; place++) {
        char type = types[place - 1];
        if (type == 's')
            sqlite3_bind_text(query, place, va_arg(values, const char *), -1, SQLITE_STATIC);
        else if (type == 'i')
            sqlite3_bind_int(query, place, va_arg(values, int));
        else if (type == 'l')
            sqlite3_bind_int64(query, place, va_arg(values, int64_t));
        else
            sqlite3_bind_double(query, place, va_arg(values, double));
    }
}

sqlite3_stmt *database_query(database *base, const char *sql, const char *types, ...)
{
    sqlite3_stmt *query = g_hash_table_lookup(base->statements, sql);
    if (!query && !base->failure) {
        check(base, sqlite3_prepare_v2(base->handle, sql, -1, &query, NULL));
        g_hash_table_insert(base->statements, (void *)sql, query);
    }
    if (base->failure)
        return NULL;
    sqlite3_reset(query);
    va_list values;
    va_start(values, types);
    bind(query, types, values);
    va_end(values);
    return query;
}

bool database_next(database *base, sqlite3_stmt *query)
{
    if (base->failure)
        return false;
    int status = sqlite3_step(query);
    check(base, status);
    return status == SQLITE_ROW;
}

const char *database_text(sqlite3_stmt *query, int column)
{
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text && g_utf8_validate(text, -1, NULL) ? text : "";
}

void database_copy(database *base, const database *source)
{
    if (source->failure)
        database_fail(base, source->failure);
    if (base->failure)
        return;
    g_hash_table_remove_all(base->statements);
    sqlite3_backup *copy = sqlite3_backup_init(base->handle, "main", source->handle, "main");
    if (!copy) {
        database_fail(base, sqlite3_errmsg(base->handle));
        return;
    }
    sqlite3_backup_step(copy, -1);
    check(base, sqlite3_backup_finish(copy));
}
